//! Loops over a long dimension, which a device runs as loops and never unrolls.

use super::storage::tape;
use super::{Mat, Vector};
use opsmith_kernels::__private::{Io, Load, Store, Tape};
use opsmith_kernels::lane::{Const, Dim, Lanewise, Ring, State};
use opsmith_macros::lanewise;

/// `N` rows of `C` entries, where `N` may be very large. A body cannot index them, but can [`Sweep`] over them.
///
/// An input stays in the caller's memory, and is read a row at a time.
pub struct Rows<T: Ring, N: Dim, C: Dim> {
    dims: (N, C),
    source: Source<T, N, C>,
}

#[expect(clippy::large_enum_variant, reason = "a box would allocate for every group")]
enum Source<T: Ring, N: Dim, C: Dim> {
    Input(Tape),
    Computed(Mat<T, N, C>),
}

/// `&Rows`, or a pair of sweeps of equal length, whose rows come as pairs. It is sealed.
#[lanewise]
pub trait Sweep: Copy + sealed::Sealed {
    /// What each step gets.
    type Row;
    /// The long dimension.
    type Len: Dim;

    /// The number of rows.
    fn dim(self) -> Self::Len;

    #[doc(hidden)]
    fn row(self, index: usize) -> Self::Row;

    /// Passes a state through `step` with each row, first to last.
    fn fold<S: State>(self, start: S, step: impl Fn(S, Self::Row) -> S + Sync) -> S {
        let mut state = start;
        for index in 0..self.dim().get() {
            state = step(state, self.row(index));
        }
        state
    }

    /// Makes a row of `width` entries from each row, first to last, carrying `state` along.
    fn scan<S: State, T: Ring, C: Dim>(
        self,
        state: &mut S,
        width: C,
        step: impl Fn(&mut S, Self::Row) -> Vector<T, C> + Sync,
    ) -> Rows<T, Self::Len, C> {
        let dims = (self.dim(), width);
        Rows {
            dims,
            source: Source::Computed(stacked(dims, 0..self.dim().get(), |index| step(state, self.row(index)))),
        }
    }

    /// The same from last to first. The new rows keep the places of the old.
    fn scan_back<S: State, T: Ring, C: Dim>(
        self,
        state: &mut S,
        width: C,
        step: impl Fn(&mut S, Self::Row) -> Vector<T, C> + Sync,
    ) -> Rows<T, Self::Len, C> {
        let dims = (self.dim(), width);
        Rows {
            dims,
            source: Source::Computed(stacked(dims, (0..self.dim().get()).rev(), |index| step(state, self.row(index)))),
        }
    }
}

mod sealed {
    pub trait Sealed {}
    impl<T: super::Ring, N: super::Dim, C: super::Dim> Sealed for &super::Rows<T, N, C> {}
    impl<A: Sealed, B: Sealed> Sealed for (A, B) {}
}

/// Makes the rows of a matrix in the given order.
#[lanewise]
fn stacked<T: Ring, N: Dim, C: Dim>(
    (len, width): (N, C),
    order: impl Iterator<Item = usize>,
    mut row: impl FnMut(usize) -> Vector<T, C>,
) -> Mat<T, N, C> {
    let mut rows = Mat::zeros(len, width);
    for index in order {
        let new = row(index);
        for j in 0..width.get() {
            rows[(index, j)] = new[j];
        }
    }
    rows
}

#[lanewise]
impl<T: Ring, N: Dim, C: Dim> Sweep for &Rows<T, N, C> {
    type Row = Vector<T, C>;
    type Len = N;

    fn dim(self) -> N {
        self.dims.0
    }

    fn row(self, index: usize) -> Vector<T, C> {
        match &self.source {
            Source::Input(tape) => Vector::from_tape(tape, index, self.dims.1)
                .map(|entry: T| if tape.is_conjugated() { entry.conj() } else { entry }),
            Source::Computed(rows) => Mat::from_fn(self.dims.1, Const, |j, _| rows[(index, j)]),
        }
    }
}

#[lanewise]
impl<A: Sweep, B: Sweep> Sweep for (A, B) {
    type Row = (A::Row, B::Row);
    type Len = A::Len;

    fn dim(self) -> A::Len {
        assert!(self.0.dim().get() == self.1.dim().get(), "the numbers of rows differ");
        self.0.dim()
    }

    fn row(self, index: usize) -> Self::Row {
        (self.0.row(index), self.1.row(index))
    }
}

impl<T: Ring, N: Dim, C: Dim> Lanewise for Rows<T, N, C> {
    type Real = T::Real;
}

#[lanewise]
impl<T: Ring, N: Dim, C: Dim> Load<N, C> for Rows<T, N, C> {
    fn load(io: &impl Io<Real = T::Real>, slot: usize, len: N, width: C) -> Self {
        Self { dims: (len, width), source: Source::Input(tape(io, slot)) }
    }
}

#[lanewise]
impl<T: Ring, N: Dim, C: Dim> Store for Rows<T, N, C> {
    fn store(self, io: &mut impl Io<Real = T::Real>, slot: usize) {
        self.into_matrix().store(io, slot);
    }
}

#[lanewise]
impl<T: Ring, N: Dim, C: Dim> Rows<T, N, C> {
    fn into_matrix(self) -> Mat<T, N, C> {
        match self.source {
            Source::Computed(rows) => rows,
            Source::Input(_) => stacked(self.dims, 0..self.dims.0.get(), |index| (&self).row(index)),
        }
    }

    /// An input that is returned as it is must be read before any result is stored, since one may take its memory.
    #[doc(hidden)]
    pub fn detached(self) -> Self {
        Self { dims: self.dims, source: Source::Computed(self.into_matrix()) }
    }
}
