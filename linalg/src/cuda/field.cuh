// Sizes, divisions and exact scaling of real and complex scalars.

constexpr int FRACTION_BITS = SAME<Real, f32> ? 23 : 52;
constexpr int EXPONENT_BIAS = SAME<Real, f32> ? 127 : 1023;
constexpr Real EPSILON = SAME<Real, f32> ? 0x1p-23 : 0x1p-52;
constexpr Real MIN_POSITIVE = SAME<Real, f32> ? 0x1p-126 : 0x1p-1022;
// A number that is this fraction of another has lost two fifths of its digits to it.
constexpr Real DWINDLED = SAME<Real, f32> ? 0x1p-9 : 0x1p-21;

// For an exponent in the normal range. The next one up gives infinity.
INLINE Real power_of_two(int exponent) { return with_bits<Real>(u64(exponent + EXPONENT_BIAS) << FRACTION_BITS); }
INLINE Real infinity() { return power_of_two(EXPONENT_BIAS + 1); }

// That of the power of two at or below `|x|`, kept such that both it and its reciprocal are normal.
INLINE int exponent_of(Real x) {
  return int(bits_of(fmin(fmax(fabs(x), MIN_POSITIVE), 1 / MIN_POSITIVE)) >> FRACTION_BITS) - EXPONENT_BIAS;
}

// Three normal factors span any two finite numbers. The smallest goes first, so only the last can round.
INLINE Scalar times_power_of_two(Scalar x, i64 exponent) {
  const auto normal = [](i64 exponent) { return int(min(max(exponent, i64(1 - EXPONENT_BIAS)), i64(EXPONENT_BIAS))); };
  const int last = normal(exponent), second = normal(exponent - last), first = normal(exponent - last - second);
  return scaled(scaled(scaled(x, power_of_two(first)), power_of_two(second)), power_of_two(last));
}

INLINE Real abs1(Scalar x) { return COMPLEX ? fabs(re(x)) + fabs(im(x)) : fabs(re(x)); }
INLINE Real abs_squared(Scalar x) { return COMPLEX ? fma(re(x), re(x), im(x) * im(x)) : re(x) * re(x); }
// It passes over a NaN beside a number.
INLINE Real larger_part(Scalar x) { return COMPLEX ? fmax(fabs(re(x)), fabs(im(x))) : fabs(re(x)); }
INLINE bool is_finite(Scalar x) { return fabs(re(x)) < infinity() && fabs(im(x)) < infinity(); }

INLINE Real modulus(Scalar x) {
  const int exponent = exponent_of(abs1(x));
  return COMPLEX ? sqrt(abs_squared(scaled(x, power_of_two(-exponent)))) * power_of_two(exponent) : abs1(x);
}

INLINE Scalar over(Scalar x, Real divisor) { return map_parts(x, [&](Real part) { return part / divisor; }); }

// A number made ready for dividing by. A real one divides truly, and a complex one is brought near 1 to be squared.
struct Divisor {
  Scalar value;
  Real down = 1;

  INLINE explicit Divisor(Scalar x) : value(x) {
    if (!COMPLEX) return;
    down = power_of_two(-exponent_of(abs1(x)));
    value = over(conj(scaled(x, down)), abs_squared(scaled(x, down)));
  }

  INLINE Scalar divide(Scalar x) const { return COMPLEX ? scaled(x * value, down) : over(x, re(value)); }
};
