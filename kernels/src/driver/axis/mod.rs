//! Ops along an axis.
//!
//! The body of such an op gets a [`Row`], which stands for every row at once, and says what it wants of it. That
//! gives a plan, which the device's driver carries out with the loop that suits the layout.

mod best;
mod count;
mod floats;
mod permute;
mod plane;
mod reduce;
mod search;
mod short;
mod top;

use super::{Finished, Walk};
use crate::cuda::job::Job;
use crate::error::Result;
use crate::lane::{Dim, Dyn, Float, State};
use std::marker::PhantomData;

/// Which elements come first. In both orders NaN comes before all numbers, -0 ties with +0, and ties go to the
/// lower position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Descending.
    Largest,
    /// Ascending.
    Smallest,
}

/// Where an element ranks among those that equal it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ties {
    /// After those at lower positions, as in an [`Order`].
    Index,
    /// Before them all.
    Optimistic,
    /// After them all.
    Pessimistic,
}

/// A row of `N` elements along the op's axis.
#[derive(Clone, Copy, Debug)]
pub struct Row<T, N = Dyn> {
    slot: usize,
    marker: PhantomData<(T, N)>,
}

/// A position in a row. In a spec it is written as an index type parameter.
#[derive(Clone, Copy)]
pub struct Position {
    slot: usize,
}

/// What an axis op's body returns, for stored elements `D`. It writes all of the outputs that it `Gives`.
#[diagnostic::on_unimplemented(message = "the body of an axis op must end in a method of `Row`, not `{Self}`")]
pub trait Plan<D> {
    /// The spec's return type.
    #[doc(hidden)]
    type Gives;

    #[doc(hidden)]
    fn check(&self, _: &Walk<'_>) -> Result<()> {
        Ok(())
    }
    #[doc(hidden)]
    fn run(self, walk: &Walk<'_>) -> Result<()>;
    #[doc(hidden)]
    fn run_on_device(self, job: Job<'_>) -> Result<()>;
}

#[doc(hidden)]
#[inline(always)]
pub fn carry_out<D, Gives, const ON_DEVICE: bool>(
    plan: impl Plan<D, Gives = Gives>,
    walk: &Walk<'_>,
) -> Result<Finished> {
    plan.check(walk)?;
    if const { ON_DEVICE } {
        walk.on_device(|job| plan.run_on_device(job))?;
    } else {
        plan.run(walk)?;
        walk.launch.note_written();
    }
    Ok(Finished)
}

impl<T, N: Dim> Row<T, N> {
    #[doc(hidden)]
    pub fn in_slot(slot: usize) -> Self {
        assert!(slot == 0, "an op's row is its first input");
        Self { slot, marker: PhantomData }
    }

    /// The position of the element that comes first in `order`. An empty row is an error.
    pub fn position_of_first(self, order: Order) -> best::First {
        best::First { slot: self.slot, order }
    }

    /// The `count` elements that come first in `order`, in that order, and their positions.
    pub fn first<K: Dim>(self, count: K, order: Order) -> top::Top<T, K> {
        top::Top { slot: self.slot, count, order, marker: PhantomData }
    }

    /// Whether fewer than `limit` elements are above the one at `target`. It is false if `target` is outside the
    /// row, or any element is not finite.
    pub fn has_fewer_above(self, target: Position, limit: i64) -> count::FewerAbove {
        count::FewerAbove { slot: self.slot, targets: target.slot, limit }
    }

    /// Whether the element at `target` is among the `limit` largest. It is false if `target` is outside the row, its
    /// element is -inf, or any element is NaN.
    pub fn ranks_within(self, target: Position, limit: i64, ties: Ties) -> count::RanksWithin {
        count::RanksWithin { count: self.has_fewer_above(target, limit), ties }
    }

    /// The row whose element `i` is this one's element `sources[i]`. It is an error if a source is outside the row, or
    /// they are not as many as the result is long.
    pub fn gather<K: Dim, S: AsRef<[usize]> + Sync>(self, sources: S) -> permute::Gather<T, K, S> {
        permute::Gather { slot: self.slot, sources, marker: PhantomData }
    }

    /// Turns each element into a state with `lift`, merges those and `start`, and turns the result into a number
    /// with `finish`. `start` must change nothing when merged, and `merge` must be associative and commutative, up
    /// to rounding. On the CPU, the order of merges depends only on the row's length.
    pub fn reduce<S, Lift, Merge, Finish>(
        self,
        start: S,
        lift: Lift,
        merge: Merge,
        finish: Finish,
    ) -> reduce::Reduce<T, S, Lift, Merge, Finish>
    where
        T: Float,
        S: State + Copy,
        Lift: Fn(T) -> S + Sync,
        Merge: Fn(S, S) -> S + Sync,
        Finish: Fn(S) -> T + Sync,
    {
        reduce::Reduce { slot: self.slot, start, lift, merge, finish, marker: PhantomData }
    }
}

impl Position {
    #[doc(hidden)]
    pub fn in_slot(slot: usize) -> Self {
        Self { slot }
    }
}

/// Lengthens per-thread scratch, or says that it cannot.
fn grow<T: Clone>(scratch: &mut Vec<T>, len: usize, filler: T) -> Result<&mut [T]> {
    if let Some(more @ 1..) = len.checked_sub(scratch.len()) {
        let too_large = |_| crate::Error::exhausted(format_args!("cannot allocate scratch for {len} elements"));
        scratch.try_reserve(more).map_err(too_large)?;
        scratch.resize(len, filler);
    }
    Ok(&mut scratch[..len])
}
