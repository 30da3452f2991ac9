// The position of the element that comes first in each row.

KERNEL(THREADS) {
  const Task task(call);
  const Item<0> row(call, task.item);
  Candidate best{LOWEST_KEY, task.begin};
  task.each_pack(row, [&](auto pack, i64 position) {
    Key key = LOWEST_KEY;
#pragma unroll
    for (Element element : pack.at) key = max(key, key_of(element));
    if (key > best.key) best = {key, position};
  });
  // Only the winning pack is searched for the element itself.
  if (PACK > 1 && best.key > LOWEST_KEY) {
    while (best.position + 1 < task.end && key_of(row(best.position)) != best.key) ++best.position;
  }
  task.conclude(
      call, best,
      [](Candidate a, Candidate b) { return a.key > b.key || (a.key == b.key && a.position < b.position) ? a : b; },
      [&](Candidate first) { Item<OUTPUT>(call, task.item)(0) = first.position; });
}
