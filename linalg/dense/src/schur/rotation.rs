//! Complex plane rotations.

use std::ops::Range;

use super::square::Square;
use crate::number::c128;

/// The unitary matrix `G` of determinant 1 with this first column.
#[derive(Clone, Copy)]
pub(super) struct Rotation([c128; 2]);

impl Rotation {
    /// `Gᴴ` takes `vector` to `(length, 0)`.
    pub fn along(vector: [c128; 2], length: f64) -> Self {
        Self(if length == 0.0 { [1.0.into(), 0.0.into()] } else { vector.map(|x| x / length) })
    }

    /// Multiplies rows `k` and `k + 1` of some columns by `Gᴴ`.
    #[inline]
    pub fn apply_left(self, a: &mut Square<c128>, k: usize, cols: Range<usize>) {
        let [c, s] = self.0;
        for j in cols {
            let [x, y] = a.run(k, j);
            (*x, *y) = (c.conj() * *x + s.conj() * *y, c * *y - s * *x);
        }
    }

    /// Multiplies columns `k` and `k + 1` of some rows by `G`.
    #[inline]
    pub fn apply_right(self, a: &mut Square<c128>, k: usize, rows: Range<usize>) {
        let ([c, s], [left, right]) = (self.0, a.strip(k, rows));
        for (x, y) in left.iter_mut().zip(right) {
            (*x, *y) = (c * *x + s * *y, c.conj() * *y - s.conj() * *x);
        }
    }
}
