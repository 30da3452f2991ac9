//! Ops along an axis.
//!
//! The body of such an op gets a [`Row`], which stands for every row at once, and says what it wants of it. That
//! gives a plan, which the back end carries out with the loop that suits the layout.

use super::{Keys, LoopNest, Order, RowPlan};
use crate::dtype::{self, Element, Ordered};
use crate::error::{Result, ensure};
use crate::lane::{Dim, Dyn, Float, State, symbolic};
use std::marker::PhantomData;

/// The slot of the input that has the rows.
pub(crate) const ROW: usize = 0;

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
pub struct Row<T, N = Dyn>(PhantomData<(T, N)>);

/// A position in a row. In a spec it is written as an index type parameter.
#[derive(Clone, Copy)]
pub struct Position {
    slot: usize,
}

impl<T, N: Dim> Row<T, N> {
    #[doc(hidden)]
    pub fn in_slot(slot: usize) -> Self {
        assert!(slot == ROW, "an op's row is its first input");
        Self(PhantomData)
    }

    /// The position of the element that comes first in `order`. An empty row is an error.
    pub fn position_of_first(self, order: Order) -> First {
        First { order }
    }

    /// The `count` elements that come first in `order`, in that order, and their positions.
    pub fn first<K: Dim>(self, count: K, order: Order) -> Top<T, K> {
        Top { count, order, marker: PhantomData }
    }

    /// Whether fewer than `limit` elements are above the one at `target`. It is false if `target` is outside the
    /// row, or any element is not finite.
    pub fn has_fewer_above(self, target: Position, limit: i64) -> FewerAbove {
        FewerAbove { targets: target.slot, limit }
    }

    /// Whether the element at `target` is among the `limit` largest. It is false if `target` is outside the row, its
    /// element is -inf, or any element is NaN.
    pub fn ranks_within(self, target: Position, limit: i64, ties: Ties) -> RanksWithin {
        RanksWithin { count: self.has_fewer_above(target, limit), ties }
    }

    /// The row whose element `i` is this one's element `sources[i]`. It is an error if a source is outside the row, or
    /// they are not as many as the result is long.
    pub fn gather<K: Dim, S: AsRef<[usize]> + Sync>(self, sources: S) -> Gather<T, K, S> {
        Gather { sources, marker: PhantomData }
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
    ) -> Reduce<T, S, Lift, Merge, Finish>
    where
        T: Float,
        S: State + Copy,
        Lift: Fn(T) -> S + Sync,
        Merge: Fn(S, S) -> S + Sync,
        Finish: Fn(S) -> T + Sync,
    {
        Reduce { start, lift, merge, finish, marker: PhantomData }
    }
}

impl Position {
    #[doc(hidden)]
    pub fn in_slot(slot: usize) -> Self {
        Self { slot }
    }
}

/// What an axis op's body returns, for stored elements `D`.
pub trait Plan<D> {
    /// The spec's return type.
    type Gives;

    fn check(&self, _: &LoopNest<'_>) -> Result<()> {
        Ok(())
    }

    /// Hands it to the launch's back end.
    fn offer(self, nest: &LoopNest<'_>) -> Result<()>;
}

impl LoopNest<'_> {
    fn offer(&self, plan: RowPlan<'_>) -> Result<()> {
        self.launch.backend().run_rows(self, plan)
    }
}

pub struct First {
    pub(crate) order: Order,
}

impl<D: Ordered> Plan<D> for First {
    type Gives = Position;

    fn check(&self, nest: &LoopNest<'_>) -> Result<()> {
        ensure!(nest.row_len(ROW) > 0, "an empty row has no first element");
        Ok(())
    }

    fn offer(self, nest: &LoopNest<'_>) -> Result<()> {
        nest.offer(RowPlan::First(Keys::of(D::ranking(self.order))))
    }
}

pub struct Top<T, K> {
    pub(crate) count: K,
    pub(crate) order: Order,
    marker: PhantomData<T>,
}

