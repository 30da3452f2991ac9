//! The polar decomposition and the nearest rotation. Unlike the SVD that they come from, they have derivatives where
//! singular values are equal.

use super::SvdFactors;
use super::prelude::*;

/// `matrix = u * p`.
#[derive(Debug)]
#[non_exhaustive]
pub struct PolarFactors<T: Field, M: Dim, N: Dim> {
    /// The nearest matrix with orthonormal columns, or rows if it is wide.
    pub u: Mat<T, M, N>,
    /// It is Hermitian and positive semidefinite.
    pub p: Mat<T, N, N>,
}

impl<T: Field, M: Dim, N: Dim> Lanewise for PolarFactors<T, M, N> {
    type Real = T::Real;
}

#[lanewise]
impl<T: Field, M: Dim, N: Dim> Mat<T, M, N> {
    /// Decomposes a matrix of any shape and rank. It fails with `NotFinite`, or in theory `NotConverged`.
    pub fn polar(self) -> Checked<PolarFactors<T, M, N>> {
        let u = self.clone().svd()?.rotation(self.for_rule());
        let half = u.adjoint() * (self * 0.5);
        PolarFactors { u, p: half.adjoint() + half }
    }
}

#[lanewise]
impl<T: Float, N: Dim> Mat<T, N, N> {
    /// The nearest orthogonal matrix with the determinant +1. It fails as [`polar`](Self::polar) does.
    pub fn nearest_rotation(self) -> Checked<Self> {
        let input = self.for_rule();
        let mut factors = self.svd()?;
        // Turning the direction of the least value costs the least (Umeyama, 1991).
        if let Some(last) = factors.values.rows().checked_sub(1) {
            let sign = T::one().copysign(held(&factors.u * factors.v.t()).determinant());
            factors.values[last] *= sign;
            for i in 0..=last {
                factors.u[(i, last)] *= sign;
            }
        }
        factors.rotation(input)
    }
}

#[lanewise]
impl<T: Field, M: Dim, N: Dim> SvdFactors<T, M, N> {
    fn rotation(self, input: Option<Symbols>) -> Mat<T, M, N> {
        let mut rotation = &self.u * self.v.adjoint();
        if const { has_rules::<T::Real>() }
            && let Some(input) = input
        {
            rotation = held(rotation);
            let operands = [input, self.u.symbols(), self.values.map(T::from_real).symbols(), self.v.symbols()];
            follow(Routine::Rotation, &operands, &mut [&mut rotation]);
        }
        rotation
    }
}
