// The singular value decomposition: reduction to a real bidiagonal matrix, then Golub and Kahan's implicit QR.

// The singular value of `[[f, g], [0, h]]` that Wilkinson's rule picks: the one nearer to `|h|`.
INLINE Real shift_for(Real f, Real g, Real h) {
  const Real sum = fabs(f) + fabs(h), difference = fabs(f) - fabs(h), square = g * g;
  const Real larger = (sqrt(fma(sum, sum, square)) + sqrt(fma(difference, difference, square))) * Real(0.5);
  return fma(f, f, square) >= h * h ? fabs(f * h) / larger : larger;
}

// Chases a bulge from row `first` down to row `last`.
INLINE void sweep(Real* d, Real* e, Rotation* of_rows, Rotation* of_columns, Index first, Index last) {
  // A bulge would vanish at a zero on the diagonal, so noise stands in for one that is coupled to its row.
  const auto diagonal_at = [&](Index i) { return i < last && fabs(d[i]) < NOISE_FLOOR ? NOISE_FLOOR : d[i]; };
  const Real shift = shift_for(diagonal_at(last - 1), e[last - 1], d[last]);
  Real diagonal = diagonal_at(first), above = e[first];
  Real lead = (fabs(diagonal) - shift) * (copysign(Real(1), diagonal) + shift / diagonal), bulge = above;
  // In a large matrix, the shift over noise is too large to square.
  const Real down = power_of_two(-exponent_of(fabs(lead) + fabs(bulge)));
  lead *= down, bulge *= down;
#pragma unroll 1
  for (Index i = first; i < last; ++i) {
    const Real below = diagonal_at(i + 1), next_above = e[min(i + 1, last - 1)];
    Real length;
    const Rotation columns = Rotation::zeroing(lead, bulge, length);
    if (i > first) e[i - 1] = length;
    const Rotation rows = Rotation::zeroing(columns.first(diagonal, above), columns.s * below, d[i]);
    above = columns.second(diagonal, above);
    lead = rows.first(above, columns.c * below), diagonal = rows.second(above, columns.c * below);
    bulge = rows.s * next_above, above = rows.c * next_above;
    if (WITH_VECTORS) of_rows[i] = rows, of_columns[i] = columns;
  }
  d[last] = diagonal, e[last - 1] = lead;
}

INLINE void run_task(const Call& call, Team& team, i64 item) {
  // It decomposes the adjoint of a wide matrix.
  const Port& input = call.ports[0];
  const bool is_wide = input.rows < input.cols;
  const Index m = max(input.rows, input.cols), n = min(input.rows, input.cols);
  const Index left_cols = WITH_VECTORS ? Index(max(call.ports[2].cols, call.ports[3].cols)) : n;
  // The left vectors replace `a`, and `right` gets the conjugates of the right ones.
  const Matrix a = take_by_columns(team, m, left_cols), right = take_by_columns(team, n, WITH_VECTORS ? n : 0);
  Real *const d = team.take<Real>(n), *const e = team.take<Real>(n);
  Rotation *const of_rows = team.take<Rotation>(n), *const of_columns = team.take<Rotation>(n);
  // These are done with before the sweeps.
  Scalar* const left_taus = reinterpret_cast<Scalar*>(of_rows);
  Scalar* const right_taus = reinterpret_cast<Scalar*>(of_columns);

  Real size = 0;
  load<0>(call, team, item, 0, input.cols, Everywhere{}, [&](Index i, Index j, Scalar x) {
    a(is_wide ? j : i, is_wide ? i : j) = is_wide ? conj(x) : x;
    size = larger_size(size, x);
  });
  const Real scale = normalise(call, team, item, a, m, n, size);

  // A column and a row take turns. Each routine is called from one place, which halves the time to compile.
#pragma unroll 1
  for (Index step = 0; step < 2 * n - 1; ++step) {
    const bool is_row = step % 2;
    const Index k = step / 2, len = is_row ? n - k - 1 : m - k, others = (is_row ? m : n) - k - 1;
    const Matrix rest = is_row ? a.from(k, k + 1).t() : a.from(k, k);
    const Reflection h = make_reflection(team, rest, len);
    if (team.leads()) (is_row ? right_taus : left_taus)[k] = h.tau, (is_row ? e : d)[k] = h.beta;
    if (WITH_VECTORS && is_row) team.each(len, [&](Index j) { right(k + 1 + j, k + 1) = rest(j); });
    reflect(team, rest, conj(h.tau), rest.from(0, 1), len, others);
  }
  team.sync();
  if (WITH_VECTORS) {
    set_border(team, right, n);
#pragma unroll 1
    for (int side = 0; side < (n > 1 ? 2 : 1); ++side) {
      const bool is_right = side == 1;
      form_product(team, is_right ? right.from(1, 1) : a, is_right ? n - 1 : m, is_right ? n - 1 : left_cols,
                   is_right ? right_taus : left_taus, n - side);
    }
  }

  const auto rotate = [&](Index first, Index last) {
    team.each(m + n, [&](Index i) {
      rotate_row(i < m ? a.from(i, 0) : right.from(i - m, 0), i < m ? of_rows : of_columns, first, last);
    });
  };
  const bool has_converged =
      converge(team, d, e, n, [&](Index first, Index last) { sweep(d, e, of_rows, of_columns, first, last); }, rotate);
  if (!has_converged && team.leads()) fail(call, item, NotConverged);

  i32* const places = reinterpret_cast<i32*>(e);
  find_places(team, places, n, [&](Index i) { return -fabs(d[i]); });
  team.each(n, [&](Index i) { put(Item<1>(call, item)(places[i]), fabs(d[i]) * scale); });
  if (WITH_VECTORS) {
    const auto vectors = [&](bool are_left) {
      return [=](Index i, Index j) { return are_left ? a(i, j) : scaled(conj(right(i, j)), copysign(Real(1), d[j])); };
    };
    store_in_places<2>(call, team, item, places, n, vectors(!is_wide));
    store_in_places<3>(call, team, item, places, n, vectors(is_wide));
  }
}
