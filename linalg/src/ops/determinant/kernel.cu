// Determinants from the pivots of LU, with the exponent kept apart so that only the result can overflow.

// Where rows differ so much in size that elimination could overflow or underflow, scales them all to one large size.
// Gives the exponent by which that multiplied the determinant.
INLINE i64 even_out_rows(Team& team, Matrix a, Index n) {
  const auto size_of = [&](Index i) {
    Real size = 0;
#pragma unroll 4
    for (Index j = 0; j < n; ++j) size = fmax(size, larger_part(a(i, j)));
    return size;
  };
  const Real reach = sqrt(sqrt(MIN_POSITIVE));
  int extreme = 0;
  team.each(n, [&](Index i) {
    const Real size = size_of(i);
    extreme |= !(size > reach && size < 1 / reach);
  });
  extreme = team.largest(extreme);
  if (!team.any_in_step(extreme)) return 0;

  i64 total = 0;
  team.each(extreme ? n : 0, [&](Index i) {
    const int shift = exponent_of(EPSILON / MIN_POSITIVE) - exponent_of(size_of(i));
#pragma unroll 1
    for (Index j = 0; j < n; ++j) a(i, j) = times_power_of_two(a(i, j), shift);
    total += shift;
  });
  return team.sum(total);
}

INLINE void run_task(const Call& call, Team& team, i64 item) {
  const Index n = call.operands[0].rows;
  const Matrix a = take_by_rows(team, n, n);
  copy_in<0>(call, team, item, 0, n, a);
  team.sync();

  // The determinant is `fraction * 2^exponent`.
  i64 exponent = -even_out_rows(team, a, n);
  Real sign = 1;
  eliminate(team, a, n, n, [&](Index, Index) { sign = -sign; });
  if (!team.leads()) return;
  const auto near_one = [&](Scalar value) {
    const int own = exponent_of(abs1(value));
    exponent += own;
    return scaled(value, power_of_two(-own));
  };
  Scalar fraction{sign};
#pragma unroll 1
  for (Index k = 0; k < n; ++k) {
    fraction = fraction * near_one(a(k, k));
    // A subnormal pivot does not come all the way to 1, but four of them still fit.
    if (k % 4 == 3 && k + 1 < n) fraction = near_one(fraction);
  }
  fraction = fraction + Scalar{};

  if constexpr (AS_LOGARITHM) {
    const Scalar finite = map_parts(fraction, [](Real part) {
      return fabs(part) > 1 / MIN_POSITIVE ? copysign(1 / MIN_POSITIVE, part) : part;
    });
    put(Item<1>(call, item)(0), modulus(finite) == 0 ? Scalar{} : over(finite, modulus(finite)));
    put(Item<OPERANDS - 1>(call, item)(0), fma(Real(exponent), Real(0.693147180559945309), log(modulus(fraction))));
  } else {
    put(Item<1>(call, item)(0), times_power_of_two(fraction, exponent));
  }
}
