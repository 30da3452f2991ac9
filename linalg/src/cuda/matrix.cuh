// A team's matrices, and how they come from inputs and go to outputs.

// All of a team's matrices have one `base`, so that after a choice of two the compiler still knows which memory it is.
struct Matrix {
  Scalar* base;
  Index start, row_stride, col_stride;

  INLINE Scalar& operator()(Index row, Index col = 0) const { return base[start + row * row_stride + col * col_stride]; }
  INLINE Matrix from(Index row, Index col) const { return {base, start + row * row_stride + col * col_stride, row_stride, col_stride}; }
  INLINE Matrix t() const { return {base, start, col_stride, row_stride}; }
  INLINE Matrix upside_down(Index rows) const { return {base, start + (rows - 1) * row_stride, -row_stride, col_stride}; }
};

// Rows lie an odd distance apart, so that neither a row nor a column meets a bank of shared memory twice.
INLINE Matrix take_by_rows(Team& team, Index rows, Index cols) {
  const Index start = team.bytes_taken / Index(sizeof(Scalar));
  team.take<Scalar>(rows * (cols | 1));
  return {reinterpret_cast<Scalar*>(team.arrays), start, cols | 1, 1};
}
INLINE Matrix take_by_columns(Team& team, Index rows, Index cols) { return take_by_rows(team, cols, rows).t(); }

// Takes even steps through lines of one length, with no division after the first.
struct Cursor {
  Index line, at;
  Index len, lines_ahead, ahead;

  INLINE Cursor(u32 first, u32 step, Index len) : len(len) {
    const u32 divisor = u32(min(max(len, Index(1)), Index(MOST_THREADS + 1)));
    line = len > 0 ? Index(first / divisor) : LARGEST<Index> / 2;
    at = first % divisor, lines_ahead = step / divisor, ahead = step % divisor;
  }

  INLINE void advance() {
    line += lines_ahead, at += ahead;
    if (at >= len) line += 1, at -= len;
  }
};

// Shares out the entries, so that neighbouring threads get neighbours in a row, or in a column.
template <class Visit> INLINE void each_entry(const Team& team, Index rows, Index cols, bool by_columns, Visit visit) {
#pragma unroll 1
  for (Cursor it(team.rank, team.size, by_columns ? rows : cols); it.line < (by_columns ? cols : rows); it.advance()) {
    visit(by_columns ? it.at : it.line, by_columns ? it.line : it.at);
  }
}

struct Everywhere {
  INLINE bool operator()(Index, Index) const { return true; }
};

// Calls `keep(row, col, value)` with the wanted entries of some columns of an input, counted from `first_col`.
template <int SLOT, class Wanted, class Keep>
INLINE void load(const Call& call, const Team& team, i64 item, i64 first_col, Index cols, Wanted is_wanted, Keep keep) {
  // So many loads are under way before a thread waits for the first.
  constexpr int AT_ONCE = sizeof(Scalar) > 8 ? 2 : 4;
  const Operand& operand = call.operands[SLOT];
  const Item<SLOT> input(call, item);
  const bool by_columns = lies_by_columns(operand);
  const Index rows = operand.rows, lines = by_columns ? cols : rows;
#pragma unroll 1
  for (Cursor it(team.rank, team.size, by_columns ? rows : cols); it.line < lines;) {
    struct { Index row, col; bool is_read; Stored<SLOT> value; } entries[AT_ONCE];
#pragma unroll
    for (auto& entry : entries) {
      entry.row = by_columns ? it.at : it.line, entry.col = by_columns ? it.line : it.at;
      entry.is_read = it.line < lines && is_wanted(entry.row, entry.col);
      entry.value = entry.is_read ? input(entry.row, first_col + entry.col) : Stored<SLOT>{};
      it.advance();
    }
#pragma unroll
    for (const auto& entry : entries) {
      if (entry.is_read) keep(entry.row, entry.col, widened(entry.value, operand.conjugated));
    }
  }
}

// Copies some columns of an input.
template <int SLOT, class Wanted = Everywhere>
INLINE void copy_in(const Call& call, const Team& team, i64 item, i64 first_col, Index cols, Matrix to,
                    Wanted is_wanted = {}) {
  load<SLOT>(call, team, item, first_col, cols, is_wanted, [&](Index i, Index j, Scalar x) { to(i, j) = x; });
}

// Sets some columns of an output to `entry(row, col)`, counted from `first_col`.
template <int SLOT, class Entry>
INLINE void store(const Call& call, const Team& team, i64 item, i64 first_col, Index cols, Entry entry) {
  const Item<SLOT> output(call, item);
  each_entry(team, call.operands[SLOT].rows, cols, lies_by_columns(call.operands[SLOT]),
             [&](Index i, Index j) { put(output(i, first_col + j), entry(i, j)); });
}

// Sets a whole output.
template <int SLOT, class Entry> INLINE void store(const Call& call, const Team& team, i64 item, Entry entry) {
  store<SLOT>(call, team, item, 0, call.operands[SLOT].cols, entry);
}
