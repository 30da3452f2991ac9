// The loops over the rows of an axis op. GROUP threads share a segment of a row: one if neighbouring rows interleave
// or are short, and up to a block if they are long. With several segments, a second launch merges what they found.

using Element = Stored<0>;

// Rows are read 16 bytes at a time if they are contiguous.
constexpr int PACK = CONTIGUOUS ? 16 / sizeof(Element) : 1;
template <int SIZE> struct alignas(SIZE * sizeof(Element)) Pack { Element at[SIZE]; };

struct Task {
  i64 segments;
  bool is_merging, is_live;
  int member;
  i64 item, segment, begin, end;
  char* partials;

  INLINE explicit Task(const Call& call)
      : segments(call.words[2]), is_merging(call.words[3]), member(threadIdx.x % GROUP), partials(BUFFER(0)) {
    // Spare threads get an empty segment of the first row, since they take part in shuffles.
    const u64 task = thread_in_grid() / GROUP;
    is_live = task < call.count * (is_merging ? 1 : segments);
    item = is_live ? task % u64(call.count) : 0;
    segment = is_live ? task / u64(call.count) : 0;
    const i64 length = call.operands[0].rows, share = u64(length) / u64(segments);
    begin = segment * share;
    end = !is_live || is_merging ? begin : segment + 1 == segments ? length : begin + share;
  }

  INLINE bool is_last_word() const { return is_merging || segments == 1; }

  // Calls `visit` with this thread's packs of the segment and the position of each, in ascending order.
  template <class Visit> INLINE void each_pack(const Item<0>& row, Visit visit) const {
    const auto singly = [&](i64 from, i64 to) {
#pragma unroll 8
      for (i64 at = from + member; at < to; at += GROUP) visit(Pack<1>{row(at)}, at);
    };
    if constexpr (PACK == 1) {
      singly(begin, end);
    } else {
      const i64 aligned = min(end, begin + i64(-u64(&row(begin)) % 16 / sizeof(Element)));
      const i64 count = (end - aligned) / PACK;
      const Pack<PACK>* packs = reinterpret_cast<const Pack<PACK>*>(&row(aligned));
#pragma unroll 1
      for (i64 at = begin + member; at < aligned; at += GROUP) visit(Pack<1>{row(at)}, at);
#pragma unroll 4
      for (i64 pack = member; pack < count; pack += GROUP) visit(packs[pack], aligned + pack * PACK);
#pragma unroll 1
      for (i64 at = aligned + count * PACK + member; at < end; at += GROUP) visit(Pack<1>{row(at)}, at);
    }
  }

  // How many states the first launch left for this task.
  INLINE i64 partial_count() const { return is_merging && is_live ? segments : 0; }

  // Merges this thread's share of some of those into `state`.
  template <class State, class Merge>
  INLINE State with_partials(const Call& call, State state, Merge merge, i64 from, i64 to) const {
    const State* partial = reinterpret_cast<State*>(partials) + item;
    for (i64 other = from + member; other < to; other += GROUP) state = merge(state, partial[other * call.count]);
    return state;
  }

  // Takes in all of them, and then does as `pool`.
  template <class State, class Merge, class Finish>
  INLINE void conclude(const Call& call, State state, Merge merge, Finish finish) const {
    pool(call, with_partials(call, state, merge, 0, partial_count()), merge, finish);
  }

  // Merges the group's states, and hands the whole row's to `finish` in one thread.
  template <class State, class Merge, class Finish>
  INLINE void pool(const Call& call, State state, Merge merge, Finish finish) const {
    static_assert(sizeof(State) <= STATE_BYTES);
    State* partial = reinterpret_cast<State*>(partials) + item;
#pragma unroll 1
    for (int distance = 1; distance < GROUP && distance < WARP; distance *= 2) {
      state = merge(state, shuffled(state, [&](u32 word) { return __shfl_xor_sync(WHOLE_WARP, word, distance); }));
    }
    if constexpr (GROUP > WARP) {
      __shared__ State by_warp[GROUP > WARP ? GROUP / WARP : 1];
      if (member % WARP == 0) by_warp[member / WARP] = state;
      __syncthreads();
#pragma unroll 1
      for (int warp = 1; member == 0 && warp < GROUP / WARP; ++warp) state = merge(state, by_warp[warp]);
    }
    if (member != 0 || !is_live) return;
    if (is_last_word()) finish(state);
    else partial[segment * call.count] = state;
  }
};
