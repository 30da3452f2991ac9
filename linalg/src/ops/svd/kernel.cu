// The singular value decomposition: reduction to a real bidiagonal matrix, then Golub and Kahan's implicit QR.

// The singular value of `[[f, g], [0, h]]` that Wilkinson's rule picks: the one nearer to `|h|`.
INLINE Real shift_for(Real f, Real g, Real h) {
  const Real sum = fabs(f) + fabs(h), difference = fabs(f) - fabs(h), square = g * g;
  const Real larger = (sqrt(fma(sum, sum, square)) + sqrt(fma(difference, difference, square))) * Real(0.5);
  return fma(f, f, square) >= h * h ? fabs(f * h) / larger : larger;
}

// Chases a bulge from row `first` down to row `last`.
//
// No bulge can pass a zero on the diagonal. A sweep with no shift splits the matrix above it, and rotates it down.
INLINE void sweep(Real* d, Real* e, Rotation* of_rows, Rotation* of_columns, Index first, Index last) {
  bool is_blocked = false;
#pragma unroll 1
  for (Index i = first; i < last; ++i) {
    if (fabs(d[i]) < NEGLIGIBLE) d[i] = 0, is_blocked = true;
  }
  const Real shift = is_blocked ? 0 : shift_for(d[last - 1], e[last - 1], d[last]);
  Real diagonal = d[first], above = e[first], lead, bulge;
  bool is_fresh = true;
#pragma unroll 1
  for (Index i = first; i < last; ++i) {
    if (is_fresh) {
      lead = diagonal == 0 ? 0 : (diagonal - shift) * (diagonal + shift);
      bulge = diagonal == 0 ? above : diagonal * above;
    }
    const Real below = d[i + 1], next_above = e[min(i + 1, last - 1)];
    Real length;
    const Rotation columns = Rotation::zeroing(lead, bulge, length);
    if (i > first) e[i - 1] = is_fresh ? 0 : length;
    const Rotation rows = Rotation::zeroing(columns.first(diagonal, above), columns.s * below, d[i]);
    above = columns.second(diagonal, above);
    lead = rows.first(above, columns.c * below), diagonal = rows.second(above, columns.c * below);
    bulge = rows.s * next_above, above = rows.c * next_above;
    is_fresh = is_blocked && fabs(lead) + fabs(bulge) <= fma(fabs(d[i]), EPSILON, NEGLIGIBLE);
    if (WITH_VECTORS) of_rows[i] = rows.normalised(), of_columns[i] = columns.normalised();
  }
  d[last] = diagonal, e[last - 1] = lead;
}

// Rotates the columns of `a` until they are orthogonal, if it `is_graded`, but for those no longer than `floor`. The
// longer of two goes first. Gives whether that ended in time.
INLINE bool orthogonalise(Team& team, Matrix a, Matrix product, Index m, Index n, bool is_graded, Real floor) {
  // As high as squares allow, which leaves the most room for short columns.
  const Real lift = power_of_two(EXPONENT_BIAS / 2 - 5 - exponent_of(Real(m) * Real(n)) / 2);
  const Real least = fmax(floor * lift * (floor * lift), MIN_POSITIVE / EPSILON);
  return play_rounds(team, product, n, is_graded, [&](Index round, Index pairs) {
    bool has_changed = false;
    each_column(team, a, m, pairs, [&](Index k, Share share) {
      const Couple it(n, round, k);
      const Index p = min(it.p, it.q), q = max(it.p, it.q);
      if (!it.exists) share.len = 0;
      const auto overlap = [&](Index x, Index y) {
        const auto add = [&](Index i, Scalar sum) { return mul_add(scaled(a(i, x), lift), scaled(conj(a(i, y)), lift), sum); };
        return share.sum(add);
      };
      const Real first = re(overlap(p, p)), second = re(overlap(q, q));
      const Scalar off = overlap(p, q);
      const bool is_askew = fmin(first, second) > least && is_coupled(first, second, off, EPSILON * sqrt(Real(min(m, Index(256)) + 2)));
      // Columns of nearly one length may come in any order.
      if (!is_askew && !(second > 2 * first)) return;
      Real change;
      Turn turn = is_askew ? Turn::diagonalising(first, second, off, change) : Turn{0, Scalar{1}};
      share.each([&](Index i) { turn.apply(a(i, p), a(i, q)); });
      Share{share.first, WITH_VECTORS ? n : 0, share.step}.each([&](Index i) { turn.apply(product(i, p), product(i, q)); });
      has_changed = true;
    });
    team.sync();
    return has_changed;
  });
}

INLINE void run_task(const Call& call, Team& team, i64 item) {
  // It decomposes the adjoint of a wide matrix.
  const Operand& input = call.operands[0];
  const bool is_wide = input.rows < input.cols;
  const Index m = max(input.rows, input.cols), n = min(input.rows, input.cols);
  const Index left_cols = WITH_VECTORS ? Index(max(call.operands[2].cols, call.operands[3].cols)) : n;
  // The left vectors replace `a`, and `right` gets the conjugates of the right ones.
  const Matrix a = take_by_columns(team, m, left_cols), right = take_by_columns(team, n, WITH_VECTORS ? n : 0);
  const Matrix product = take_by_columns(team, n, WITH_VECTORS ? n : 0);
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

  // Short rows do not matter while there is a long one for each column.
  const Spread rows(team, a, m, n), columns(team, a.t(), n, m);
  const Real bar = rows.most * columns.most * DWINDLED;
  Index long_rows = 0;
  team.each(m, [&](Index i) { long_rows += Spread::size_of(a, i, n) * columns.least >= bar; });
  const bool is_graded = (team.sum(long_rows) < n) & (rows.least * columns.least < bar);
  const Real floor = fmin(columns.least * (rows.least / rows.most), Real(1)) * (EPSILON / m);
  bool has_converged = !team.any_in_step(is_graded) || orthogonalise(team, a, product, m, n, is_graded, floor);

  // A column and a row take turns. Each routine is called from one place, which halves the time to compile.
#pragma unroll 1
  for (Index step = 0; step < 2 * n - 1; ++step) {
    const bool is_row = step % 2;
    const Index k = step / 2, len = is_row ? n - k - 1 : m - k, others = (is_row ? m : n) - k - 1;
    const Matrix rest = is_row ? a.from(k, k + 1).t() : a.from(k, k);
    // Between orthogonal columns, what is left above the diagonal is noise.
    team.each(is_graded && is_row ? len : 0, [&](Index j) { rest(j) = Scalar{}; });
    if (team.any_in_step(is_graded)) team.sync();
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
    team.sync();
    adopt_vectors(team, right, product, n, is_graded);
  }

  const auto rotate = [&](Index first, Index last) {
    team.each(m + n, [&](Index i) {
      rotate_row(i < m ? a.from(i, 0) : right.from(i - m, 0), i < m ? of_rows : of_columns, first, last);
    });
  };
  const auto chase = [&](Index first, Index last) { sweep(d, e, of_rows, of_columns, first, last); };
  // The shift and the sweep each round the diagonal, so between equal values a sweep cannot always get below this.
  has_converged &= converge(team, d, e, n, 1.5, chase, rotate);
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
