// The numbers that a kernel computes with. Each operation rounds as the same one on lanes does.

template <bool FIRST, class A, class B> struct Either { using Type = A; };
template <class A, class B> struct Either<false, A, B> { using Type = B; };

// A complex number, aligned so that one instruction moves it.
template <class R> struct alignas(2 * sizeof(R)) Pair {
  R re, im;

  Pair() = default;
  INLINE Pair(R re, R im) : re(re), im(im) {}
  // As an aggregate, NVRTC 13.0 may leave out the zero of `Pair{re}`.
  INLINE explicit Pair(R re) : re(re), im(0) {}
};

// Halves compute in `f32`. Integers are unsigned, so that they wrap around.
template <class T> struct Widened { using Real = typename Either<sizeof(T) == 8, u64, u32>::Type; };
template <> struct Widened<f16> { using Real = f32; };
template <> struct Widened<bf16> { using Real = f32; };
template <> struct Widened<f32> { using Real = f32; };
template <> struct Widened<f64> { using Real = f64; };
template <class R> struct Widened<Complex<R>> { using Real = R; };

constexpr bool COMPLEX = IS_COMPLEX<Stored<0>>;
using Real = Widened<Stored<0>>::Real;
using Scalar = Either<COMPLEX, Pair<Real>, Real>::Type;

template <class R> INLINE R re(R x) { return x; }
template <class R> INLINE R re(Pair<R> z) { return z.re; }
template <class R> INLINE R im(R) { return 0; }
template <class R> INLINE R im(Pair<R> z) { return z.im; }
template <class R> INLINE R conj(R x) { return x; }
template <class R> INLINE Pair<R> conj(Pair<R> z) { return {z.re, -z.im}; }

template <class R, class Change> INLINE R map_parts(R x, Change change) { return change(x); }
template <class R, class Change> INLINE Pair<R> map_parts(Pair<R> z, Change change) {
  return {change(z.re), change(z.im)};
}
template <class T> INLINE T scaled(T x, Real factor) { return map_parts(x, [&](Real part) { return part * factor; }); }

template <class R> INLINE Pair<R> operator-(Pair<R> z) { return {-z.re, -z.im}; }
template <class R> INLINE Pair<R> operator+(Pair<R> a, Pair<R> b) { return {a.re + b.re, a.im + b.im}; }
template <class R> INLINE Pair<R> operator-(Pair<R> a, Pair<R> b) { return {a.re - b.re, a.im - b.im}; }
template <class R> INLINE Pair<R> operator*(Pair<R> a, Pair<R> b) {
  return {fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re)};
}

template <class R> INLINE R mul_add(R a, R b, R c) {
  if constexpr (IS_FLOAT<R>) return fma(a, b, c);
  else return a * b + c;
}
template <class R> INLINE Pair<R> mul_add(Pair<R> a, Pair<R> b, Pair<R> c) {
  return {fma(a.re, b.re, fma(-a.im, b.im, c.re)), fma(a.re, b.im, fma(a.im, b.re, c.im))};
}

template <class Element> INLINE auto widened(Element x, bool is_conjugated) {
  if constexpr (IS_COMPLEX<Element>) return Pair<decltype(x.re)>{x.re, is_conjugated ? -x.im : x.im};
  else return convert<Real>(x);
}

template <class Element, class T> INLINE void put(Element& place, T x) {
  if constexpr (IS_COMPLEX<Element>) place = {re(x), im(x)};
  else place = convert<Element>(re(x));
}

// Whether the entries of a column lie closer together than those of a row.
INLINE bool lies_by_columns(const Operand& operand) { return abs(operand.row_stride) < abs(operand.col_stride); }
