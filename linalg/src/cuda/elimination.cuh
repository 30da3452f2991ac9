// Blocked substitution, and blocked LU with partial pivoting. Each entry gets the terms that it gets on lanes, in the
// same order.

// Solves for the first PANEL rows of `x` with the lower triangle `l`, and takes them out of the other rows.
template <bool UNIT_DIAGONAL>
INLINE void substitute_panel(const Team& team, Matrix l, Matrix x, Index rows, Index cols) {
  const Index height = min(rows, PANEL);
  team.each(cols, [&](Index j) {
    Scalar solved[PANEL];
#pragma unroll
    for (int i = 0; i < PANEL; ++i) {
      if (i >= height) break;
      Scalar sum = x(i, j);
#pragma unroll
      for (int k = 0; k < i; ++k) sum = mul_add(-l(i, k), solved[k], sum);
      x(i, j) = solved[i] = UNIT_DIAGONAL ? sum : Divisor(l(i, i)).divide(sum);
    }
  });
  team.sync();
  subtract_product(team, x.from(height, 0), rows - height, cols, l.from(height, 0), x, height);
  team.sync();
}

// Solves in place with a lower triangle.
INLINE void substitute(const Team& team, Matrix l, Matrix x, Index n, Index cols) {
#pragma unroll 1
  for (Index first = 0; first < n; first += PANEL) {
    substitute_panel<false>(team, l.from(first, first), x.from(first, 0), n - first, cols);
  }
}

// A matrix with its rows and columns reversed, which makes an upper triangle a lower one.
INLINE Matrix turned(Matrix a, Index n) { return a.upside_down(n).t().upside_down(n).t(); }

struct Pivot {
  // The bits of its size.
  Signed<Real> key;
  // A square matrix in memory has fewer rows than this can count.
  i32 row;
};

// The first largest entry of column `k`, from the diagonal down. A NaN wins on the diagonal, and loses elsewhere.
INLINE Pivot find_pivot(Team& team, Matrix a, Index n, Index k) {
  Pivot best{-1, i32(k)};
  team.each(n, [&](Index i) {
    if (i < k) return;
    const Real size = abs1(a(i, k));
    const Signed<Real> key = size == size ? bits_of(size) : i == k ? LARGEST<Signed<Real>> : -1;
    if (key > best.key) best = {key, i32(i)};
  });
  return team.reduce(best, [](Pivot a, Pivot b) { return (a.key == b.key ? a.row < b.row : a.key > b.key) ? a : b; });
}

// Whether a pivot is nothing but the rounding error of its sum. It is `lost_pivot.rs`, with a thread for each pivot.
INLINE bool has_lost_pivot(Team& team, Matrix a, Index n) {
  const auto size = [&](Index i, Index j) { return abs1(a(i, j)); };
  const auto error = [&](Index i, Index j, Index sound, Real allowance) {
    Real sum = 0;
#pragma unroll 1
    for (Index p = 0; p < min(i, j); ++p) sum = fma((p < sound ? allowance : 16) * size(i, p), size(p, j), sum);
    return sum;
  };
  Index last = n - 1;
  team.each(n, [&](Index k) { last = size(k, k) < error(k, k, k, DWINDLED) ? min(last, k) : last; });
  last = -team.largest(-last);

  int is_lost = 0;
  team.each(last + 1, [&](Index k) {
    Real above = 0;
#pragma unroll 1
    for (Index p = 0; p < k; ++p) above += size(p, k);
    if (!(size(k, k) < above * (1024 * EPSILON))) return;
    const Real allowance = n > 128 ? EPSILON * 256 / n : 2 * EPSILON;
    Index in_row = 0, in_column = 0;
#pragma unroll 1
    for (Index j = 0; j < k; ++j) {
      if (size(k, j) * size(j, j) > error(k, j, in_row, allowance)) in_row = j + 1;
      if (size(j, k) > error(j, k, in_column, allowance)) in_column = j + 1;
    }
    is_lost |= size(k, k) < error(k, k, min(in_row, in_column), k + 1 == n && n > 8 ? EPSILON * 8 / n : EPSILON);
  });
  return team.largest(is_lost);
}

// Replaces the first `n` columns of `a` with `L` and `U`, and solves for any others with `L`. Every thread calls
// `on_exchange(row, row)`. Gives whether no pivot is zero, NaN or lost.
template <class OnExchange> INLINE bool eliminate(Team& team, Matrix a, Index n, Index cols, OnExchange on_exchange) {
  bool is_regular = true;
#pragma unroll 1
  for (Index first = 0; first < n; first += PANEL) {
    const Matrix rest = a.from(first, first);
    const Index rows = n - first, width = min(rows, PANEL);
#pragma unroll 1
    for (Index k = 0; k < width; ++k) {
      // Each thread searches the rows that it has just updated, so it need not wait for the others.
      const Pivot pivot = find_pivot(team, rest, rows, k);
      is_regular &= with_bits<Real>(pivot.key) > 0;
      if (pivot.row != k) {
        on_exchange(first + k, first + pivot.row);
        team.each(cols, [&](Index j) {
          const Scalar displaced = a(first + k, j);
          a(first + k, j) = a(first + pivot.row, j);
          a(first + pivot.row, j) = displaced;
        });
      }
      team.sync();
      // Under a zero pivot all is zero, and stays so for the determinant.
      const Divisor divisor(pivot.key == 0 ? Scalar{1} : rest(k, k));
      team.each(rows, [&](Index i) {
        if (i <= k) return;
        const Scalar multiplier = rest(i, k) = divisor.divide(rest(i, k));
#pragma unroll 1
        for (Index j = k + 1; j < width; ++j) rest(i, j) = mul_add(-multiplier, rest(k, j), rest(i, j));
      });
    }
    team.sync();
    substitute_panel<true>(team, rest, rest.from(0, width), rows, cols - first - width);
  }
  const bool is_lost = has_lost_pivot(team, a, n);
  // For the determinant.
  if (is_lost && team.leads()) a(n - 1, n - 1) = Scalar{};
  team.sync();
  return is_regular && !is_lost;
}

// The item and the right-hand sides that a task of a solver takes.
struct Portion {
  i64 item, first_col;
  Index cols;

  INLINE Portion(const Call& call, i64 task) {
    const i64 parts = call.words[OWN_WORDS], width = own_word(call, 1);
    item = parts == 1 ? task : task / parts;
    first_col = (task - item * parts) * width;
    cols = min(width, call.operands[OPERANDS - 1].cols - first_col);
  }
};
