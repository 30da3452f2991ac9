//! Where eigenvalues lie with respect to the negative axis, along which the square root and the logarithm jump.

use std::f64::consts::TAU;

use faer::{MatRef, Par};

use super::Schur;
use super::inverse_iteration::Shifted;
use super::scalar::{ZERO, root, size};
use crate::fault::Fault;
use crate::number::{Number, c128};
use crate::pool::Stack;
use crate::schur::SchurScratch;

/// The points that stand for the way from the axis to an eigenvalue. No pattern of other eigenvalues covers them all.
const WAYPOINTS: [f64; 3] = [0.0, 0.382, 0.786];

impl<'a> Schur<'a> {
    /// All the steps, for a function of the matrix. Eigenvalues within rounding of the negative axis are put on its
    /// upper side, or equal ones could land on different branches.
    pub fn principal<T: Number>(
        scratch: &'a mut SchurScratch,
        stack: &mut Stack,
        par: Par,
        a: MatRef<T>,
        with_scaling: bool,
    ) -> Result<Self, Fault> {
        let mut schur = Self::new(scratch, a.nrows())?;
        schur.load(a)?;
        schur.balance(with_scaling);
        schur.reduce(stack, par, true)?;
        schur.lifted.fill(false);
        for k in 0..a.nrows() {
            let (value, noise) = (schur.t[(k, k)], schur.noise(k, f64::EPSILON));
            if value.im.abs() <= noise.min(-value.re * f64::EPSILON.sqrt()) {
                schur.t[(k, k)].im = 0.0;
            }
        }
        Ok(schur)
    }

    /// Gives the upper branch to the eigenvalues under the axis that a rounding to `epsilon` can move onto it, however
    /// far that is, and says whether there are any. They cannot be moved, since each alone would change the matrix.
    pub fn lift_to_the_cut(&mut self, epsilon: f64) -> bool {
        for block in self.balance.blocks.iter().filter(|block| block.len() > 1) {
            let norm = self.error_scales[block.start] / block.len() as f64;
            let noise = epsilon * norm + self.noise(block.start, f64::EPSILON);
            for k in block.clone() {
                let c128 { re, im } = self.t[(k, k)];
                self.lifted[k] = (re..0.0).contains(&im)
                    && WAYPOINTS.iter().all(|part| {
                        let matrix =
                            Shifted { t: &self.t, block: block.clone(), value: c128::new(re, im * part), norm };
                        matrix.is_singular_within(noise, self.column)
                    });
            }
        }
        self.lifted.contains(&true)
    }

    /// Whether rounding errors of `epsilon` in the iteration may hide a zero eigenvalue.
    pub fn is_nearly_singular(&mut self, epsilon: f64) -> bool {
        self.balance.blocks.iter().filter(|block| block.len() > 1).any(|block| {
            let error_scale = self.error_scales[block.start];
            let matrix = Shifted { t: &self.t, norm: error_scale / block.len() as f64, block, value: ZERO };
            matrix.is_singular_within(epsilon * error_scale, self.column)
        })
    }

    /// Whether an eigenvalue lies in a narrow wedge around the negative axis.
    pub fn is_beside_the_cut(&self) -> bool {
        (0..self.t.order()).map(|k| self.t[(k, k)]).any(|value| 4.0 * value.im.abs() < -value.re)
    }

    /// Whether eigenvalue `k` counts as lying on the negative axis.
    pub fn is_negative(&self, k: usize) -> bool {
        self.lifted[k] || (self.t[(k, k)].im == 0.0 && self.t[(k, k)].re < 0.0)
    }

    pub fn has_negative(&self) -> bool {
        (0..self.t.order()).any(|k| self.is_negative(k))
    }

    /// Whether eigenvalue `k` is lost in the rounding errors of the iteration.
    pub fn may_be_zero(&self, k: usize) -> bool {
        size(self.t[(k, k)]) <= self.noise(k, f64::EPSILON)
    }

    pub fn has_several_zeros(&self) -> bool {
        (0..self.t.order()).filter(|&k| self.may_be_zero(k)).count() >= 2
    }

    /// The argument of eigenvalue `k`, on its branch.
    pub fn angle(&self, k: usize) -> f64 {
        self.t[(k, k)].arg() + if self.lifted[k] { TAU } else { 0.0 }
    }

    /// Replaces each eigenvalue with its square root, on its branch.
    pub fn root_the_diagonal(&mut self) {
        for (k, lifted) in self.lifted.iter_mut().enumerate() {
            let principal = root(self.t[(k, k)]);
            self.t[(k, k)] = if std::mem::take(lifted) { -principal } else { principal };
        }
    }
}
