// Solves by LU, for some columns of the second input, or of the identity if there is none.

INLINE void run_task(const Call& call, Team& team, i64 task) {
  constexpr int OUTPUT = OPERANDS - 1;
  const Portion part(call, task);
  const Index n = call.operands[0].rows;
  const Matrix a = take_by_rows(team, n, n + part.cols), x = a.from(0, n);
  copy_in<0>(call, team, part.item, 0, n, a);
  if constexpr (OUTPUT == 2) {
    copy_in<1>(call, team, part.item, part.first_col, part.cols, x);
  } else {
    each_entry(team, n, part.cols, false, [&](Index i, Index j) { x(i, j) = Scalar{Real(i == part.first_col + j)}; });
  }
  team.sync();

  const bool is_regular = eliminate(team, a, n, n + part.cols, [](Index, Index) {});
  if (!is_regular && team.leads()) fail(call, part.item, Singular);
  substitute(team, turned(a, n), x.upside_down(n), n, part.cols);
  store<OUTPUT>(call, team, part.item, part.first_col, part.cols, x);
}
