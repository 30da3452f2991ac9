// Ranks elements by the keys of the CPU's `Ranking`, whose FLIP and INFINITE_BITS come before this.

using Bits = Signed<Stored<0>>;
using Key = decltype(+Bits());

constexpr Key LOWEST_KEY = SMALLEST<Bits>;
constexpr Key NAN_KEY = Key(INFINITE_BITS) + 1;

// It is larger for the element that comes first.
INLINE Key key_of(Stored<0> element) {
  const Key bits = bits_of(element), flipped = bits ^ Key(FLIP);
  if constexpr (INFINITE_BITS == 0) {
    return flipped;
  } else {
    const Key magnitude = min(bits & Key(LARGEST<Bits>), NAN_KEY);
    return flipped <= LOWEST_KEY + Key(INFINITE_BITS) ? -magnitude : magnitude;
  }
}

struct Candidate {
  Key key;
  i64 position;
};
