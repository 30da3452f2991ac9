//! The copies of a body for each kind of register, which has one item in each element.
#![expect(unsafe_code)]

use super::cursor::Cursor;
use super::lines::{self, LineCursor};
use super::shard::Shards;
use super::totals::{self, Totals};
use crate::dtype::Element;
use crate::error::Result;
use crate::lane::simd::{Isa, Pair, Register, VectorIsa, Word, for_vectors, for_wide_vectors};
use crate::op::spec::Extent;
use crate::op::{Body, LineForm, LoopNest, MAX_LANES};
use std::cell::RefCell;
use std::ops::Range;

/// What one thread has of a call.
pub(super) struct Work<'a, 't> {
    pub shards: &'a Shards<'a>,
    pub totals: Option<&'a RefCell<Totals<'t>>>,
    pub form: LineForm,
}

impl<'t> Work<'_, 't> {
    /// It is empty if there is none.
    #[inline]
    pub fn next_shard(&self) -> Range<usize> {
        match self.totals {
            None => { self.shards }.next(),
            Some(totals) => totals.borrow_mut().next_shard(self.shards),
        }
        .unwrap_or_default()
    }

    #[inline(always)]
    pub fn totals(&self) -> std::cell::RefMut<'_, Totals<'t>> {
        self.totals.expect("the op has totals").borrow_mut()
    }
}

/// These are methods so that the compiler builds each op's in that op's own code-generation unit.
trait Entries: Body + Sized {
    fn on_scalars<W: Word, S: Element>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
        Cursor::<W::Register<pulp::Scalar>, S>::run::<Self>(nest, work);
    }

    for_vectors! {
        /// # Safety
        /// The processor has the vector instruction set.
        unsafe fn on_vectors<W: Word, S: Element>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
            Cursor::<W::Register<VectorIsa>, S>::run::<Self>(nest, work);
        }
    }

    for_vectors! {
        /// # Safety
        /// As for `on_vectors`.
        unsafe fn on_pairs<W: Word, S: Element>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
            Cursor::<Pair<W::Register<VectorIsa>>, S>::run::<Self>(nest, work);
        }
    }

    for_vectors! {
        /// # Safety
        /// As for `on_vectors`.
        unsafe fn on_blocks<W: Word, S: Element>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
            Cursor::<W::Block<Pair<W::Register<VectorIsa>>>, S>::run::<Self>(nest, work);
        }
    }

    for_vectors! {
        /// The scalar lane, with the fused multiply-add that comes with vectors.
        ///
        /// # Safety
        /// As for `on_vectors`.
        unsafe fn on_fused_scalars<W: Word, S: Element>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
            Cursor::<W::Register<pulp::Scalar>, S>::run::<Self>(nest, work);
        }
    }

    for_wide_vectors! {
        #[cfg(feature = "avx512")]
        /// The lanes of `on_pairs`, in one register.
        ///
        /// # Safety
        /// The processor has AVX-512.
        unsafe fn on_wide_vectors<W: Word, S: Element>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
            Cursor::<W::Wide, S>::run::<Self>(nest, work);
        }
    }

    for_wide_vectors! {
        #[cfg(feature = "avx512")]
        /// # Safety
        /// As for `on_wide_vectors`.
        unsafe fn on_wide_blocks<W: Word, S: Element>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
            Cursor::<W::Block<W::Wide>, S>::run::<Self>(nest, work);
        }
    }

    fn on_scalar_lines<W: Word>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
        LineCursor::<W::Register<pulp::Scalar>>::run::<Self>(nest, work);
    }

    for_vectors! {
        /// # Safety
        /// As for `on_vectors`.
        unsafe fn on_lines<W: Word>(nest: &LoopNest<'_>, work: &Work<'_, '_>) {
            LineCursor::<Sixteen<W>>::run::<Self>(nest, work);
        }
    }
}

impl<B: Body> Entries for B {}

/// As many lanes as a folded line has, if there are vectors at all.
#[cfg(not(target_arch = "aarch64"))]
type Sixteen<W> = <W as Word>::Block<Pair<<W as Word>::Register<VectorIsa>>>;
#[cfg(target_arch = "aarch64")]
type Sixteen<W> = <W as Word>::Block<Pair<Pair<<W as Word>::Register<VectorIsa>>>>;

pub(super) fn run_lines<B: Body, W: Word>(nest: &LoopNest<'_>) -> Result<()> {
    match nest.isa().is_vector() {
        // SAFETY: the instruction set was detected.
        true => lines::run(nest, Sixteen::<W>::LANES, &|work| unsafe { B::on_lines::<W>(nest, work) }),
        false => lines::run(nest, 1, &|work| B::on_scalar_lines::<W>(nest, work)),
    }
}

/// A body compiled for an instruction set that the processor has. Lanes are `W` wide, and `S` is the dtype.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    run: unsafe fn(&LoopNest<'_>, &Work<'_, '_>),
    /// A multiple of the items in a group.
    items: usize,
}

