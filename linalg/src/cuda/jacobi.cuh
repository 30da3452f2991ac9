// Jacobi's rotations, which diagonalise graded matrices before the usual reduction, as they do on lanes. In each round
// of a sweep, every row or column is in one pair at most, so the threads take pairs side by side.

// It takes `(x, y)` to `(cos x + sin y, cos y - conj(sin) x)`.
struct Turn {
  Real cos;
  Scalar sin;

  // The smaller one that diagonalises `[[first, off], [conj(off), second]]`. It adds `change` to `first`.
  static INLINE Turn diagonalising(Real first, Real second, Scalar off, Real& change) {
    const Real down = power_of_two(-exponent_of(fabs(first - second) / 2 + abs1(off)));
    const Scalar near_one = scaled(off, down);
    const Real half_gap = (first - second) / 2 * down, square = abs_squared(near_one);
    const Real across = half_gap + copysign(sqrt(fma(half_gap, half_gap, square)), half_gap);
    const Real length = copysign(sqrt(fma(across, across, square)), half_gap);
    change = re(near_one * conj(off)) / across;
    return {across / length, over(near_one, length)};
  }

  INLINE Turn conjugate() const { return {cos, conj(sin)}; }

  INLINE void apply(Scalar& x, Scalar& y) const {
    const Scalar old = x;
    x = mul_add(sin, y, scaled(old, cos));
    y = mul_add(-conj(sin), old, scaled(y, cos));
  }
};

// One of the `n / 2` pairs of a round. If `n` is even, one member of each round has no partner.
struct Couple {
  Index p, q;
  bool exists;

  INLINE Couple(Index n, Index round, Index index)
      : p((round + index + 1) % (n | 1)), q((round + (n | 1) - index - 1) % (n | 1)),
        exists(index < n / 2 && p < n && q < n) {}
};

INLINE bool is_coupled(Real first, Real second, Scalar off, Real tolerance) {
  return abs1(off) > fma(sqrt(fabs(first)) * tolerance, sqrt(fabs(second)), MIN_POSITIVE);
}

// The least of some sizes that is not zero, and the greatest.
struct Spread {
  Real least = 1 / MIN_POSITIVE, most = MIN_POSITIVE;

  INLINE Spread(Team& team, Matrix a, Index rows, Index cols) {
    team.each(rows, [&](Index i) {
      const Real size = size_of(a, i, cols);
      least = size > 0 ? fmin(least, size) : least, most = fmax(most, size);
    });
    least = -team.largest(-least), most = team.largest(most);
  }

  static INLINE Real size_of(Matrix a, Index row, Index cols) {
    Real size = 0;
#pragma unroll 1
    for (Index j = 0; j < cols; ++j) size += abs1(a(row, j));
    return size;
  }
};

// Plays rounds until a whole sweep changes nothing. `play(round)` says whether this thread changed anything, and
// `product` starts as the identity. Gives whether that ended in time.
template <class Play> INLINE bool play_rounds(Team& team, Matrix product, Index n, bool is_pending, Play play) {
  each_entry(team, n, WITH_VECTORS ? n : 0, true, [&](Index i, Index j) { product(i, j) = Scalar{Real(i == j)}; });
  team.sync();
#pragma unroll 1
  for (int sweeps = 0; sweeps < MOST_SWEEPS && team.any_in_step(is_pending); ++sweeps) {
    int has_changed = 0;
#pragma unroll 1
    for (Index round = 0; round < (n | 1); ++round) has_changed |= play(round, is_pending ? n / 2 : 0);
    is_pending = team.largest(has_changed);
  }
  return !is_pending;
}

// Puts the conjugate of Jacobi's `product` in place of the vectors.
INLINE void adopt_vectors(const Team& team, Matrix vectors, Matrix product, Index n, bool is_graded) {
  each_entry(team, n, is_graded ? n : 0, true, [&](Index i, Index j) { vectors(i, j) = conj(product(i, j)); });
  team.sync();
}
