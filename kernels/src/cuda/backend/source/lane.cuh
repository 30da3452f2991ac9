// What the statements of a traced body call. `Real` comes before this.

using Int = Signed<Real>;
using Truth = bool;

// Signed overflow would be undefined.
INLINE Int wrapping_add(Int a, Int b) { return Int(Unsigned<Int>(a) + Unsigned<Int>(b)); }
INLINE Int wrapping_sub(Int a, Int b) { return Int(Unsigned<Int>(a) - Unsigned<Int>(b)); }
INLINE Int wrapping_mul(Int a, Int b) { return Int(Unsigned<Int>(a) * Unsigned<Int>(b)); }

// One part of an element, as a lane.
template <class Lane, int PART, class Element> INLINE Lane lane_of(Element element) {
  if constexpr (IS_COMPLEX<Element>) return PART == 0 ? element.re : element.im;
  else if constexpr (SAME<Lane, Int> && !SAME<Element, Flag>) return saturated<Int>(element);
  else return convert<Lane>(element);
}

template <class Element, class Lane> INLINE void put(Element& place, Lane lane) { place = convert<Element>(lane); }
template <class Element> INLINE void put(Element& place, Real re, Real im) { place = {re, im}; }
