//! Plane rotations, for matrices whose largest entry is near 1.

use super::prelude::*;

/// It takes `(x, y)` to `(c x + s y, c y - s x)`.
#[derive(Clone, Copy)]
pub(super) struct Rotation<R> {
    pub c: R,
    pub s: R,
}

/// Entries below this are noise in a matrix whose largest is near 1, but their squares are still normal.
#[lanewise]
pub(super) fn noise_floor<R: Float>() -> R {
    R::from(R::EPSILON * R::EPSILON)
}

/// An entry that is lost in rounding the largest. Matrices in which one could matter are graded, and never get here.
#[lanewise]
pub(super) fn negligible<R: Float>() -> R {
    R::from(R::EPSILON / 4.0)
}

/// Zeroes those of the first `count` off-diagonal entries that are within `roundings` of their neighbours on the diagonal.
#[lanewise]
pub(super) fn deflate<R: Float, N: Dim>(d: &Vector<R, N>, beside: &mut Vector<R, N>, count: usize, roundings: f64) {
    for i in 0..count {
        let bar = (d[i].abs() + d[i + 1].abs()).mul_add((R::EPSILON * roundings).into(), negligible());
        beside[i] = select::<R>(beside[i].abs().gt(bar), beside[i], R::zero());
    }
}

#[lanewise]
impl<R: Float> Rotation<R> {
    /// The rotation that takes `(x, y)` to `(r, 0)`, and `r`.
    pub fn zeroing(x: R, y: R) -> (Self, R) {
        let square = x.mul_add(x, y * y);
        let (r, usable) = (square.sqrt(), square.gt((R::MIN_POSITIVE / R::EPSILON).into()));
        (Self { c: x / r, s: y / r }.only_in(usable), select::<R>(usable, r, x))
    }

    /// The smaller rotation that diagonalises `[[a, off], [off, b]]`, given `(a - b) / 2`. It adds `tangent * off` to
    /// `a`, and takes that from `b`.
    pub fn diagonalising(half_gap: R, off: R) -> (Self, R) {
        let across = half_gap + half_gap.mul_add(half_gap, off * off).sqrt().copysign(half_gap);
        let hypotenuse = across.mul_add(across, off * off).sqrt().copysign(half_gap);
        (Self { c: across / hypotenuse, s: off / hypotenuse }, off / across)
    }

    /// The identity outside `mask`.
    pub fn only_in(self, mask: R::Mask) -> Self {
        Self { c: select::<R>(mask, self.c, R::one()), s: select::<R>(mask, self.s, R::zero()) }
    }

    pub fn apply(self, x: R, y: R) -> (R, R) {
        (self.c.mul_add(x, self.s * y), self.c.mul_add(y, -(self.s * x)))
    }

    /// Square roots near a power of two round down more often than up, so a cluster's rotations would all stretch.
    pub fn normalised(self) -> Self {
        let shortfall = self.s.mul_add(self.s, self.c.mul_add(self.c, -R::one())) * -0.5;
        Self { c: self.c.mul_add(shortfall, self.c), s: self.s.mul_add(shortfall, self.s) }
    }

    /// Rotates rows `i` and `i + 1`. The identity changes nothing but perhaps the sign of a zero.
    pub fn apply_to_rows<T: Field<Real = R>, M: Dim, N: Dim>(self, matrix: &mut Option<Mat<T, M, N>>, i: usize) {
        if let Some(matrix) = matrix {
            let (upper, lower) = matrix.two_rows_mut(i, i + 1);
            for j in 0..upper.len() {
                let (re, im) = (self.apply(upper[j].re(), lower[j].re()), self.apply(upper[j].im(), lower[j].im()));
                (upper[j], lower[j]) = (T::from_parts(re.0, im.0), T::from_parts(re.1, im.1));
            }
        }
    }
}
