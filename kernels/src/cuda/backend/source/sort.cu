// The first k elements of each row for any k, by a stable merge sort whose runs keep only their first k. There is a
// thread for each element. One launch sorts runs of a block's length, each later one merges pairs of runs, and the
// one whose run is the whole row writes the outputs.

KERNEL(THREADS) {
  constexpr int VALUES = OPERANDS - 2, POSITIONS = OPERANDS - 1;
  const i64 length = call.operands[0].rows, count = call.operands[VALUES].rows, run = call.words[0];
  const i64 blocks = (length + THREADS - 1) / THREADS, item = blockIdx.x / blocks;
  const i64 block_start = blockIdx.x % blocks * THREADS, at = block_start + threadIdx.x;
  const Candidate* from = reinterpret_cast<const Candidate*>(call.words[1]) + item * length;
  Candidate* to = reinterpret_cast<Candidate*>(call.words[2]) + item * length;
  const Item<0> row(call, item);

  if (run == 1) {
    __shared__ Key keys[THREADS];
    const Key key = keys[threadIdx.x] = key_of(row(min(at, length - 1)));
    __syncthreads();
    const int present = min(length - block_start, i64(THREADS));
    int rank = 0;
    for (int other = 0; other < present; ++other) rank += keys[other] > key || (keys[other] == key && other < threadIdx.x);
    if (at < length) to[block_start + rank] = {key, at};
  } else if (run >= length) {
    if (at >= count) return;
    Item<VALUES>(call, item)(at) = row(from[at].position);
    Item<POSITIONS>(call, item)(at) = from[at].position;
  } else if (const i64 own_rank = at & (run - 1); at < length && own_rank < count) {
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
