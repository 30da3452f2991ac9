// The first k elements of each row for any k, by a stable merge sort whose runs keep only their first k. There is a
// thread for each element. One launch sorts runs of a block's length, each later one merges pairs of runs, and the
// one whose run is the whole row writes the outputs.

KERNEL(THREADS) {
  IN_BLOCK Key keys[THREADS];
  const i64 length = ROWS_OF(0), count = ROWS_OF(VALUES), run = WORD(2);
  const i64 blocks = (length + THREADS - 1) / THREADS, item = BLOCK_INDEX / blocks;
  const i64 block_start = BLOCK_INDEX % blocks * THREADS, at = block_start + THREAD_INDEX, own_rank = at & (run - 1);
  GLOBAL const Candidate* from = (GLOBAL const Candidate*)BUFFER(0) + item * length;
  GLOBAL Candidate* to = (GLOBAL Candidate*)BUFFER(1) + item * length;

  if (run == 0) keys[THREAD_INDEX] = key_of(AT(0, item, min(at, length - 1), 0));
  SYNC_BLOCK();
  if (at >= length) return;
  if (run == 0) {
    const Candidate own = {keys[THREAD_INDEX], at};
    const int present = min(length - block_start, (i64)THREADS);
    int rank = 0;
    for (int other = 0; other < present; ++other) {
      rank += keys[other] > own.key || (keys[other] == own.key && other < THREAD_INDEX);
    }
    to[block_start + rank] = own;
  } else if (run >= length) {
    if (at >= count) return;
    AT(VALUES, item, at, 0) = AT(0, item, from[at].position, 0);
    AT(POSITIONS, item, at, 0) = from[at].position;
  } else if (own_rank < count) {
    const Candidate own = from[at];
    const i64 sibling = (at - own_rank) ^ run;
    i64 low = 0, high = min(min(run, count), length - sibling);
    while (low < high) {
      const i64 middle = (low + high) / 2;
      const Key other = from[sibling + middle].key;
      if (other > own.key || (other == own.key && sibling < at)) low = middle + 1;
      else high = middle;
    }
    if (own_rank + low < count) to[(at & -(2 * run)) + own_rank + low] = own;
  }
}
