//! What the `large` functions of our ops need to hand one matrix to `opsmith-dense`.

pub(crate) use opsmith_dense::{Dense, Product};

use faer::{MatMut, MatRef, Par};
use opsmith_dense::{Fault, Scratch};
use opsmith_kernels::__private::Value;
use opsmith_kernels::dtype::{Element, c64, c128};
use opsmith_kernels::rank::Rank;
use opsmith_kernels::{AnyView, AnyViewMut, Error, Failure, Large, Result, Status, Tensor, View, ViewMut};
use std::any::Any;
use std::cell::Cell;

pub(crate) type In<'a, T> = View<'a, T, Rank<2>>;
pub(crate) type Out<'a, T> = ViewMut<'a, T, Rank<2>>;
pub(crate) type Worker<'a> = Large<'a, Borrowed>;

/// Fresh memory costs a lone matrix a tenth of its time, so a thread keeps up to this much for its next call.
const MOST_KEPT_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct Memory {
    pub scratch: Scratch,
    /// A matrix that was taken out of its lane, and its results, in either precision.
    pub single: Vec<faer::c32>,
    pub double: Vec<faer::c64>,
}

thread_local!(static KEPT: Cell<Option<Memory>> = const { Cell::new(None) });

/// The thread's scratch, for the length of a call, and the matrices that the call has lent.
pub(crate) struct Borrowed(pub Memory, Option<Box<dyn Any + Send>>);

impl Default for Borrowed {
    fn default() -> Self {
        Self(KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default(), None)
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        if self.0.scratch.bytes() <= MOST_KEPT_BYTES && !std::thread::panicking() {
            // A thread that is ending keeps nothing.
            _ = KEPT.try_with(|kept| kept.set(Some(std::mem::take(&mut self.0))));
        }
    }
}

/// A dtype, and faer's name for it.
pub(crate) trait Faer: Element {
    type Entry: Element;
}

macro_rules! entries {
    ($($ours:ty => $theirs:ty),*) => {
        $(impl Faer for $ours { type Entry = $theirs; })*
    };
}
entries!(i32 => i32, i64 => i64, f32 => f32, f64 => f64, c64 => faer::c32, c128 => faer::c64);

#[inline(always)]
pub(crate) fn read<T: Faer>(view: In<'_, T>) -> MatRef<'_, T::Entry> {
    In::<T::Entry>::try_from(AnyView::from(view)).expect("it is the same dtype").into()
}

#[inline(always)]
pub(crate) fn write<T: Faer>(view: Out<'_, T>) -> MatMut<'_, T::Entry> {
    Out::<T::Entry>::try_from(AnyViewMut::from(view)).expect("it is the same dtype").into()
}

#[inline(always)]
pub(crate) fn run(large: &mut Worker<'_>, work: impl FnOnce(&mut Scratch, Par) -> Result<(), Fault>) -> Result<Status> {
    let par = if large.threads() > 1 { Par::rayon(large.threads()) } else { Par::Seq };
    status(work(&mut large.state().0.scratch, par))
}

#[inline]
fn status(outcome: Result<(), Fault>) -> Result<Status> {
    Ok(match outcome {
        Ok(()) => Status::OK,
        Err(Fault::Singular) => Failure::Singular.into(),
        Err(Fault::NotPositiveDefinite) => Failure::NotPositiveDefinite.into(),
        Err(Fault::NotFinite) => Failure::NotFinite.into(),
        Err(Fault::NotConverged) => Failure::NotConverged.into(),
        Err(Fault::NegativeEigenvalue) => Failure::NegativeEigenvalue.into(),
        Err(Fault::OutOfMemory) => return Err(Error::exhausted("cannot allocate scratch for a matrix")),
    })
}

/// Lends room for what lies between two routines. The items of a call share it, so they must ask for the same shapes.
pub(crate) fn with_matrices<T: Element, const COUNT: usize>(
    large: &mut Worker<'_>,
    shapes: [[usize; 2]; COUNT],
    work: impl FnOnce(&mut Worker<'_>, &mut [Tensor<T, Rank<2>>; COUNT]) -> Result<Status>,
) -> Result<Status> {
    let mut matrices = match large.state().1.take() {
        Some(held) => held.downcast().expect("a call has one dtype"),
        None => Box::new(shapes.into_iter().map(Tensor::zeros).collect::<Result<Vec<_>>>()?),
    };
    let status = work(large, matrices.first_chunk_mut().expect("there is one for each shape"));
    large.state().1 = Some(matrices);
    status
}

/// Takes out what rounding left in a matrix that should be Hermitian.
pub(crate) fn make_hermitian<T: Element>(mut matrix: Out<'_, T>) {
    for (i, j) in (0..matrix.shape()[0]).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let [below, above] = [[i, j], [j, i]].map(|at| matrix.get_mut(&at).expect("it is square").to_value());
        let (re, im) = (below.re().midpoint(above.re()), below.im().midpoint(-above.im()));
        for (at, im) in [([j, i], -im), ([i, j], im)] {
            *matrix.get_mut(&at).expect("it is square") = T::from_value(Value::Complex(re, im));
        }
    }
}
