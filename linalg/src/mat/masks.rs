//! Matrices of truth values.

use super::Mat;
use opsmith_kernels::__private::{Io, Load, Store};
use opsmith_kernels::lane::{Boolean, Dim, Int, Ring, Signed};
use opsmith_macros::lanewise;

#[lanewise]
impl<M: Boolean, R: Dim, C: Dim> Mat<M, R, C> {
    /// Whether some entry is true.
    pub fn any(&self) -> M {
        let mut any = M::from(false);
        for &entry in self.entries() {
            any = any | entry;
        }
        any
    }

    /// Whether every entry is true.
    pub fn all(&self) -> M {
        !self.map(|entry| !entry).any()
    }

    #[doc(hidden)]
    pub fn load_masks(io: &impl Io<Real = M::Real>, slot: usize, rows: R, cols: C) -> Self {
        Mat::<Int<M>, R, C>::load(io, slot, rows, cols).map(|int| int.ne(Ring::zero()))
    }

    #[doc(hidden)]
    pub fn store_masks(self, io: &mut impl Io<Real = M::Real>, slot: usize) {
        self.map(|mask| mask.to_int()).store(io, slot);
    }
}
