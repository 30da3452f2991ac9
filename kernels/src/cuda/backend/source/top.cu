// The first k elements of each row, for k up to DEPTH times the warp. A warp keeps the best so far sorted in its
// registers, and most elements only fail a comparison with the last of them. The others wait until there is one for each
// lane, and then join by Batcher's bitonic networks ("Sorting networks and their applications", 1968).

#define NOBODY Candidate{LOWEST_KEY, LARGEST<i64>}

INLINE bool beats(Candidate a, Candidate b) { return a.key > b.key || (a.key == b.key && a.position < b.position); }

INLINE Candidate opposite(Candidate own, int lanes) {
  return shuffled(own, [&](u32 word) { return __shfl_xor_sync(WHOLE_WARP, word, lanes); });
}

// Of two lanes that differ in these bits, the lower gets the better candidate.
INLINE Candidate ordered(Candidate own, int lane, int lanes) {
  const Candidate other = opposite(own, lanes);
  return beats(other, own) == (lane < (lane ^ lanes)) ? other : own;
}

// Sorts each `span` of lanes, in which the candidates rise and then fall, or the reverse.
INLINE Candidate untangled(Candidate own, int lane, int span) {
#pragma unroll
  for (int distance = span / 2; distance > 0; distance /= 2) own = ordered(own, lane, distance);
  return own;
}

// Rank r is entry r / WARP of lane r % WARP.
struct Leaders {
  Candidate entries[DEPTH];

  // Takes a candidate from each lane, and gives the leader of rank `last`.
  INLINE Candidate merge(Candidate next, int lane, int last) {
#pragma unroll
    for (int span = 2; span <= WARP; span *= 2) next = untangled(ordered(next, lane, span - 1), lane, span / 2);
    Candidate bar = NOBODY;
#pragma unroll
    for (int depth = 0; depth < DEPTH; ++depth) {
      const Candidate own = entries[depth], other = opposite(next, WARP - 1);
      const bool stays = beats(own, other);
      entries[depth] = untangled(stays ? own : other, lane, WARP);
      if (depth + 1 < DEPTH) next = untangled(stays ? other : own, lane, WARP);
      if (depth == last / WARP) bar = entries[depth];
    }
    return shuffled(bar, [&](u32 word) { return __shfl_sync(WHOLE_WARP, word, last % WARP); });
  }
};

KERNEL(THREADS) {
  constexpr int AT_ONCE = 4;
  __shared__ Candidate queues[THREADS / WARP][(AT_ONCE + 1) * WARP];
  const Task task(call);
  if (!task.is_live) return;
  const Item<0> row(call, task.item);
  const int count = call.operands[VALUES].rows, lane = task.member;
  i64* shortlist = reinterpret_cast<i64*>(task.partials) + task.item * task.segments * count;
  const i64 end = task.is_merging ? task.segments * count : task.end;

  Leaders leaders;
#pragma unroll
  for (Candidate& entry : leaders.entries) entry = NOBODY;
  Candidate *const queue = queues[threadIdx.x / WARP], bar = NOBODY;
  int waiting = 0;
  for (i64 first = task.begin; first < end; first += AT_ONCE * WARP) {
    Candidate candidates[AT_ONCE];
#pragma unroll
    for (int round = 0; round < AT_ONCE; ++round) {
      const i64 at = min(first + round * WARP + lane, end - 1), position = task.is_merging ? shortlist[at] : at;
      candidates[round] = {key_of(row(position)), position};
    }
#pragma unroll
    for (int round = 0; round < AT_ONCE; ++round) {
      const bool is_admitted = first + round * WARP + lane < end && beats(candidates[round], bar);
      const u32 admitted = __ballot_sync(WHOLE_WARP, is_admitted);
      if (is_admitted) queue[waiting + __popc(admitted & ((1u << lane) - 1))] = candidates[round];
      waiting += __popc(admitted);
    }
    const int enough = first + AT_ONCE * WARP < end ? WARP : 1;
#pragma unroll 1
    while (waiting >= enough) {
      const int from = max(waiting - WARP, 0);
      __syncwarp();
      const Candidate next = from + lane < waiting ? queue[from + lane] : NOBODY;
      __syncwarp();
      bar = leaders.merge(next, lane, count - 1), waiting = from;
    }
  }

  const Item<VALUES> values(call, task.item);
  const Item<POSITIONS> positions(call, task.item);
#pragma unroll
  for (int depth = 0; depth < DEPTH; ++depth) {
    const i64 rank = depth * WARP + lane, position = leaders.entries[depth].position;
    if (rank >= count) break;
    if (task.is_last_word()) values(rank) = row(position), positions(rank) = position;
    else shortlist[task.segment * count + rank] = position;
  }
}
