// What the statements of a traced body call, with a thread for each item. `Real`, `Int` and `UInt` come before this.

typedef int Truth;
typedef i64 Counter;

#define WIDE_Truth i32
#define widen_Truth(x) (x)

#define WITH_BITS(Lane, bits) PASTE(Lane, _with_bits)(bits)
#define f32_with_bits(bits) as_float((u32)(bits))
#define f64_with_bits(bits) as_double((u64)(bits))
#define i32_with_bits(bits) ((i32)(bits))
#define i64_with_bits(bits) ((i64)(bits))
#define Truth_with_bits(bits) ((bits) != 0)
#define BITS_OF(real) PASTE(bits_of_, Real)(real)
#define REAL_OF_WORD(word) WITH_BITS(Real, word)

// An integer that is wider than its lane saturates.
#define LANE_OF(Lane, From, x) PASTE(LANE_OF_, Lane)(From, x)
#define LANE_OF_f32(From, x) CONVERT(f32, From, x)
#define LANE_OF_f64(From, x) CONVERT(f64, From, x)
#define LANE_OF_i32(From, x) ((i32)clamp(CONVERT(i64, From, x), (i64)INT_MIN, (i64)INT_MAX))
#define LANE_OF_i64(From, x) CONVERT(i64, From, x)
#define LANE_OF_Truth(From, x) CONVERT(Flag, From, x)
#define SATURATED(number) LANE_OF(Int, i64, number)
#define PUT(To, place, Lane, lane) place = CONVERT(To, Lane, lane)

#define ITEM thread_in_grid()
#define IS_LIVE true
#define OPEN(slot) const i64 start##slot = start_of(call, slot, ITEM)
#define ENTRY(slot, row, col) FROM_START(slot, start##slot, row, col)

// The items' words interleave.
#define SCRATCH(Lane, index) (*(global Lane*)((global Int*)BUFFER(0) + (index) * ITEM_COUNT + ITEM))
#define CLEAR(first, count) \
  for (i64 cleared = 0; cleared < (count); ++cleared) SCRATCH(Int, (first) + cleared) = 0

#define FAIL(cause) fail(call, statuses, first_failure, cause)
INLINE void fail(CALL, global u8* statuses, global u64* first_failure, int cause) {
  const i64 index = offset_of(call, call->order, ITEM);
  if (statuses) statuses[call->statuses + index] = cause;
#if HAS_WIDE_ATOMICS
  else if (first_failure) atom_min(first_failure, (u64)index << 8 | cause);
#endif
}

#define ADD_TO(dtype, place, lane) PASTE(add_to_, dtype)(&(place), (dtype)(lane))
#if HAS_WIDE_ATOMICS
INLINE void add_to_i64(global i64* total, i64 term) { atom_add((global u64*)total, (u64)term); }
#if HAS_F64
// OpenCL has no atomic sum of floats. A plain read would race, so the first exchange guesses that the total is zero.
INLINE void add_to_f64(global f64* total, f64 term) {
  u64 guess, found = 0;
  do {
    guess = found;
    found = atom_cmpxchg((global u64*)total, guess, as_ulong(as_double(guess) + term));
  } while (found != guess);
}
#endif
#endif
