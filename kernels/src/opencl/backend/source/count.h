// Whether fewer than a limit of each row's elements are ahead of its target. MASKS lets -inf mask a class, where
// otherwise any element that is not finite makes the row false. Ties are ahead if they come before the target and
// EARLIER_TIES is set, or after it and LATER_TIES is.

typedef struct { i64 ahead, invalid; } State;

INLINE State start(CALL) {
  const State none = {0, 0};
  return none;
}

INLINE State merge(CALL, State a, State b) {
  const State both = {a.ahead + b.ahead, a.invalid | b.invalid};
  return both;
}

INLINE State tally(Key key, i64 position, Key bar, i64 target) {
  const Key infinity = INFINITE_BITS;
  const State own = {
      key > bar || (key == bar && ((EARLIER_TIES && position < target) || (LATER_TIES && position > target))),
      infinity != 0 && (MASKS ? key == NAN_KEY : key >= infinity || key <= -infinity)};
  return own;
}

#define PREPARE(item) \
  const i64 target = AT(TARGETS, item, 0, 0); \
  const int is_class = target >= 0 && target < ROWS_OF(0); \
  const Key bar = is_class ? key_of(AT(0, item, target, 0)) : 0
#define LIFT(state, element, position) const State state = tally(key_of(element), position, bar, target)
#define FINISH(item, state) \
  AT(OUTPUT, item, 0, 0) = is_class && !(MASKS && bar == -(Key)INFINITE_BITS) && !state.invalid && state.ahead < WORD(4)
#define IS_ROUNDED 0
