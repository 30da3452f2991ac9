// The packed factors of LU, and the row order.

INLINE void run_task(const Call& call, Team& team, i64 item) {
  const Index n = call.operands[0].rows;
  const Matrix a = take_by_rows(team, n, n);
  i32* const order = team.take<i32>(n);
  copy_in<0>(call, team, item, 0, n, a);
  team.each(n, [&](Index i) { order[i] = i; });
  team.sync();

  const bool is_regular = eliminate(team, a, n, n, [&](Index i, Index j) {
    if (!team.leads()) return;
    const i32 displaced = order[i];
    order[i] = order[j];
    order[j] = displaced;
  });
  if (!is_regular && team.leads()) fail(call, item, Singular);
  store<1>(call, team, item, a);
  store<2>(call, team, item, [&](Index i, Index) { return order[i]; });
}
