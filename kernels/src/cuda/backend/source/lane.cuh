// What the statements of a traced body call, wherever they run. `Real` comes before this.

using Int = Signed<Real>;
using UInt = Unsigned<Real>;
using Truth = bool;
using Counter = i64;

template <class Lane, class Element> INLINE Lane lane_of(Element element) {
  if constexpr (SAME<Lane, Int> && !SAME<Element, Flag>) return saturated<Int>(element);
  else return convert<Lane>(element);
}

template <class Element, class Lane> INLINE void put(Element& place, Lane lane) { place = convert<Element>(lane); }

INLINE void add_to(f64& total, f64 term) { atomicAdd(&total, term); }
INLINE void add_to(i64& total, i64 term) { atomicAdd(reinterpret_cast<u64*>(&total), u64(term)); }

#define ADD_TO(dtype, place, lane) add_to(place, dtype(lane))
#define WITH_BITS(Lane, bits) with_bits<Lane>(bits)
#define BITS_OF(real) bits_of(real)
#define SATURATED(number) saturated<Int>(number)
#define REAL_OF_WORD(word) Real(with_bits<f64>(word))
#define LANE_OF(Lane, dtype, place) lane_of<Lane>(place)
#define PUT(dtype, place, Lane, lane) put(place, lane)
