// Ranks elements by the keys of the CPU's `Ranking`, whose FLIP and INFINITE_BITS come before this.

typedef KEY_OF_SLOT(0) Key;

#define HIGHEST_KEY ((Key)(~(u64)0 >> (65 - 8 * sizeof(STORED(0)))))
#define LOWEST_KEY (-HIGHEST_KEY - 1)
#define NAN_KEY ((Key)INFINITE_BITS + 1)

// It is larger for the element that comes first.
INLINE Key key_of(STORED(0) element) {
  const Key bits = BITS_IN_SLOT(0, element), flipped = bits ^ (Key)FLIP;
  if (INFINITE_BITS == 0) return flipped;
  const Key magnitude = min(bits & HIGHEST_KEY, NAN_KEY);
  return flipped <= LOWEST_KEY + (Key)INFINITE_BITS ? -magnitude : magnitude;
}

typedef struct {
  Key key;
  i64 position;
} Candidate;
