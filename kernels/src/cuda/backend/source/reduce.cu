// Merges each row into one number, with an op's traced functions, which come before this.

// A thread merges this many states and then passes their result up a tier, so that rounding errors do not add up.
constexpr i64 RUN = 64;
constexpr int TIERS = 3;

// `run` merges this thread's share of up to GROUP * RUN positions.
template <int TIER, class State, class Merge, class Run>
INLINE State in_tiers(i64 begin, i64 end, State state, Merge merge, Run run) {
  if constexpr (TIER == 0) {
    return run(begin, end);
  } else {
    i64 span = GROUP;
    for (int tier = 0; tier < TIER; ++tier) span *= RUN;
    const State start = state;
#pragma unroll 1
    for (i64 from = begin; from < end; from += span) {
      const State part = in_tiers<TIER - 1>(from, min(end, from + span), start, merge, run);
      state = from == begin ? part : merge(state, part);
    }
    return state;
  }
}

KERNEL(THREADS) {
  const State start = ::start(call);
  const auto merge = [&](State a, State b) { return ::merge(call, a, b); };
  const Task task(call);
  const Item<0> row(call, task.item);
  const auto run = [&](i64 from, i64 to) {
    if (task.is_merging) return task.with_partials(call, start, merge, from, to);
    State state = start;
    Task part = task;
    part.begin = from, part.end = to;
    part.each_pack(row, [&](auto pack, i64) {
#pragma unroll
      for (Element element : pack.at) state = merge(state, lift(call, convert<Real>(element)));
    });
    return state;
  };
  const State own = in_tiers<TIERS>(task.begin, task.is_merging ? task.partial_count() : task.end, start, merge, run);
  task.pool(call, own, merge, [&](State all) { put(Item<OUTPUT>(call, task.item)(0), finish(call, all)); });
}
