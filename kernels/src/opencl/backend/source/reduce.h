// Merges each row into one number, with an op's traced functions, which come before this.

#define PREPARE(item)
#define LIFT(state, element, position) const State state = lift(call, CONVERT(Real, STORED(0), element))
#define FINISH(item, state) PUT(STORED(OUTPUT), AT(OUTPUT, item, 0, 0), Real, finish(call, state))
#define IS_ROUNDED 1
