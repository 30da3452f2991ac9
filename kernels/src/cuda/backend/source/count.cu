// Whether fewer than a limit of each row's elements are ahead of its target. MASKS lets -inf mask a class, where
// otherwise any element that is not finite makes the row false. Ties are ahead if they come before the target and
// EARLIER_TIES is set, or after it and LATER_TIES is.

struct Tally {
  i64 ahead;
  bool is_valid;
};

KERNEL(THREADS) {
  const Task task(call);
  const Item<0> row(call, task.item);
  const i64 target = Item<TARGETS>(call, task.item)(0), limit = call.words[4];
  const bool is_class = target >= 0 && target < call.operands[0].rows;
  const Key bar = is_class ? key_of(row(target)) : 0, infinity = INFINITE_BITS;
  Tally tally{0, is_class && !(MASKS && bar == -infinity)};
  if (tally.is_valid) {
    task.each_pack(row, [&](auto pack, i64 position) {
      int ahead = 0;
#pragma unroll
      for (Element element : pack.at) {
        const Key key = key_of(element);
        ahead += key > bar || (key == bar && ((EARLIER_TIES && position < target) || (LATER_TIES && position > target)));
        tally.is_valid &= infinity == 0 || (MASKS ? key != NAN_KEY : key < infinity && key > -infinity);
        ++position;
      }
      tally.ahead += ahead;
    });
  }
  task.conclude(
      call, tally, [](Tally a, Tally b) { return Tally{a.ahead + b.ahead, a.is_valid && b.is_valid}; },
      [&](Tally all) { Item<OUTPUT>(call, task.item)(0) = {all.is_valid && all.ahead < limit}; });
}
