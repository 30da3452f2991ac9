//! Loads a body's matrices and stores its results.

use super::Mat;
use super::loops::apart_unless_fixed;
use opsmith_kernels::__private::{Io, Load, Store, Term, parts};
use opsmith_kernels::lane::{Dim, Mask, Ring, Shorter, select};
use opsmith_macros::lanewise;
use std::hint::cold_path;

#[lanewise]
impl<T: Ring, R: Dim, C: Dim> Mat<T, R, C> {
    /// The matrix whose entries by columns are this one's by rows.
    fn read_by_columns(self) -> Self {
        let (rows, cols) = self.dims();
        apart_unless_fixed::<T::Real, _, _>(Shorter(rows, cols), move || {
            Self::from_fn(rows, cols, |i, j| self.entries()[j * rows.get() + i])
        })
    }

    /// The reverse of `read_by_columns`.
    fn written_by_columns(self) -> Self {
        let (rows, cols) = self.dims();
        apart_unless_fixed::<T::Real, _, _>(Shorter(rows, cols), move || {
            let transposed = self.t();
            Self::from_flat_fn(rows, cols, |at| transposed.entries()[at])
        })
    }
}

#[lanewise]
impl<T: Ring, R: Dim, C: Dim> Load<R, C> for Mat<T, R, C> {
    fn load(io: &impl Io<Real = T::Real>, slot: usize, rows: R, cols: C) -> Self {
        let mut matrix = Self::from_slot(io, slot, rows, cols);
        if const { !matches!(C::FIXED, Some(1)) } && io.is_by_columns(slot) {
            // So that the usual order is the one that needs no moves where the two meet.
            cold_path();
            matrix = matrix.read_by_columns();
        }
        if const { T::COMPLEX } && io.is_conjugated(slot) {
            for entry in matrix.entries_mut() {
                *entry = entry.conj();
            }
        }
        matrix
    }
}

#[lanewise]
impl<T: Ring, R: Dim, C: Dim> Store for Mat<T, R, C> {
    fn store(mut self, io: &mut impl Io<Real = T::Real>, slot: usize) {
        if const { !matches!(C::FIXED, Some(1)) } && io.is_by_columns(slot) {
            cold_path();
            self = self.written_by_columns();
        }
        if const { !Self::IS_FIXED } {
            io.store(slot, parts(self.entries()));
        } else if !io.try_store(slot, parts(self.entries())) {
            cold_path();
            // A copy, so that only its address escapes and the result can stay in registers.
            io.store(slot, parts(self.clone().entries()));
        }
    }
}

#[lanewise]
impl<T: Ring, R: Dim, C: Dim> Term for Mat<T, R, C> {
    fn add_to_total(mut self, ok: Option<Mask<T>>, io: &mut impl Io<Real = T::Real>, slot: usize) {
        if let Some(ok) = ok {
            self = self.map(|entry| select::<T>(ok, entry, T::zero()));
        }
        io.add_term(slot, parts(self.entries()), T::IS_FLOAT);
    }
}
