// The position of the element that comes first in each row.

typedef Candidate State;

INLINE State start(CALL) {
  const State last = {LOWEST_KEY, LONG_MAX};
  return last;
}

INLINE State merge(CALL, State a, State b) { return a.key > b.key || (a.key == b.key && a.position < b.position) ? a : b; }

#define PREPARE(item)
#define LIFT(state, element, position) const State state = {key_of(element), position}
#define FINISH(item, state) AT(OUTPUT, item, 0, 0) = state.position
#define IS_ROUNDED 0
