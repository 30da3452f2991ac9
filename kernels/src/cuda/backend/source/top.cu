// The first k elements of each row, for k up to DEPTH times the warp. A warp keeps the best so far sorted in its
// registers, and most elements only fail a comparison with the last of them.

// Rank r is entry r % DEPTH of lane r / DEPTH.
struct Leaders {
  Candidate entries[DEPTH];
  int count, filled;
  Key bar;

  INLINE bool admits(Key key) const { return filled < count || key > bar; }

  // Candidates arrive so that among equal keys the lower position is first.
  INLINE void insert(Candidate next, int lane) {
    const auto is_ahead = [&](const Candidate& entry, int rank) { return rank < 0 || (rank < filled && entry.key >= next.key); };
    Candidate before = shuffled(entries[DEPTH - 1], [](u32 word) { return __shfl_up_sync(WHOLE_WARP, word, 1); });
    Key last = 0;
#pragma unroll
    for (int depth = 0; depth < DEPTH; ++depth) {
      const int rank = lane * DEPTH + depth;
      const Candidate own = entries[depth];
      entries[depth] = is_ahead(own, rank) ? own : is_ahead(before, rank - 1) ? next : before;
      before = own;
      if (rank == count - 1) last = entries[depth].key;
    }
    filled = min(filled + 1, count);
    bar = __shfl_sync(WHOLE_WARP, last, (count - 1) / DEPTH);
  }
};

KERNEL(THREADS) {
  constexpr int AT_ONCE = 4;
  const Task task(call);
  if (!task.is_live) return;
  const Item<0> row(call, task.item);
  const int count = call.operands[VALUES].rows, lane = task.member;
  i64* shortlist = reinterpret_cast<i64*>(task.partials) + task.item * task.segments * count;
  const i64 end = task.is_merging ? task.segments * count : task.end;

  Leaders leaders{{}, count, 0, 0};
  for (i64 first = task.begin; first < end; first += AT_ONCE * WARP) {
    Candidate candidates[AT_ONCE];
#pragma unroll
    for (int round = 0; round < AT_ONCE; ++round) {
      const i64 at = min(first + round * WARP + lane, end - 1), position = task.is_merging ? shortlist[at] : at;
      candidates[round] = {key_of(row(position)), position};
    }
#pragma unroll
    for (int round = 0; round < AT_ONCE; ++round) {
      bool is_waiting = first + round * WARP + lane < end;
      while (const u32 admitted = __ballot_sync(WHOLE_WARP, is_waiting && leaders.admits(candidates[round].key))) {
        const int source = __ffs(admitted) - 1;
        leaders.insert(shuffled(candidates[round], [&](u32 word) { return __shfl_sync(WHOLE_WARP, word, source); }), lane);
        is_waiting &= lane > source;
      }
    }
  }

  const Item<VALUES> values(call, task.item);
  const Item<POSITIONS> positions(call, task.item);
#pragma unroll
  for (int depth = 0; depth < DEPTH; ++depth) {
    const i64 rank = lane * DEPTH + depth, position = leaders.entries[depth].position;
    if (rank >= count) break;
    if (task.is_last_word()) values(rank) = row(position), positions(rank) = position;
    else shortlist[task.segment * count + rank] = position;
  }
}
