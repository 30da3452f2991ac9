// Householder QR.

INLINE void run_task(const Call& call, Team& team, i64 item) {
  const Index m = call.operands[0].rows, n = call.operands[0].cols, q_cols = call.operands[1].cols, count = min(m, n);
  const Matrix a = take_by_columns(team, m, max(n, q_cols));
  Scalar* const taus = team.take<Scalar>(count);
  Real* const diagonal = team.take<Real>(count);
  Real size = 0;
  load<0>(call, team, item, 0, n, Everywhere{}, [&](Index i, Index j, Scalar x) {
    a(i, j) = x;
    size = fmax(size, larger_part(x));
  });
  // A reflection's intermediate values are a few times a column's norm.
  const bool is_huge = team.largest(size) > EPSILON / MIN_POSITIVE;
  if (is_huge) each_entry(team, m, n, true, [&](Index i, Index j) { a(i, j) = scaled(a(i, j), EPSILON); });
  team.sync();

#pragma unroll 1
  for (Index k = 0; k < count; ++k) {
    const Reflection h = make_reflection(team, a.from(k, k), m - k);
    if (team.leads()) taus[k] = h.tau, diagonal[k] = h.beta;
    reflect(team, a.from(k, k), conj(h.tau), a.from(k, k + 1), m - k, n - k - 1);
  }
  team.sync();
  store<2>(call, team, item, [&](Index i, Index j) {
    return i > j ? Scalar{} : scaled(i == j ? Scalar{diagonal[i]} : a(i, j), is_huge ? 1 / EPSILON : 1);
  });
  team.sync();
  if (q_cols == 0) return;
  form_product(team, a, m, q_cols, taus, count);
  store<1>(call, team, item, a);
}
