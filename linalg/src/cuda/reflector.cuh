// Householder reflections `H = I - τ v vᴴ`, where `v` starts with 1.

// How far the innermost loops are unrolled. Complex ones have enough to do as they are, and would be slow to compile.
constexpr int UNROLLED = COMPLEX ? 1 : 4;

// One thread's positions in a vector, which it shares with `step` neighbouring lanes.
struct Share {
  Index first, len;
  int step;

  template <int AT_ONCE = UNROLLED, class Visit> INLINE void each(Visit visit) const {
#pragma unroll AT_ONCE
    for (Index i = first; i < len; i += step) visit(i);
  }

  // Calls `add(i, sum)` on these positions alone. Short runs keep a long sum accurate.
  template <class T, int AT_ONCE = UNROLLED, class Add> INLINE T own_sum(Add add) const {
    constexpr Index RUN = 64;
    T total{};
    if constexpr (IN_WARP) {
      each<AT_ONCE>([&](Index i) { total = add(i, total); });
    } else {
#pragma unroll 1
      for (Index start = first; start < len; start += RUN * step) {
        T run{};
        Share{start, min(len, start + RUN * step), step}.each<AT_ONCE>([&](Index i) { run = add(i, run); });
        total = total + run;
      }
    }
    return total;
  }

  template <class Add> INLINE Scalar sum(Add add) const {
    return merged_across(step, own_sum<Scalar>(add), [](Scalar a, Scalar b) { return a + b; });
  }
};

// Calls `visit(column, share)` for each column of `a`. In a block, several lanes share a column if there are too few
// columns to go round, or if that makes their accesses to global memory consecutive.
template <class Visit> INLINE void each_column(const Team& team, Matrix a, Index rows, Index cols, Visit visit) {
  if constexpr (IN_WARP) {
    team.each(cols, [&](Index j) { visit(j, Share{0, rows, 1}); });
  } else {
    int shift = !IN_SHARED && a.row_stride == 1 ? 5 : 0;
    while (shift < 5 && cols << (shift + 1) <= team.size) ++shift;
    // The columns of one warp lie as far apart as each has lanes, which puts all those lanes in different banks.
    const int lanes = 1 << shift, apart = IN_SHARED ? min(lanes, team.size / WARP) : 1;
    const int warp = team.rank / WARP, lane = team.rank % WARP;
    const int first_of_warp = (warp & -apart) * (WARP >> shift) + (warp & (apart - 1));
#pragma unroll 1
    for (Index first = first_of_warp; first < cols; first += team.size >> shift) {
      const Index j = first + (lane >> shift) * apart;
      visit(j, Share{j < cols ? lane & (lanes - 1) : rows, rows, lanes});
    }
  }
}

struct Reflection {
  Scalar tau;
  // What `Hᴴ` leaves of the vector, in its first position.
  Real beta;
};

// Replaces the first column of `x` with the `v` for which `Hᴴ` zeroes all of it but the first entry.
INLINE Reflection make_reflection(Team& team, Matrix x, Index len) {
  constexpr Real LEAST = MIN_POSITIVE / (EPSILON * EPSILON);
  Scalar head = x(0);
  // The tail is the sum of the squares of all but the real part of the first entry.
  Real tail, down = 1, up = 1;
#pragma unroll 1
  for (bool is_scaled = false;; is_scaled = true) {
    const auto add_square = [&](Index i, Real sum) { return sum + abs_squared(scaled(x(i), down)); };
    tail = fma(im(head), im(head), team.sum(Share{1 + team.rank, len, team.size}.own_sum<Real, 1>(add_square)));
    const Real square = fma(re(head), re(head), tail);
    const bool in_range = square > LEAST && square < 1 / LEAST;
    if (is_scaled || !team.any_in_step(!in_range)) break;

    Real size = larger_part(head);
    team.each(len - 1, [&](Index i) { size = fmax(size, larger_part(x(i + 1))); });
    const int exponent = exponent_of(team.largest(size));
    if (!in_range) down = power_of_two(-exponent), up = power_of_two(exponent);
    head = scaled(head, down);
  }

  const bool is_idle = tail == 0;
  const Real beta = -copysign(sqrt(fma(re(head), re(head), tail)), re(head));
  const Scalar shrink = is_idle ? Scalar{} : Divisor(head - Scalar{beta}).divide(Scalar{1});
  team.each(len - 1, [&](Index i) { x(i + 1) = scaled(x(i + 1), down) * shrink; });
  if (team.leads()) x(0) = Scalar{1};
  team.sync();
  return {is_idle ? Scalar{} : Scalar{1} - over(head, beta), (is_idle ? re(head) : beta) * up};
}

// Applies `H` to the columns of `a`. A lone real number is already as it should be.
INLINE void reflect(const Team& team, Matrix v, Scalar tau, Matrix a, Index rows, Index cols) {
  if (!COMPLEX && rows == 1) return;
  each_column(team, a, rows, cols, [&](Index j, Share share) {
    const Scalar step = -(tau * share.sum([&](Index i, Scalar sum) { return mul_add(conj(v(i)), a(i, j), sum); }));
    share.each([&](Index i) { a(i, j) = mul_add(step, v(i), a(i, j)); });
  });
  team.sync();
}

// Replaces `count` reflections, each from the diagonal of `a` down, with the first columns of their product.
INLINE void form_product(const Team& team, Matrix a, Index rows, Index cols, const Scalar* taus, Index count) {
  each_entry(team, rows, cols - count, true, [&](Index i, Index j) { a(i, count + j) = Scalar{Real(i == count + j)}; });
  team.sync();
  // From the last reflection back, each meets only a corner that is not still the identity.
#pragma unroll 1
  for (Index k = count - 1; k >= 0; --k) {
    const Scalar tau = taus[k];
    reflect(team, a.from(k, k), tau, a.from(k, k + 1), rows - k, cols - k - 1);
    team.each(rows, [&](Index i) { a(i, k) = i < k ? Scalar{} : Scalar{Real(i == k)} - tau * a(i, k); });
    team.sync();
  }
}

// Makes the first row and column those of the identity, for reflections that leave the first position alone.
INLINE void set_border(const Team& team, Matrix a, Index n) {
  team.each(n, [&](Index i) { a(i, 0) = a(0, i) = Scalar{Real(i == 0)}; });
}
