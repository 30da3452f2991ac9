// Implicit QR on two real bands, for a matrix whose largest entry is near 1. The leader chases each bulge and records
// its rotations, and then every thread applies them to its own rows of the vectors.

// Two or three sweeps are usual for each value.
constexpr int MOST_SWEEPS = 60;
// An entry that is lost in rounding the largest. Matrices in which one could matter are graded, and never get here.
constexpr Real NEGLIGIBLE = EPSILON / 4;

// It counts NaN as infinite.
INLINE Real larger_size(Real size, Scalar x) { return is_finite(x) ? fmax(size, larger_part(x)) : infinity(); }

// Brings the largest entry near 1, given the `larger_size` of what each thread loaded, and gives the factor that undoes
// that. A matrix that is not finite fails, and becomes zero so that no iteration waits for it.
INLINE Real normalise(const Call& call, Team& team, i64 item, Matrix a, Index rows, Index cols, Real own_size) {
  const Real size = team.largest(own_size), down = power_of_two(-exponent_of(size));
  if (size == infinity() && team.leads()) fail(call, item, NotFinite);
  each_entry(team, rows, cols, true,
             [&](Index i, Index j) { a(i, j) = size == infinity() ? Scalar{} : scaled(a(i, j), down); });
  team.sync();
  return power_of_two(exponent_of(size));
}

// It takes `(x, y)` to `(c x + s y, c y - s x)`.
struct alignas(2 * sizeof(Real)) Rotation {
  Real c, s;

  // The one that takes `(x, y)` to `(length, 0)`.
  static INLINE Rotation zeroing(Real x, Real y, Real& length) {
    const Real square = fma(x, x, y * y);
    const bool is_usable = square > MIN_POSITIVE / EPSILON;
    length = is_usable ? sqrt(square) : x;
    return is_usable ? Rotation{x / length, y / length} : Rotation{1, 0};
  }

  // Square roots near a power of two round down more often than up, so a cluster's rotations would all stretch.
  INLINE Rotation normalised() const {
    const Real shortfall = fma(s, s, fma(c, c, Real(-1))) * Real(-0.5);
    return {fma(c, shortfall, c), fma(s, shortfall, s)};
  }

  INLINE Real first(Real x, Real y) const { return fma(c, x, s * y); }
  INLINE Real second(Real x, Real y) const { return fma(c, y, -(s * x)); }
  INLINE Pair<Real> first(Pair<Real> x, Pair<Real> y) const { return {first(x.re, y.re), first(x.im, y.im)}; }
  INLINE Pair<Real> second(Pair<Real> x, Pair<Real> y) const { return {second(x.re, y.re), second(x.im, y.im)}; }
};

// Applies rotation `j` to entries `j` and `j + 1` of the first row of `a`, for each `j` in `first..last`.
INLINE void rotate_row(Matrix a, const Rotation* rotations, Index first, Index last) {
  Scalar carried = a(0, first);
#pragma unroll UNROLLED
  for (Index j = first; j < last; ++j) {
    const Rotation rotation = rotations[j];
    const Scalar next = a(0, j + 1);
    a(0, j) = rotation.first(carried, next);
    carried = rotation.second(carried, next);
  }
  a(0, last) = carried;
}

// Sweeps the last block that is still coupled, from row `first` to row `last`, until `e` is zero. The leader calls
// `sweep(first, last)`, and then all call `rotate(first, last)`. An entry of `e` is dropped within
// `roundings` of its neighbours. Gives whether that ended in time.
template <class Sweep, class Rotate>
INLINE bool converge(Team& team, Real* d, Real* e, Index n, Real roundings, Sweep sweep, Rotate rotate) {
  bool is_in_time = true;
  int sweeps = 0;
#pragma unroll 1
  for (Index last = n - 1;; ++sweeps) {
    Index coupled = 0, first = 0;
    team.each(last, [&](Index i) {
      if (fabs(e[i]) <= fma(fabs(d[i]) + fabs(d[i + 1]), EPSILON * roundings, NEGLIGIBLE)) e[i] = 0;
      else coupled = i + 1;
    });
    coupled = team.largest(coupled);
    if (coupled < last || coupled == 0) sweeps = 0;
    is_in_time &= sweeps < MOST_SWEEPS;
    last = is_in_time ? coupled : 0;
    if (!team.any_in_step(last > 0)) return is_in_time;

    team.each(last, [&](Index i) { first = e[i] == 0 ? i + 1 : first; });
    first = team.largest(first);
    if (last > 0 && team.leads()) sweep(first, last);
    team.sync();
    if (WITH_VECTORS && last > 0) rotate(first, last);
  }
}

// Sets `places[i]` to where `key(i)` comes in ascending order. Equal keys keep their order.
template <class Key> INLINE void find_places(const Team& team, i32* places, Index n, Key key) {
  team.each(n, [&](Index i) {
    const Real own = key(i);
    i32 place = 0;
#pragma unroll 1
    for (Index j = 0; j < n; ++j) place += key(j) < own || (key(j) == own && j < i);
    places[i] = place;
  });
  team.sync();
}

// Sets an output's column `places[j]` to `entry(.., j)`. Columns from `n` on stay where they are.
template <int SLOT, class Entry>
INLINE void store_in_places(const Call& call, const Team& team, i64 item, const i32* places, Index n, Entry entry) {
  const Operand& operand = call.operands[SLOT];
  const Item<SLOT> output(call, item);
  each_entry(team, operand.rows, operand.cols, lies_by_columns(operand),
             [&](Index i, Index j) { put(output(i, j < n ? places[j] : j), entry(i, j)); });
}
