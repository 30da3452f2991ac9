// The dtypes as they lie in memory, and conversions that round as the CPU's do. C has no overloading, so macros paste the
// names of dtypes into those of functions.

// No multiply and add is fused unless the source says so, which keeps the CPU's bits.
#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))
#define PASTE(a, b) PASTE_EXPANDED(a, b)
#define PASTE_EXPANDED(a, b) a##b

typedef uchar u8, Flag;
typedef ushort u16, f16, bf16;
typedef uint u32;
typedef ulong u64;
typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef float f32;
typedef struct { f32 re, im; } c64;
#if HAS_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
typedef struct { f64 re, im; } c128;
#endif
#if HAS_WIDE_ATOMICS
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

// As Rust's `as`, between any two real dtypes. It goes by way of one of five wide types, which holds `x` exactly.
#define CONVERT(To, From, x) PASTE(PASTE(To, _from_), PASTE(WIDE_, From))(PASTE(widen_, From)(x))

#define WIDE_Flag i32
#define WIDE_u8 i32
#define WIDE_u16 i32
#define WIDE_u32 i64
#define WIDE_u64 u64
#define WIDE_i8 i32
#define WIDE_i16 i32
#define WIDE_i32 i32
#define WIDE_i64 i64
#define WIDE_f16 f32
#define WIDE_bf16 f32
#define WIDE_f32 f32
#define WIDE_f64 f64

#if HAS_F64
#define WITH_F64(code) code
#else
#define WITH_F64(code)
#endif

#define SATURATING(To, From, smallest, largest) \
  INLINE To To##_from_##From(From x) { \
    return x >= (From)largest ? largest : x > (From)smallest ? (To)x : x == x ? smallest : 0; \
  }
#define INTEGER(T, smallest, largest) \
  INLINE WIDE_##T widen_##T(T x) { return x; } \
  INLINE T T##_from_i32(i32 x) { return (T)x; } \
  INLINE T T##_from_i64(i64 x) { return (T)x; } \
  INLINE T T##_from_u64(u64 x) { return (T)x; } \
  SATURATING(T, f32, smallest, largest) \
  WITH_F64(SATURATING(T, f64, smallest, largest))
INTEGER(u8, 0, UCHAR_MAX)
INTEGER(u16, 0, USHRT_MAX)
INTEGER(u32, 0, UINT_MAX)
INTEGER(u64, 0, ULONG_MAX)
INTEGER(i8, CHAR_MIN, CHAR_MAX)
INTEGER(i16, SHRT_MIN, SHRT_MAX)
INTEGER(i32, INT_MIN, INT_MAX)
INTEGER(i64, LONG_MIN, LONG_MAX)

INLINE i32 widen_Flag(Flag x) { return x != 0; }
INLINE f32 widen_f16(f16 x) { return vload_half(0, (const half*)&x); }
INLINE f32 widen_bf16(bf16 x) { return as_float((u32)x << 16); }
INLINE f32 widen_f32(f32 x) { return x; }

// These round to odd, so that rounding on to 16 bits equals rounding once.
INLINE f32 odd_from_f32(f32 x) { return x; }
INLINE f32 odd_from_magnitude(u64 x) {
  const u64 dropped = ((u64)1 << max(40 - (int)clz(x), 0)) - 1;
  return (f32)((x & ~dropped) | ((x & dropped) != 0 ? dropped + 1 : 0));
}
INLINE f32 odd_from_signed(i64 x) { return x < 0 ? -odd_from_magnitude(-(u64)x) : odd_from_magnitude(x); }
INLINE f32 odd_from_i32(i32 x) { return odd_from_signed(x); }

INLINE f32 f32_from_i32(i32 x) { return (f32)x; }
INLINE f32 f32_from_f32(f32 x) { return x; }

#if HAS_F64
INLINE f64 widen_f64(f64 x) { return x; }
INLINE f32 f32_from_f64(f64 x) { return (f32)x; }
INLINE f32 odd_from_f64(f64 x) {
  const f32 near = (f32)x;
  return (f64)near == x || x != x ? near : as_float((as_uint(near) - (fabs((f64)near) > fabs(x))) | 1);
}
// The CPU takes a long integer to `f64` first.
#define BY_WAY_OF_F64(From) \
  INLINE f32 f32_from_##From(From x) { return (f32)(f64)x; } \
  INLINE f32 odd_from_##From(From x) { return odd_from_f64((f64)x); }
BY_WAY_OF_F64(i64)
BY_WAY_OF_F64(u64)
#else
INLINE f32 f32_from_i64(i64 x) { return (f32)x; }
INLINE f32 f32_from_u64(u64 x) { return (f32)x; }
INLINE f32 odd_from_i64(i64 x) { return odd_from_signed(x); }
INLINE f32 odd_from_u64(u64 x) { return odd_from_magnitude(x); }
#endif

INLINE f16 f16_nearest(f32 x) {
  f16 bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}

INLINE bf16 bf16_nearest(f32 x) {
  const u32 bits = as_uint(x);
  return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#define FROM_WIDE(From) \
  INLINE Flag Flag_from_##From(From x) { return x != 0; } \
  INLINE f16 f16_from_##From(From x) { return f16_nearest(odd_from_##From(x)); } \
  INLINE bf16 bf16_from_##From(From x) { return bf16_nearest(odd_from_##From(x)); } \
  WITH_F64(INLINE f64 f64_from_##From(From x) { return (f64)x; })
FROM_WIDE(i32)
FROM_WIDE(i64)
FROM_WIDE(u64)
FROM_WIDE(f32)
WITH_F64(FROM_WIDE(f64))
