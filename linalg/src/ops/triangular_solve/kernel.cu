// Solves with one triangle of a matrix, for some columns of the second input.

INLINE void run_task(const Call& call, Team& team, i64 task) {
  const Portion part(call, task);
  const Index n = call.operands[0].rows;
  const bool is_upper = own_word(call, 2), unit_diagonal = own_word(call, 3), check_finite = own_word(call, 4);
  const Matrix l = take_by_rows(team, n, n + part.cols), x = l.from(0, n);
  const Matrix l_as_given = is_upper ? turned(l, n) : l, x_as_given = is_upper ? x.upside_down(n) : x;
  // Of several faults, the one that the CPU meets first has the highest rank.
  constexpr Real IN_MATRIX = 3, IN_PIVOT = 2, IN_RHS = 1;
  Real fault = 0;
  load<0>(call, team, part.item, 0, n, [&](Index i, Index j) { return check_finite || (is_upper ? i <= j : i >= j); },
          [&](Index i, Index j, Scalar entry) {
            if (check_finite && !is_finite(entry)) fault = IN_MATRIX;
            if (i == j && unit_diagonal) entry = Scalar{1};
            if (i == j && !(abs1(entry) > 0)) fault = fmax(fault, IN_PIVOT);
            l_as_given(i, j) = entry;
          });
  load<1>(call, team, part.item, part.first_col, part.cols, Everywhere{}, [&](Index i, Index j, Scalar entry) {
    if (check_finite && !is_finite(entry)) fault = fmax(fault, IN_RHS);
    x_as_given(i, j) = entry;
  });
  fault = team.largest(fault);
  if (fault > 0 && team.leads()) fail(call, part.item, fault == IN_PIVOT ? Singular : NotFinite);
  team.sync();

  substitute(team, l, x, n, part.cols);
  store<2>(call, team, part.item, part.first_col, part.cols, x_as_given);
}
