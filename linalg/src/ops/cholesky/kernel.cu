// Blocked Cholesky. Each entry gets the terms that it gets on lanes, in the same order.

// Finishes the first `width` columns of `a`, but leaves pivots on the diagonal in place of their roots. The whole
// diagonal is kept up to date.
INLINE void factor_panel(const Team& team, Matrix a, Index n, Index width) {
#pragma unroll 1
  for (Index j = 0; j < width; ++j) {
    const Real pivot = re(a(j, j)), reciprocal = 1 / sqrt(pivot);
    team.each(n - j - 1, [&](Index below) {
      const Index i = j + 1 + below;
      Scalar sum = a(i, j);
#pragma unroll 2
      for (Index k = 0; k < j; ++k) sum = mul_add(-a(i, k), conj(a(j, k)), sum);
      const Scalar entry = scaled(sum, reciprocal);
      a(i, j) = entry;
      // With no root in it, the pivot after a repeated row is exactly zero.
      a(i, i) = mul_add(below == 0 ? -over(sum, pivot) : -entry, conj(below == 0 ? sum : entry), a(i, i));
    });
    team.sync();
  }
}

INLINE void run_task(const Call& call, Team& team, i64 item) {
  const Index n = call.operands[0].rows;
  const Matrix a = take_by_rows(team, n, n);
  copy_in<0>(call, team, item, 0, n, a, [](Index i, Index j) { return i >= j; });
  team.sync();

#pragma unroll 1
  for (Index first = 0; first < n; first += PANEL) {
    const Index end = min(first + PANEL, n);
    factor_panel(team, a.from(first, first), n - first, end - first);
    const Matrix panel = a.from(end, first);
    const auto adjoint = [&](Index k, Index j) { return conj(panel(j, k)); };
    subtract_product(team, a.from(end, end), n - end, n - end, panel, adjoint, end - first,
                     [](Index i, Index j) { return i > j; });
    team.sync();
  }
  // A pivot must be more than the rounding error of its sum, by the allowance that it has on lanes.
  int is_lost = 0;
  team.each(n, [&](Index i) {
    const Real allowance = EPSILON * Real(0.984375) * Real(min(max(i, Index(1)), Index(3)));
    is_lost |= !(re(a(i, i)) > fabs(re(widened(Item<0>(call, item)(i, i), false)) * allowance));
    a(i, i) = Scalar{sqrt(re(a(i, i)))};
  });
  if (team.largest(is_lost) && team.leads()) fail(call, item, NotPositiveDefinite);
  store<1>(call, team, item, [&](Index i, Index j) { return i >= j ? a(i, j) : Scalar{}; });
}