impl Entry {
    #[inline]
    fn new(run: unsafe fn(&LoopNest<'_>, &Work<'_, '_>)) -> Self {
        Self { run, items: MAX_LANES }
    }

    #[inline(never)]
    pub fn run(self, nest: &LoopNest<'_>) -> Result<()> {
        let cost = nest.cost().saturating_add(nest.traffic().saturating_mul(2));
        totals::share(nest, (cost, self.items), &|shards, totals| {
            // SAFETY: an `Entry` is made only for an instruction set that was detected.
            unsafe { (self.run)(nest, &Work { shards, totals, form: LineForm::ACROSS }) };
            Ok(())
        })?;
        nest.launch.note_written();
        Ok(())
    }

    /// One vector, if the context allows, unless a lone item is so long that its scratch matters.
    #[inline]
    pub fn best<B: Body, W: Word, S: Element>(nest: &LoopNest<'_>) -> Self {
        let is_lone_and_long = nest.count == 1 && nest.traffic() > 1 << 20;
        let run =
            if nest.isa().is_vector() && !is_lone_and_long { B::on_vectors::<W, S> } else { B::on_scalars::<W, S> };
        Self { run, items: W::Register::<VectorIsa>::LANES }
    }

    /// For items of one number, where stepping from group to group would cost as much as the body.
    #[inline]
    pub fn widest<B: Body, W: Word, S: Element>(nest: &LoopNest<'_>) -> Self {
        #[cfg(all(feature = "avx512", target_arch = "x86_64"))]
        if nest.isa().is_wide() {
            return Self::new(B::on_wide_blocks::<W, S>);
        }
        Self::new(if nest.isa().is_vector() { B::on_blocks::<W, S> } else { B::on_scalars::<W, S> })
    }

    /// On pairs of vectors, if the call has the body's constant dimensions, and its items are small enough for twice
    /// as many to stay in the cache.
    #[inline]
    pub fn paired<B: Body, W: Word, S: Element>(nest: &LoopNest<'_>) -> Option<Self> {
        const MOST_ELEMENTS: usize = 900;
        if const { has_large_fixed_matrix(B::SIDES) } {
            return None;
        }
        if !nest.isa().is_vector() || !nest.has_dims(B::DIMS) {
            return None;
        }
        let is_small = const { is_swept(B::DIMS) } || nest.traffic() <= MOST_ELEMENTS;
        let pays = B::DIMS.iter().all(Option::is_some) || (is_small && nest.count >= MAX_LANES);
        #[cfg(all(feature = "avx512", target_arch = "x86_64"))]
        if nest.isa().is_wide() {
            return pays.then_some(Self::new(B::on_wide_vectors::<W, S>));
        }
        pays.then_some(Self::new(B::on_pairs::<W, S>))
    }

    /// On the scalar lane, for one item of a body that sweeps. Its spare lanes would only fill scratch.
    #[inline]
    pub fn lone_sweep<B: Body, W: Word, S: Element>(nest: &LoopNest<'_>) -> Option<Self> {
        if const { !is_swept(B::DIMS) } {
            return None;
        }
        (nest.isa().is_vector() && nest.count == 1).then_some(Self::new(B::on_fused_scalars::<W, S>))
    }

    /// On one vector, if the call has the body's constant dimensions.
    #[inline]
    pub fn unpaired<B: Body, W: Word, S: Element>(nest: &LoopNest<'_>) -> Option<Self> {
        (nest.isa().is_vector() && nest.has_dims(B::DIMS)).then_some(Self::new(B::on_vectors::<W, S>))
    }

    /// For a caller's fixed-size types, where a lone item is common and is quicker without transposing.
    #[inline]
    pub fn fixed<B: Body, W: Word, S: Element>(nest: &LoopNest<'_>) -> Option<Self> {
        let lone = nest.isa().is_vector() && nest.count == 1;
        nest.has_dims(B::DIMS)
            .then(|| if lone { Self::new(B::on_fused_scalars::<W, S>) } else { Self::best::<B, W, S>(nest) })
    }
}

/// Constants beside a run-time dimension are the width of a sweep, whose length does not matter.
const fn is_swept(dims: &[Option<usize>]) -> bool {
    matches!(dims, [Some(_), ..]) || matches!(dims, [_, rest @ ..] if is_swept(rest))
}

/// One of over 4 x 4 is copied about the stack, which doubles with pairs.
const fn has_large_fixed_matrix(sides: &[&[Option<usize>]]) -> bool {
    match sides {
        [] => false,
        [[Some(len)], ..] if *len > 16 => true,
        [[Some(rows), Some(cols)], ..] if *rows * *cols > 16 => true,
        [_, rest @ ..] => has_large_fixed_matrix(rest),
    }
}

impl LoopNest<'_> {
    #[inline]
    pub(super) fn isa(&self) -> Isa {
        self.launch.context.isa()
    }

    /// A dimension that only unwanted outputs have may differ, since no matrix is made with it.
    #[inline(never)]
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
