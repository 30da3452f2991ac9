// Merges each row into one result. Before this come `State`, `start` and `merge`, and these macros:
//
// - PREPARE(item): statements that come first.
// - LIFT(state, element, position): declares the state of one element.
// - FINISH(item, state): writes the result.
// - IS_ROUNDED: whether merges round.

// A thread merges this many states and then passes their result up a tier, so that rounding errors do not add up.
#define RUN 64
#define TIERS (IS_ROUNDED ? 3 : 0)

KERNEL(THREADS) {
#if GROUP > 1
  local State pool[THREADS];
#endif
  const Task task = task_of(call);
  const i64 row = start_of(call, 0, task.item);
  global State* partials = (global State*)BUFFER(0);
  PREPARE(task.item);

  State state = start(call), tiers[TIERS + 1];
  for (int tier = 0; tier < TIERS; ++tier) tiers[tier] = state;
  u64 taken = 0;
  for (i64 at = task.begin + task.member; at < task.end; at += GROUP) {
    if (task.is_merging) {
      state = merge(call, state, partials[at * ITEM_COUNT + task.item]);
    } else {
      LIFT(next, FROM_START(0, row, at, 0), at);
      state = merge(call, state, next);
    }
    if (TIERS > 0 && ++taken % RUN == 0) {
      int tier = 0;
      for (u64 runs = taken / RUN; tier + 1 < TIERS && runs % RUN == 0; runs /= RUN, ++tier) {
        state = merge(call, tiers[tier], state);
        tiers[tier] = start(call);
      }
      tiers[tier] = merge(call, tiers[tier], state);
      state = start(call);
    }
  }
  for (int tier = 0; tier < TIERS && taken >= RUN; ++tier) state = merge(call, tiers[tier], state);

#if GROUP > 1
  pool[THREAD_INDEX] = state;
  for (int distance = GROUP / 2; distance > 0; distance /= 2) {
    SYNC_BLOCK();
    if (task.member < distance) pool[THREAD_INDEX] = merge(call, pool[THREAD_INDEX], pool[THREAD_INDEX + distance]);
  }
  state = pool[THREAD_INDEX];
#endif
  if (task.member == 0 && task.is_live) {
    if (task.is_last_word) FINISH(task.item, state);
    else partials[task.segment * ITEM_COUNT + task.item] = state;
  }
}
