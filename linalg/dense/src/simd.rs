//! Vector instructions, for the loops that faer does not offer.

use bytemuck::Pod;
use faer::complex::Complex;
use pulp::Simd;

pub(crate) trait MultiplyAdd: Pod + Send + Sync {
    /// `self b + c`. Real floats round once, and integers wrap around.
    fn multiply_add(self, b: Self, c: Self) -> Self;
}

macro_rules! multiply_add {
    ($($($element:ty),* => |$a:ident, $b:ident, $c:ident| $formula:expr;)*) => {$($(
        impl MultiplyAdd for $element {
            #[inline(always)]
            fn multiply_add(self, b: Self, c: Self) -> Self {
                let ($a, $b, $c) = (self, b, c);
                $formula
            }
        }
    )*)*};
}

multiply_add! {
    f32, f64 => |a, b, c| a.mul_add(b, c);
    Complex<f32>, Complex<f64> => |a, b, c| a * b + c;
    i32, i64 => |a, b, c| a.wrapping_mul(b).wrapping_add(c);
}

/// A float that pulp has registers of.
pub(crate) trait InRegisters: MultiplyAdd {
    type Register<S: Simd>: Pod;

    fn splat<S: Simd>(self, simd: S) -> Self::Register<S>;

    /// `a b + c`, fused.
    fn fused<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>, c: Self::Register<S>) -> Self::Register<S>;

    /// `conj(a) b + c`, fused.
    fn fused_conj<S: Simd>(
        simd: S,
        a: Self::Register<S>,
        b: Self::Register<S>,
        c: Self::Register<S>,
    ) -> Self::Register<S>;

    fn total<S: Simd>(simd: S, register: Self::Register<S>) -> Self;

    #[inline(always)]
    fn lanes<S: Simd>() -> usize {
        size_of::<Self::Register<S>>() / size_of::<Self>()
    }
}

macro_rules! in_registers {
    ($($number:ty: $register:ident $splat:ident $fused:ident $fused_conj:ident $total:ident;)*) => {$(
        impl InRegisters for $number {
            type Register<S: Simd> = S::$register;

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$register {
                simd.$splat(self)
            }

            #[inline(always)]
            fn fused<S: Simd>(simd: S, a: S::$register, b: S::$register, c: S::$register) -> S::$register {
                simd.$fused(a, b, c)
            }

            #[inline(always)]
            fn fused_conj<S: Simd>(simd: S, a: S::$register, b: S::$register, c: S::$register) -> S::$register {
                simd.$fused_conj(a, b, c)
            }

            #[inline(always)]
            fn total<S: Simd>(simd: S, register: S::$register) -> Self {
                simd.$total(register)
            }
        }
    )*};
}

// pulp names a complex type after one of its parts.
in_registers! {
    f32: f32s splat_f32s mul_add_f32s mul_add_f32s reduce_sum_f32s;
    f64: f64s splat_f64s mul_add_f64s mul_add_f64s reduce_sum_f64s;
    Complex<f32>: c32s splat_c32s mul_add_c32s conj_mul_add_c32s reduce_sum_c32s;
    Complex<f64>: c64s splat_c64s mul_add_c64s conj_mul_add_c64s reduce_sum_c64s;
}

/// Compiles `work`, which must be `#[inline(always)]`, for the processor's vectors.
///
/// Given to pulp directly, a closure that could be called twice goes through a shim that stays out of line.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if crate::avx512::is_available() {
        return crate::avx512::vectorized(work);
    }
    pulp::Arch::new().dispatch(work)
}

/// faer's products leave the upper halves of the vector registers in use, which makes the plain code after them up to
/// four times slower.
pub(crate) fn clear_upper_halves() {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        simd.avx._mm256_zeroupper();
    }
}

/// Rounds a length up to whole cache lines, and so to whole registers.
pub(crate) fn padded<T>(len: usize) -> usize {
    len.checked_next_multiple_of(64 / size_of::<T>()).unwrap_or(usize::MAX)
}

/// The registers of a padded column of scratch, from the one that holds element `first`.
#[inline(always)]
pub(crate) fn registers<T: InRegisters, S: Simd>(column: &[T], first: usize) -> &[T::Register<S>] {
    &bytemuck::cast_slice(column)[first / T::lanes::<S>()..]
}

#[inline(always)]
pub(crate) fn registers_mut<T: InRegisters, S: Simd>(column: &mut [T], first: usize) -> &mut [T::Register<S>] {
    &mut bytemuck::cast_slice_mut(column)[first / T::lanes::<S>()..]
}

/// `xᴴ y`.
#[inline(always)]
pub(crate) fn dot<T: InRegisters, S: Simd>(simd: S, x: &[T::Register<S>], y: &[T::Register<S>]) -> T {
    let mut sum = T::zeroed().splat(simd);
    for (&x, &y) in x.iter().zip(y) {
        sum = T::fused_conj(simd, x, y, sum);
    }
    T::total(simd, sum)
}

/// Adds `factor x` to `y`.
#[inline(always)]
pub(crate) fn add_multiple<T: InRegisters, S: Simd>(
    simd: S,
    y: &mut [T::Register<S>],
    factor: T,
    x: &[T::Register<S>],
) {
    let factor = factor.splat(simd);
    for (y, &x) in y.iter_mut().zip(x) {
        *y = T::fused(simd, factor, x, *y);
    }
}
