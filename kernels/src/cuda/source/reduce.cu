// Merges each row into one number, with an op's traced functions.

template <class State, class Lift, class Merge, class Finish>
INLINE void reduce(const Call& call, State state, Lift lift, Merge merge, Finish finish) {
  const Task task(call);
  task.each_pack(Item<0>(call, task.item), [&](auto pack, i64) {
#pragma unroll
    for (Element element : pack.at) state = merge(state, lift(convert<Real>(element)));
  });
  task.conclude(call, state, merge, [&](State all) { put(Item<PORTS - 1>(call, task.item)(0), finish(all)); });
}
