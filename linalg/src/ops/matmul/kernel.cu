// The matrix product. SIDE x SIDE threads take a tile of the output, and each of them EACH x EACH of its sums. If RUN
// is not zero, a sum goes by runs of that many terms.

constexpr int TEAM = SIDE * SIDE, TILE = SIDE * EACH;
// The terms that pass through shared memory at a time.
constexpr int DEPTH = 8;

// What one thread needs of one operand for one term. It moves in as few instructions as there can be.
struct alignas(16) Factors { Scalar of[EACH]; };
// The spare column spreads the banks.
using Slice = Factors[DEPTH][SIDE + 1];

// One thread's part in bringing an operand to shared memory. A line is a row of `x` or a column of `y`.
template <int SLOT> struct Feed {
  static constexpr int LOADS = TILE * DEPTH / TEAM;

  const char* next;
  // In bytes: between the thread's loads, and between slices.
  i64 between, ahead;
  int line, term, line_step, term_step, lines;
  bool is_conjugated;
  Stored<SLOT> loaded[LOADS];

  INLINE Feed(const Call& call, i64 item, i64 first_line, int rank) {
    const Operand& operand = call.operands[SLOT];
    const i64 line_bytes = SLOT == 0 ? operand.row_stride : operand.col_stride, term_bytes = SLOT == 0 ? operand.col_stride : operand.row_stride;
    // Neighbouring threads read neighbours in memory.
    if (abs(term_bytes) < abs(line_bytes)) {
      line = rank / DEPTH, term = rank % DEPTH, line_step = TEAM / DEPTH, term_step = 0;
    } else {
      line = rank % TILE, term = rank / TILE, line_step = 0, term_step = TEAM / TILE;
    }
    next = Item<SLOT>(call, item).start + (first_line + line) * line_bytes + term * term_bytes;
    between = line_step * line_bytes + term_step * term_bytes, ahead = DEPTH * term_bytes;
    lines = int(min((SLOT == 0 ? operand.rows : operand.cols) - first_line, i64(TILE)));
    is_conjugated = operand.conjugated;
  }

  // Starts to load the next slice, which has zeros past the operand's ends.
  INLINE void fetch(i64 terms_left) {
    const int terms = int(min(terms_left, i64(DEPTH)));
#pragma unroll
    for (int at = 0; at < LOADS; ++at) {
      const bool exists = line + at * line_step < lines && term + at * term_step < terms;
      loaded[at] = exists ? *reinterpret_cast<const Stored<SLOT>*>(next + at * between) : Stored<SLOT>{};
    }
    next += ahead;
  }

  // A thread's rows are neighbours. Its columns lie SIDE apart, so that neighbouring threads store neighbours.
  INLINE void deliver(Slice& slice) const {
#pragma unroll
    for (int at = 0; at < LOADS; ++at) {
      const u32 own = line + at * line_step;
      Factors* const factors = slice[term + at * term_step];
      (SLOT == 0 ? factors[own / EACH].of[own % EACH] : factors[own % SIDE].of[own / SIDE]) =
          widened(loaded[at], is_conjugated);
    }
  }
};

INLINE void sync_team() {
  if constexpr (TEAM <= WARP) __syncwarp();
  else __syncthreads();
}

template <class Visit> INLINE void each_sum(Visit visit) {
#pragma unroll
  for (int flat = 0; flat < EACH * EACH; ++flat) visit(flat / EACH, flat % EACH);
}

KERNEL(THREADS) {
  __shared__ Slice slices[THREADS / TEAM][2];
  const int place = threadIdx.x / TEAM, rank = threadIdx.x % TEAM, y = rank / SIDE, x = rank % SIDE;
  const u64 tiles_down = call.words[0], tiles_across = call.words[1], tiles = tiles_down * tiles_across;
  // A spare team repeats the last tile, so that it too reaches each barrier.
  const u64 task = min(u64(blockIdx.x) * (THREADS / TEAM) + place, call.count * tiles - 1);
  const i64 item = task / tiles, top = task % tiles / tiles_across * TILE, left = task % tiles % tiles_across * TILE;
  const i64 terms = call.operands[0].cols;

  Feed<0> rows(call, item, top, rank);
  Feed<1> cols(call, item, left, rank);
  rows.fetch(terms), cols.fetch(terms);
  Scalar sums[EACH][EACH] = {}, earlier_runs[EACH][EACH] = {};
#pragma unroll 1
  for (i64 done = 0; done < terms; done += DEPTH) {
    rows.deliver(slices[place][0]), cols.deliver(slices[place][1]);
    sync_team();
    rows.fetch(terms - done - DEPTH), cols.fetch(terms - done - DEPTH);
#pragma unroll
    for (int k = 0; k < DEPTH; ++k) {
      const Factors a = slices[place][0][k][y], b = slices[place][1][k][x];
      each_sum([&](int i, int j) { sums[i][j] = mul_add(a.of[i], b.of[j], sums[i][j]); });
    }
    sync_team();
    if (RUN > 0 && ((done + DEPTH) & (RUN - 1)) == 0) {
      each_sum([&](int i, int j) { earlier_runs[i][j] = earlier_runs[i][j] + sums[i][j], sums[i][j] = {}; });
    }
  }

  const Item<2> output(call, item);
  each_sum([&](int i, int j) {
    const i64 row = top + y * EACH + i, col = left + x + j * SIDE;
    if (row >= call.operands[2].rows || col >= call.operands[2].cols) return;
    put(output(row, col), RUN > 0 ? earlier_runs[i][j] + sums[i][j] : sums[i][j]);
  });
}
