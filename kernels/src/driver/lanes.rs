//! Runs a lane body over a batch, with one item in each element of a register.
#![expect(unsafe_code)]

use super::cursor::Cursor;
use super::shard::Shards;
use super::{Io, Walk};
use crate::cuda::trace::{Staging, Tracer, numbers};
use crate::dtype::{Element, Value};
use crate::error::Result;
use crate::lane::simd::{Isa, Pair, Register, Vector, Word, for_vectors, for_wide_vectors, parts, uninit_parts};
use crate::lane::{Const, Dim, Float, Lanewise, Ring, Signed, fit, select};
use crate::op::spec::Extent;
use opsmith_macros::lanewise;
use std::mem::MaybeUninit;

/// What the function round a body returns, so that a `return` that a macro hides from `#[op]` does not compile.
pub struct Finished;

/// An op's body for one family of dtypes and one choice of constant dimensions, as `#[op]` emits it.
///
/// The entry points are methods so that the compiler builds each op's in that op's own code-generation unit.
pub trait Body {
    /// The constant among the named dimensions.
    const DIMS: &'static [Option<usize>];
    const INPUTS: usize;
    const OUTPUTS: usize;

    /// Runs on every group that `io` has.
    fn run<I: Io>(io: &mut I);

    fn on_scalars<W: Word, S: Element>(walk: &Walk<'_>, shards: &Shards<'_>) {
        Cursor::<W::Register<pulp::Scalar>, S>::run::<Self>(walk, shards);
    }

    fn on_symbols<W: Word>(walk: &Walk<'_>, staging: &Staging) {
        Tracer::<W>::run::<Self>(walk, staging);
    }

    for_vectors! {
        /// # Safety
        /// The processor has the vector instruction set.
        unsafe fn on_vectors<W: Word, S: Element>(walk: &Walk<'_>, shards: &Shards<'_>) {
            Cursor::<W::Register<Vector>, S>::run::<Self>(walk, shards);
        }
    }

    for_vectors! {
        /// # Safety
        /// As for `on_vectors`.
        unsafe fn on_pairs<W: Word, S: Element>(walk: &Walk<'_>, shards: &Shards<'_>) {
            Cursor::<Pair<W::Register<Vector>>, S>::run::<Self>(walk, shards);
        }
    }

    for_vectors! {
        /// # Safety
        /// As for `on_vectors`.
        unsafe fn on_blocks<W: Word, S: Element>(walk: &Walk<'_>, shards: &Shards<'_>) {
            Cursor::<W::Block<Pair<W::Register<Vector>>>, S>::run::<Self>(walk, shards);
        }
    }

    for_vectors! {
        /// The scalar lane, with the fused multiply-add that comes with vectors.
        ///
        /// # Safety
        /// As for `on_vectors`.
        unsafe fn on_fused_scalars<W: Word, S: Element>(walk: &Walk<'_>, shards: &Shards<'_>) {
            Cursor::<W::Register<pulp::Scalar>, S>::run::<Self>(walk, shards);
        }
    }

    for_wide_vectors! {
        /// The lanes of `on_pairs`, in one register.
        ///
        /// # Safety
        /// The processor has AVX-512.
        unsafe fn on_wide_vectors<W: Word, S: Element>(walk: &Walk<'_>, shards: &Shards<'_>) {
            Cursor::<W::Wide, S>::run::<Self>(walk, shards);
        }
    }

    for_wide_vectors! {
        /// # Safety
        /// As for `on_wide_vectors`.
        unsafe fn on_wide_blocks<W: Word, S: Element>(walk: &Walk<'_>, shards: &Shards<'_>) {
            Cursor::<W::Block<W::Wide>, S>::run::<Self>(walk, shards);
        }
    }
}

/// A body compiled for an instruction set that the processor has. Lanes are `W` wide, and `S` is the dtype.
#[derive(Clone, Copy)]
pub struct Entry {
    run: unsafe fn(&Walk<'_>, &Shards<'_>),
    /// A multiple of the items in a group.
    items: usize,
}

impl Entry {
    #[inline]
    fn new(run: unsafe fn(&Walk<'_>, &Shards<'_>)) -> Self {
        Self { run, items: super::transfer::MAX_LANES }
    }

    /// One vector, if the context allows, unless a lone item is so long that its scratch matters.
    #[inline]
    pub fn best<B: Body, W: Word, S: Element>(walk: &Walk<'_>) -> Self {
        let is_lone_and_long = walk.count == 1 && walk.traffic() > 1 << 20;
        let run =
            if walk.isa().is_vector() && !is_lone_and_long { B::on_vectors::<W, S> } else { B::on_scalars::<W, S> };
        Self { run, items: W::Register::<Vector>::LANES }
    }

    /// For items of one number, where stepping from group to group would cost as much as the body.
    #[inline]
    pub fn widest<B: Body, W: Word, S: Element>(walk: &Walk<'_>) -> Self {
        #[cfg(all(feature = "avx512", target_arch = "x86_64"))]
        if walk.isa().is_wide() {
            return Self::new(B::on_wide_blocks::<W, S>);
        }
        Self::new(if walk.isa().is_vector() { B::on_blocks::<W, S> } else { B::on_scalars::<W, S> })
    }

