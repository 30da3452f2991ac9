// The first k elements of each row, for k up to DEPTH. A thread keeps the best so far of its segment sorted, and most
// elements only fail a comparison with the last of them. Among equal keys, the lower position arrives first.

KERNEL(THREADS) {
  const Task task = task_of(call);
  if (!task.is_live) return;
  const int count = ROWS_OF(VALUES);
  const i64 row = start_of(call, 0, task.item), first_listed = task.item * task.segments * count;
  global i64* shortlist = (global i64*)BUFFER(0);

  Candidate leaders[DEPTH];
  int filled = 0;
  for (i64 at = task.begin; at < (task.is_merging ? task.end * count : task.end); ++at) {
    const i64 position = task.is_merging ? shortlist[first_listed + at] : at;
    const Candidate next = {key_of(FROM_START(0, row, position, 0)), position};
    if (filled == count && next.key <= leaders[count - 1].key) continue;
    filled = min(filled + 1, count);
    int rank = filled - 1;
    for (; rank > 0 && leaders[rank - 1].key < next.key; --rank) leaders[rank] = leaders[rank - 1];
    leaders[rank] = next;
  }

  for (int rank = 0; rank < count; ++rank) {
    const i64 position = leaders[rank].position;
    if (task.is_last_word) {
      AT(VALUES, task.item, rank, 0) = FROM_START(0, row, position, 0);
      AT(POSITIONS, task.item, rank, 0) = position;
    } else {
      shortlist[first_listed + task.segment * count + rank] = position;
    }
  }
}
