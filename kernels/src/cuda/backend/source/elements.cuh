// The dtypes as they lie in memory, and conversions that round as the CPU's do. NVRTC has no headers for these.

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

struct Flag { u8 byte; };
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
template <class R> struct Complex { R re, im; };
using c64 = Complex<f32>;
using c128 = Complex<f64>;

#define INLINE __forceinline__

constexpr int WARP = 32;
constexpr u32 WHOLE_WARP = ~0u;

template <class A, class B> constexpr bool SAME = false;
template <class A> constexpr bool SAME<A, A> = true;
template <class T> constexpr bool IS_COMPLEX = SAME<T, c64> || SAME<T, c128>;
template <class T> constexpr bool IS_FLOAT = SAME<T, f32> || SAME<T, f64>;
template <class T> constexpr bool IS_HALF = SAME<T, f16> || SAME<T, bf16>;

template <int BYTES> struct Integers;
template <> struct Integers<1> { using Signed = i8; using Unsigned = u8; };
template <> struct Integers<2> { using Signed = i16; using Unsigned = u16; };
template <> struct Integers<4> { using Signed = i32; using Unsigned = u32; };
template <> struct Integers<8> { using Signed = i64; using Unsigned = u64; };
template <class T> using Signed = typename Integers<sizeof(T)>::Signed;
template <class T> using Unsigned = typename Integers<sizeof(T)>::Unsigned;

template <class T> constexpr T LARGEST = T(Unsigned<T>(~0ull) >> (T(-1) < T(0)));
template <class T> constexpr T SMALLEST = T(~LARGEST<T>);

template <class T> INLINE T with_bits(u64 bits) {
  if constexpr (SAME<T, f32>) return __uint_as_float(u32(bits));
  else if constexpr (SAME<T, f64>) return __longlong_as_double(i64(bits));
  else return T(bits);
}

template <class T> INLINE Signed<T> bits_of(T x) {
  if constexpr (SAME<T, f32>) return __float_as_int(x);
  else if constexpr (SAME<T, f64>) return __double_as_longlong(x);
  else if constexpr (IS_HALF<T>) return x.bits;
  else if constexpr (SAME<T, Flag>) return x.byte != 0;
  else return x;
}

// Rounds to odd, so that rounding on to 16 bits equals rounding once.
template <class From> INLINE f32 before_halving(From x) {
  if constexpr (SAME<From, f32>) {
    return x;
  } else {
    const f32 toward_zero = __double2float_rz(f64(x));
    return with_bits<f32>(bits_of(toward_zero) | (f64(toward_zero) != f64(x)));
  }
}

template <class To, class From> INLINE To saturated(From x) {
  if constexpr (!IS_FLOAT<From> && sizeof(From) <= sizeof(To)) return To(x);
  else return x >= From(LARGEST<To>) ? LARGEST<To> : x > From(SMALLEST<To>) ? To(x) : x == x ? SMALLEST<To> : To(0);
}

// As Rust's `as`. A complex number gives a real type its real part.
template <class To, class From> INLINE To convert(From x) {
  if constexpr (SAME<To, From>) {
    return x;
  } else if constexpr (IS_COMPLEX<To>) {
    using Part = decltype(To::re);
    if constexpr (IS_COMPLEX<From>) return {Part(x.re), Part(x.im)};
    else return {convert<Part>(x), Part(0)};
  } else if constexpr (IS_COMPLEX<From>) {
    if constexpr (SAME<To, Flag>) return {x.re != 0 || x.im != 0};
    else return convert<To>(x.re);
  } else if constexpr (SAME<From, f16>) {
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return convert<To>(wide);
  } else if constexpr (SAME<From, bf16>) {
    return convert<To>(with_bits<f32>(u32(x.bits) << 16));
  } else if constexpr (SAME<From, Flag>) {
    return convert<To>(i32(x.byte != 0));
  } else if constexpr (SAME<To, Flag>) {
    return {x != 0};
  } else if constexpr (SAME<To, f16>) {
    f16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(before_halving(x)));
    return narrow;
  } else if constexpr (SAME<To, bf16>) {
    // The instruction for this exists only from sm_80 on.
    const u32 bits = bits_of(before_halving(x));
    return {u16(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
  } else if constexpr (IS_FLOAT<From> && !IS_FLOAT<To>) {
    return saturated<To>(x);
  } else if constexpr (IS_FLOAT<To> && sizeof(From) == 8) {
    return To(f64(x));
  } else {
    return To(x);
  }
}

// The value of any plain struct in another lane of the warp. `exchange` moves one word.
template <class T, class Exchange> INLINE T shuffled(T value, Exchange exchange) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (u32& word : words) word = exchange(word);
  memcpy(&value, words, sizeof(T));
  return value;
}
