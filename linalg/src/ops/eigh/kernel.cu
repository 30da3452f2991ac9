// The Hermitian eigenproblem: reduction to a real tridiagonal matrix, then implicit QR with Wilkinson's shift.

// Replaces `a` with `Hᴴ a H`, which is `a - v wᴴ - w vᴴ` for a suitable `w`.
INLINE void reflect_both_sides(Team& team, Matrix v, Scalar tau, Matrix a, Index n, Scalar* w) {
  each_column(team, a, n, n, [&](Index j, Share share) {
    const Scalar product = share.sum([&](Index i, Scalar sum) { return mul_add(conj(a(i, j)), v(i), sum); });
    if (share.first == 0) w[j] = tau * product;
  });
  team.sync();
  Scalar overlap{};
  team.each(n, [&](Index i) { overlap = mul_add(conj(w[i]), v(i), overlap); });
  const Scalar correction = scaled(tau * team.sum(overlap), -0.5);
  team.each(n, [&](Index i) { w[i] = mul_add(correction, v(i), w[i]); });
  team.sync();
  each_column(team, a, n, n, [&](Index j, Share share) {
    if (share.first >= n) return;
    const Scalar of_v = -conj(w[j]), of_w = -conj(v(j));
    share.each([&](Index i) { a(i, j) = mul_add(v(i), of_v, mul_add(w[i], of_w, a(i, j))); });
  });
  team.sync();
}

// Chases a bulge from row `first` down to row `last`.
INLINE void sweep(Real* d, Real* e, Rotation* rotations, Index first, Index last) {
  const Real half_gap = (d[last - 1] - d[last]) * Real(0.5), off = e[last - 1];
  const Real shift = d[last] - off * off / (half_gap + copysign(sqrt(fma(half_gap, half_gap, off * off)), half_gap));
  Rotation rotation{1, 1};
  Real diagonal = d[first], lead = diagonal - shift, coupling = e[first];
#pragma unroll 1
  for (Index i = first; i < last; ++i) {
    const Real bulge = rotation.s * coupling, beside = rotation.c * coupling, below = d[i + 1];
    // It is read early, so that the next step does not wait for it.
    coupling = e[min(i + 1, last - 1)];
    Real length;
    rotation = Rotation::zeroing(lead, bulge, length);
    if (WITH_VECTORS) rotations[i] = rotation.normalised();
    if (i > first) e[i - 1] = length;
    const Real spread = fma(below - diagonal, rotation.s, rotation.c * (beside + beside)), moved = rotation.s * spread;
    lead = fma(rotation.c, spread, -beside);
    d[i] = diagonal + moved;
    diagonal = below - moved;
  }
  d[last] = diagonal, e[last - 1] = lead;
}

// Diagonalises `a` if it `is_graded`. The arrays are scratch. Gives whether that ended in time.
INLINE bool diagonalise_graded(Team& team, Matrix a, Matrix product, Index n, bool is_graded, Real* diagonal,
                               Real* cosines, Scalar* sines) {
  team.each(n, [&](Index i) { diagonal[i] = re(a(i, i)); });
  const bool has_converged = play_rounds(team, product, n, is_graded, [&](Index round, Index pairs) {
    bool has_changed = false;
    team.each(pairs, [&](Index k) {
      const Couple it(n, round, k);
      cosines[k] = 1, sines[k] = Scalar{};
      if (!it.exists || !is_coupled(diagonal[it.p], diagonal[it.q], a(it.p, it.q), EPSILON / 2)) return;
      Real change;
      const Turn turn = Turn::diagonalising(diagonal[it.p], diagonal[it.q], a(it.p, it.q), change);
      diagonal[it.p] += change, diagonal[it.q] -= change;
      cosines[k] = turn.cos, sines[k] = turn.sin, has_changed = true;
    });
    team.sync();
    each_entry(team, pairs, n, false, [&](Index k, Index j) {
      const Couple it(n, round, k);
      if (it.exists) Turn{cosines[k], sines[k]}.apply(a(it.p, j), a(it.q, j));
      if (it.exists && WITH_VECTORS) Turn{cosines[k], sines[k]}.apply(product(j, it.p), product(j, it.q));
    });
    team.sync();
    each_entry(team, pairs, n, false, [&](Index k, Index i) {
      const Couple it(n, round, k);
      if (!it.exists) return;
      if (i == it.p || i == it.q) a(i, it.p) = a(i, it.q) = Scalar{};
      else Turn{cosines[k], sines[k]}.conjugate().apply(a(i, it.p), a(i, it.q));
    });
    team.sync();
    return has_changed;
  });
  each_entry(team, n, is_graded ? n : 0, true, [&](Index i, Index j) { a(i, j) = Scalar{i == j ? diagonal[i] : 0}; });
  team.sync();
  return has_converged;
}

INLINE void run_task(const Call& call, Team& team, i64 item) {
  const Index n = call.operands[0].rows;
  // The reflections end up where the basis needs them, one column further on.
  const Matrix basis = take_by_columns(team, n, n + 1), a = basis.from(0, 1);
  const Matrix product = take_by_columns(team, n, WITH_VECTORS ? n : 0);
  Scalar* const taus = team.take<Scalar>(n);
  Real *const d = team.take<Real>(n), *const e = team.take<Real>(n);
  // Until the sweeps, this is room for `w`.
  Rotation* const rotations = team.take<Rotation>(n);

  Real size = 0;
  load<0>(call, team, item, 0, n, [](Index i, Index j) { return i >= j; }, [&](Index i, Index j, Scalar x) {
    if (i == j) x = Scalar{re(x)};
    a(j, i) = conj(x), a(i, j) = x;
    size = larger_size(size, x);
  });
  const Real scale = normalise(call, team, item, a, n, n, size);

  const Spread rows(team, a, n, n);
  const bool is_graded = rows.least < rows.most * sqrt(DWINDLED);
  bool has_converged = !team.any_in_step(is_graded) || diagonalise_graded(team, a, product, n, is_graded, d, e, taus);

#pragma unroll 1
  for (Index k = 0; k + 1 < n; ++k) {
    const Reflection h = make_reflection(team, a.from(k + 1, k), n - k - 1);
    if (team.leads()) taus[k] = h.tau, e[k] = h.beta;
    reflect_both_sides(team, a.from(k + 1, k), h.tau, a.from(k + 1, k + 1), n - k - 1,
                       reinterpret_cast<Scalar*>(rotations));
  }
  team.each(n, [&](Index i) { d[i] = re(a(i, i)); });
  team.sync();
  if (WITH_VECTORS) {
    set_border(team, basis, n);
    form_product(team, basis.from(1, 1), n - 1, n - 1, taus, n - 1);
    adopt_vectors(team, basis, product, n, is_graded);
  }

  const auto rotate = [&](Index first, Index last) {
    team.each(n, [&](Index i) { rotate_row(basis.from(i, 0), rotations, first, last); });
  };
  has_converged &=
      converge(team, d, e, n, 0.5, [&](Index first, Index last) { sweep(d, e, rotations, first, last); }, rotate);
  if (!has_converged && team.leads()) fail(call, item, NotConverged);

  i32* const places = reinterpret_cast<i32*>(e);
  find_places(team, places, n, [&](Index i) { return d[i]; });
  team.each(n, [&](Index i) { put(Item<1>(call, item)(places[i]), d[i] * scale); });
  if (WITH_VECTORS) store_in_places<2>(call, team, item, places, n, basis);
}
