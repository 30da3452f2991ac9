//! Loops over a long dimension, which a device runs as loops and never unrolls.

use super::long::two_sum;
use super::{Mat, Rows, Vector};
use opsmith_kernels::__private::{Step, Steps};
use opsmith_kernels::lane::{Dim, Field, Float, Ring, Signed, State, select};
use opsmith_macros::lanewise;

/// `&Rows`, or a tuple of up to four sweeps of equal length, whose rows come as tuples. It is sealed.
#[lanewise]
pub trait Sweep: Copy + sealed::Sealed {
    /// What each step gets.
    type Row;
    /// The long dimension.
    type Len: Dim;
    /// The real lane of its entries.
    type Real: Float;

    /// The long dimension. On a GPU, each length that a body reads from it takes a trace of its own.
    fn dim(self) -> Self::Len;

    #[doc(hidden)]
    fn row(self, step: Step) -> Self::Row;

    /// The number of rows, as a lane.
    fn count(self) -> <Self::Real as Float>::Int {
        Steps::count::<Self::Real>(self.dim())
    }

    /// Passes a state through `step` with each row, first to last.
    fn fold<S: State<Real = Self::Real>>(self, start: S, step: impl Fn(S, Self::Row) -> S + Sync) -> S {
        let (mut state, mut steps) = (start, Steps::new(self.dim(), false));
        while let Some(at) = steps.next(&mut state) {
            state = step(state, self.row(at));
        }
        state
    }

    /// Adds each row's `term` to `start`. Unlike a sum by [`fold`](Self::fold), it does not drift with the number of rows.
    fn sum<T: Field<Real = Self::Real>, R: Dim, C: Dim>(
        self,
        start: Mat<T, R, C>,
        term: impl Fn(Self::Row) -> Mat<T, R, C> + Sync,
    ) -> Mat<T, R, C> {
        // A traced loop has no room for a tree of sums, so each addition's rounding error joins the next term.
        let nothing = Mat::zeros(start.dims().0, start.dims().1);
        let summed = self.fold((start, nothing), |(mut sum, mut lost), row| {
            let owed = &lost + term(row);
            for (at, &owed) in owed.entries().iter().enumerate() {
                (sum.entries_mut()[at], lost.entries_mut()[at]) = two_sum(sum.entries()[at], owed);
            }
            (sum, lost)
        });
        summed.0
    }

    /// As [`fold`](Self::fold), over each item's first `count` rows. The others may hold anything, NaN included.
    fn fold_first<S: State<Real = Self::Real>>(
        self,
        count: <Self::Real as Float>::Int,
        start: S,
        step: impl Fn(S, Self::Row) -> S + Sync,
    ) -> S {
        let (zero, one) = (<Self::Real as Float>::Int::zero(), <Self::Real as Float>::Int::one());
        let counted = self.fold((count, start), |(left, state), row| {
            (left.max(one) - one, select::<S>(left.gt(zero), step(state.snapshot(), row), state))
        });
        counted.1
    }

    /// Makes a row of `width` entries from each row, first to last, carrying `state` along.
    fn scan<S: State<Real = Self::Real>, T: Ring<Real = Self::Real>, C: Dim>(
        self,
        state: &mut S,
        width: C,
        step: impl Fn(&mut S, Self::Row) -> Vector<T, C> + Sync,
    ) -> Rows<T, Self::Len, C> {
        Rows::made((self.dim(), width), false, state, |state, at| step(state, self.row(at)))
    }

    /// The same from last to first. The new rows keep the places of the old.
    fn scan_back<S: State<Real = Self::Real>, T: Ring<Real = Self::Real>, C: Dim>(
        self,
        state: &mut S,
        width: C,
        step: impl Fn(&mut S, Self::Row) -> Vector<T, C> + Sync,
    ) -> Rows<T, Self::Len, C> {
        Rows::made((self.dim(), width), true, state, |state, at| step(state, self.row(at)))
    }
}

#[lanewise]
impl<T: Ring, N: Dim, C: Dim> Sweep for &Rows<T, N, C> {
    type Row = Vector<T, C>;
    type Len = N;
    type Real = T::Real;

    fn dim(self) -> N {
        self.dims.0
    }

    fn row(self, step: Step) -> Vector<T, C> {
        self.at(step)
    }
}

/// A trace can tell that a dimension equals itself without reading it.
#[lanewise]
fn are_equal(a: impl Dim, b: impl Dim) -> bool {
    a.length() == b.length() || a.get() == b.get()
}

macro_rules! tuples {
    ($(($($rest:ident $index:tt),*))*) => {$(
        impl<A: Sweep, $($rest: Sweep),*> sealed::Sealed for (A, $($rest),*) {}

        #[lanewise]
        impl<A: Sweep, $($rest: Sweep<Real = A::Real>),*> Sweep for (A, $($rest),*) {
            type Row = (A::Row, $($rest::Row),*);
            type Len = A::Len;
            type Real = A::Real;

            fn dim(self) -> A::Len {
                assert!($(are_equal(self.0.dim(), self.$index.dim()))&&*, "the numbers of rows differ");
                self.0.dim()
            }

            fn row(self, step: Step) -> Self::Row {
                (self.0.row(step), $(self.$index.row(step)),*)
            }
        }
    )*};
}
tuples!((B 1) (B 1, C 2) (B 1, C 2, D 3));

mod sealed {
    pub trait Sealed {}
    impl<T: super::Ring, N: super::Dim, C: super::Dim> Sealed for &super::Rows<T, N, C> {}
}