impl<D: Ordered, T, K: Dim> Plan<D> for Top<T, K> {
    type Gives = (Row<T, K>, Row<Position, K>);

    fn check(&self, nest: &LoopNest<'_>) -> Result<()> {
        let (count, len) = (self.count.get(), nest.row_len(ROW));
        ensure!(count <= len, "a row of {len} elements has no first {count}");
        assert!(count == nest.row_len(nest.operands.len() - 1), "the count differs from the spec's output");
        Ok(())
    }

    fn offer(self, nest: &LoopNest<'_>) -> Result<()> {
        nest.offer(RowPlan::Top(Keys::of(D::ranking(self.order)), self.count.get()))
    }
}

pub struct FewerAbove {
    pub(crate) targets: usize,
    pub(crate) limit: i64,
}

impl FewerAbove {
    fn plan<D: Ordered>(self, ties: Option<Ties>) -> RowPlan<'static> {
        RowPlan::Count { keys: Keys::of(D::ranking(Order::Largest)), targets: self.targets, limit: self.limit, ties }
    }
}

impl<D: Ordered> Plan<D> for FewerAbove {
    type Gives = bool;

    fn check(&self, nest: &LoopNest<'_>) -> Result<()> {
        let inputs = nest.launch.arguments.spec.inputs;
        assert!(self.targets != ROW && !inputs[self.targets].is_host(), "the targets are a tensor of positions");
        Ok(())
    }

    fn offer(self, nest: &LoopNest<'_>) -> Result<()> {
        nest.offer(self.plan::<D>(None))
    }
}

pub struct RanksWithin {
    pub(crate) count: FewerAbove,
    pub(crate) ties: Ties,
}

impl<D: dtype::Float> Plan<D> for RanksWithin {
    type Gives = bool;

    fn check(&self, nest: &LoopNest<'_>) -> Result<()> {
        Plan::<D>::check(&self.count, nest)
    }

    fn offer(self, nest: &LoopNest<'_>) -> Result<()> {
        nest.offer(self.count.plan::<D>(Some(self.ties)))
    }
}

pub struct Gather<T, K, S> {
    sources: S,
    marker: PhantomData<(T, K)>,
}

impl<T, K, S: AsRef<[usize]>> Gather<T, K, S> {
    /// The list that is checked is the one that is used, since `as_ref` may give another each time.
    pub(crate) fn sources(&self, nest: &LoopNest<'_>) -> Result<&[usize]> {
        let (sources, len) = (self.sources.as_ref(), nest.row_len(ROW));
        ensure!(sources.iter().all(|&source| source < len), "the positions {sources:?} are not all below {len}");
        let (given, wanted) = (sources.len(), nest.row_len(nest.operands.len() - 1));
        ensure!(given == wanted, "`gather` has {given} positions for a result of {wanted} elements");
        Ok(sources)
    }
}

impl<D: Element, T, K, S: AsRef<[usize]>> Plan<D> for Gather<T, K, S> {
    type Gives = Row<T, K>;

    fn offer(self, nest: &LoopNest<'_>) -> Result<()> {
        nest.offer(RowPlan::Gather(self.sources(nest)?))
    }
}

pub struct Reduce<T, S, Lift, Merge, Finish> {
    pub(crate) start: S,
    pub(crate) lift: Lift,
    pub(crate) merge: Merge,
    pub(crate) finish: Finish,
    marker: PhantomData<T>,
}

impl<D: dtype::Float, T: Float, S: State + Copy, Lift, Merge, Finish> Plan<D> for Reduce<T, S, Lift, Merge, Finish>
where
    Lift: Fn(T) -> S,
    Merge: Fn(S, S) -> S,
    Finish: Fn(S) -> T,
{
    type Gives = T;

    fn offer(self, nest: &LoopNest<'_>) -> Result<()> {
        let trace = &|| symbolic::reduction(self.start, &self.lift, &self.merge, &self.finish);
        nest.offer(RowPlan::Reduce { fields: symbolic::count_vars(self.start), width: size_of::<D::Word>(), trace })
    }
}
