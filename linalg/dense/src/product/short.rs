//! Stacks of products whose right factor fits in registers, a row in each. They have the bits that lanes would give.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};

use super::tiles::NARROW;
use crate::simd::InRegisters;

/// In another layout a taller product would go to faer, and so could get other bits.
const MOST_ROWS: usize = 24;

/// Row-major matrices, one after another. A factor with only one is used for all.
pub(super) struct Short<'a, T> {
    /// The rows, depth and columns of a product.
    pub dims: [usize; 3],
    pub x: &'a [T],
    pub y: &'a [T],
    pub out: &'a mut [T],
}

impl<T: InRegisters> Short<'_, T> {
    #[inline]
    pub fn suits([rows, depth, cols]: [usize; 3]) -> bool {
        let lanes = NARROW / size_of::<T>();
        (2..=MOST_ROWS).contains(&rows)
            && (2..=8).contains(&depth)
            && (lanes / 2..=lanes).contains(&cols)
            && !matches!(Arch::new(), Arch::Scalar)
    }

    /// A register holds the two ends of a row, which overlap if it is short.
    #[inline(always)]
    fn multiply<S: Simd, const DEPTH: usize>(self, simd: S) {
        let Self { dims: [rows, _, cols], x, y, out } = self;
        let (half, zero) = (NARROW / size_of::<T>() / 2, T::Register::<S>::zeroed());
        assert!(cols >= half);
        let steps = [(x, rows * DEPTH), (y, DEPTH * cols)].map(|(stack, own)| if stack.len() == own { 0 } else { own });
        for (item, out) in out.chunks_exact_mut(rows * cols).enumerate() {
            let (x, y) = (&x[item * steps[0]..][..rows * DEPTH], &y[item * steps[1]..][..DEPTH * cols]);
            let mut factors = [zero; DEPTH];
            for (k, factor) in factors.iter_mut().enumerate() {
                let (row, words) = (&y[k * cols..][..cols], cast_slice_mut(std::slice::from_mut(factor)));
                words[..half].copy_from_slice(&row[..half]);
                words[half..2 * half].copy_from_slice(&row[cols - half..]);
            }
            for (i, entries) in x.as_chunks::<DEPTH>().0.iter().enumerate() {
                let mut sum = [zero];
                for k in 0..DEPTH {
                    sum = [T::fused(simd, entries[k].splat(simd), factors[k], sum[0])];
                }
                let (row, words) = (&mut out[i * cols..][..cols], cast_slice(&sum));
                row[..half].copy_from_slice(&words[..half]);
                row[cols - half..].copy_from_slice(&words[half..2 * half]);
            }
        }
    }
}

impl<T: InRegisters> WithSimd for Short<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.dims[1] {
            _ if const { S::IS_SCALAR } => unreachable!("it suits only vectors"),
            2 => self.multiply::<S, 2>(simd),
            3 => self.multiply::<S, 3>(simd),
            4 => self.multiply::<S, 4>(simd),
            5 => self.multiply::<S, 5>(simd),
            6 => self.multiply::<S, 6>(simd),
            7 => self.multiply::<S, 7>(simd),
            _ => self.multiply::<S, 8>(simd),
        }
    }
}