    /// On pairs of vectors, if the call has the body's constant dimensions, and its items are small enough for twice
    /// as many to stay in the cache.
    #[inline]
    pub fn paired<B: Body, W: Word, S: Element>(walk: &Walk<'_>) -> Option<Self> {
        const MOST_ELEMENTS: usize = 900;
        /// A larger matrix of fixed size is copied about the stack, which doubles with pairs.
        const MOST_FIXED_ELEMENTS: usize = 16;
        if !walk.isa().is_vector() || !walk.has_dims(B::DIMS) {
            return None;
        }
        let is_constant = B::DIMS.iter().all(Option::is_some);
        let pays = if is_constant {
            walk.ports.iter().all(|port| port.rows.saturating_mul(port.cols) <= MOST_FIXED_ELEMENTS)
        } else {
            // Constants beside a run-time dimension are the width of a sweep, whose length does not matter.
            let is_swept = B::DIMS.iter().any(Option::is_some);
            (is_swept || walk.traffic() <= MOST_ELEMENTS) && walk.count >= super::transfer::MAX_LANES
        };
        #[cfg(all(feature = "avx512", target_arch = "x86_64"))]
        if walk.isa().is_wide() {
            return pays.then_some(Self::new(B::on_wide_vectors::<W, S>));
        }
        pays.then_some(Self::new(B::on_pairs::<W, S>))
    }

    /// For a caller's fixed-size types, where a lone item is common and is quicker without transposing.
    #[inline]
    pub fn fixed<B: Body, W: Word, S: Element>(walk: &Walk<'_>) -> Option<Self> {
        let lone = walk.isa().is_vector() && walk.count == 1;
        walk.has_dims(B::DIMS)
            .then(|| if lone { Self::new(B::on_fused_scalars::<W, S>) } else { Self::best::<B, W, S>(walk) })
    }
}

impl Walk<'_> {
    #[inline]
    pub(super) fn isa(&self) -> Isa {
        self.launch.context.isa()
    }

    /// A dimension that only unwanted outputs have may differ, since no matrix is made with it.
    #[inline]
    fn has_dims(&self, dims: &[Option<usize>]) -> bool {
        let (spec, attrs) = (self.launch.arguments.spec, self.launch.arguments.attrs);
        let is_idle = |dim: usize| {
            let mut users = spec.outputs.iter().filter(|output| output.core.contains(&Extent::Named(dim))).peekable();
            let is_derived = spec.inputs.iter().all(|input| !input.core.contains(&Extent::Named(dim)));
            is_derived && users.peek().is_some() && users.all(|output| !output.is_wanted(attrs))
        };
        dims.iter().enumerate().all(|(dim, fixed)| fixed.is_none_or(|fixed| fixed == self.dims[dim] || is_idle(dim)))
    }
}

/// `cost` is the arithmetic of one item.
pub fn run_lanes(walk: &Walk<'_>, cost: usize, entry: Entry) -> Result<()> {
    let cost = cost.saturating_add(walk.traffic().saturating_mul(2));
    walk.launch.context.share(walk.count, cost, entry.items, &|shards| {
        // SAFETY: an `Entry` is made only for an instruction set that was detected.
        unsafe { (entry.run)(walk, shards) };
        Ok(())
    })?;
    walk.launch.note_written();
    Ok(())
}

/// A number that is the same for the whole call: the `index`th of the inputs and then the attributes.
///
/// Inference has refused one that does not fit, unless it stands for a limit or the body never reads it.
#[lanewise]
pub fn parameter<T: Ring>(walk: &Walk<'_>, index: usize) -> T {
    if const { T::Real::TRACED } {
        numbers::parameter(index)
    } else {
        let number = walk.launch.arguments.number(index).expect("the spec has a number there");
        let is_integer = const { T::LIMITS.1 < i128::MAX };
        T::constant(if is_integer { Value::Int(fit::saturated::<T>(number.int())) } else { number })
    }
}

/// An argument of a body, with dimensions `R` and `C`.
pub trait Load<R: Dim, C: Dim>: Lanewise {
    fn load(io: &impl Io<Real = Self::Real>, slot: usize, rows: R, cols: C) -> Self;
}

/// A result of a body.
pub trait Store: Lanewise {
    fn store(self, io: &mut impl Io<Real = Self::Real>, slot: usize);
}

type One = Const<1>;

#[lanewise]
impl<T: Ring> Load<One, One> for T {
    fn load(io: &impl Io<Real = T::Real>, slot: usize, _: One, _: One) -> T {
        // Two places, so that the one whose address escapes does not keep the other out of registers.
        let (mut quick, mut slow) = ([MaybeUninit::<T>::uninit()], [MaybeUninit::<T>::uninit()]);
        if !io.try_load_number(slot, uninit_parts(&mut quick)) {
            io.load(slot, uninit_parts(&mut slow));
            quick = slow;
        }
        // SAFETY: one of the two loads filled it.
        unsafe { quick[0].assume_init() }
    }
}

#[lanewise]
impl<T: Ring> Store for T {
    fn store(self, io: &mut impl Io<Real = T::Real>, slot: usize) {
        if !io.try_store_number(slot, parts(&[self])) {
            io.store(slot, parts(&[self]));
        }
    }
}

/// Truth values travel as integers.
#[lanewise]
pub fn load_mask<R: Float>(io: &impl Io<Real = R>, slot: usize) -> R::Mask {
    R::Int::load(io, slot, Const, Const).ne(Ring::zero())
}

#[lanewise]
pub fn store_mask<R: Float>(mask: R::Mask, io: &mut impl Io<Real = R>, slot: usize) {
    select::<R::Int>(mask, Ring::one(), Ring::zero()).store(io, slot);
}
