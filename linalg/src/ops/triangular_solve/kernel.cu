// Solves with one triangle of a matrix, for some columns of the second input.

INLINE void run_task(const Call& call, Team& team, i64 task) {
  const Portion part(call, task);
  const Index n = call.operands[0].rows;
  const bool is_upper = own_word(call, 2);
  const Matrix l = take_by_rows(team, n, n + part.cols), x = l.from(0, n);
  const Matrix x_as_given = is_upper ? x.upside_down(n) : x;
  copy_in<0>(call, team, part.item, 0, n, is_upper ? turned(l, n) : l,
             [&](Index i, Index j) { return is_upper ? i <= j : i >= j; });
  copy_in<1>(call, team, part.item, part.first_col, part.cols, x_as_given);
  team.sync();

  team.each(n, [&](Index i) {
    if (!(abs1(l(i, i)) > 0)) fail(call, part.item, Singular);
  });
  substitute(team, l, x, n, part.cols);
  store<2>(call, team, part.item, part.first_col, part.cols, x_as_given);
}
