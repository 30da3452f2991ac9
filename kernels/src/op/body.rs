//! A lane body, and how it reads and writes on any back end.
#![expect(unsafe_code)]

use super::{LineForm, LoopNest, Operand, TableReader};
use crate::dtype::{DType, Value};
use crate::graph::{Array, Length, Operation};
use crate::lane::simd::{parts, uninit_parts};
use crate::lane::{Const, Dim, Float, Int, Lanewise, Mask, Ring, Signed, Verdict, fit, select, symbolic};
use opsmith_macros::lanewise;
use std::mem::MaybeUninit;

pub(crate) const MAX_LANES: usize = 16;

/// Where each lane's item starts. Spare lanes repeat the last item, so they compute and store the same values.
pub(crate) type Items = [*mut u8; MAX_LANES];

/// What the function round a body returns, so that a `return` that a macro hides from `#[op]` does not compile.
pub struct Finished;

/// An op's body for one family of dtypes, as `#[op]` emits it. A back end chooses which dimensions are constant.
pub trait Bodies {
    /// `Columns` is for the independent dimension, and `Order` for the others that are not long.
    type With<Order: Dim, Columns: Dim>: Body;
    /// Its long dimensions stay unknown.
    type Traced: Body;
    /// The last order that is worth a constant.
    const LAST_FIXED: usize;
}

/// A body with one choice of dimensions.
pub trait Body {
    /// The constant among the named dimensions.
    const DIMS: &'static [Option<usize>];
    /// The constant among the sides of each tensor.
    const SIDES: &'static [&'static [Option<usize>]];
    const INPUTS: usize;
    const OUTPUTS: usize;

    /// Runs on every group that `io` has.
    fn run<I: Io>(io: &mut I);
}

/// A back end's side of a body's arguments, which are numbered by slot: the inputs, then the outputs.
///
/// # Safety
/// The methods that take uninitialised lanes fill all of them. A line in place can be read until the body returns.
pub unsafe trait Io {
    type Real: Float;

    /// It does not borrow the `Io`, so a body can hold a text attribute while it stores.
    fn nest<'w>(&self) -> &'w LoopNest<'w>
    where
        Self: 'w;
    /// Whether a group of items is at hand.
    fn has_group(&self) -> bool;
    /// Moves on. True if there is a next group, and what `#[once]` statements read is the same for it.
    ///
    /// # Panics
    /// If an output that was asked for has not been stored.
    fn advance(&mut self) -> bool;
    fn report(&mut self, verdict: Verdict<Self::Real>);
    /// Each item's place in a sequence.
    fn position<T: Ring<Real = Self::Real>>(&self) -> T {
        unreachable!("the op is no sequence")
    }

    /// Whether the lanes of a slot are in column-major order.
    fn is_by_columns(&self, slot: usize) -> bool;
    fn is_conjugated(&self, slot: usize) -> bool;
    /// Loads inline if the group and its items are regular, which pays when the size is constant.
    fn try_load(&self, _slot: usize, _lanes: &mut [MaybeUninit<Self::Real>]) -> bool {
        false
    }
    fn try_store(&mut self, _slot: usize, _lanes: &[Self::Real]) -> bool {
        false
    }
    /// The same for adjacent numbers of the kernel's own dtype.
    fn try_load_number(&self, _slot: usize, _lanes: &mut [MaybeUninit<Self::Real>]) -> bool {
        false
    }
    /// The same for adjacent integers that are as wide as a lane.
    fn try_load_index(&self, _slot: usize, _lanes: &mut [MaybeUninit<Self::Real>]) -> bool {
        false
    }
    fn try_store_number(&mut self, _slot: usize, _lanes: &[Self::Real]) -> bool {
        false
    }
    fn load(&self, slot: usize, lanes: &mut [MaybeUninit<Self::Real>]);
    fn store(&mut self, slot: usize, lanes: &[Self::Real]);
    /// # Safety
    /// The reader is not used after the body returns.
    unsafe fn row_reader(&self, _slot: usize) -> RowReader<Self::Real> {
        unreachable!("these lanes leave no rows in memory")
    }
    /// # Safety
    /// As for `row_reader`.
    unsafe fn table_reader(&self, _slot: usize) -> TableReader<Self::Real> {
        unreachable!("the op has no table")
    }
    /// Takes the place of `store` for a sum over the batch.
    fn add_term(&mut self, _slot: usize, _lanes: &[Self::Real], _is_float: bool) {
        unreachable!("the op has no total")
    }
    /// Adds to each item's entry of a table, if its index is in range.
    fn add_entry(&mut self, _slot: usize, _index: Int<Self::Real>, _lanes: &[Self::Real]) {
        unreachable!("the op has no total")
    }
    /// Takes the place of `store` for a table, once the group has added all its entries.
    fn end_entries(&mut self, _slot: usize) {
        unreachable!("the op has no total")
    }
    /// How lines lie in the lanes that `load` and `store` move. It is not used after the body returns.
    fn line_form(&self) -> LineForm {
        LineForm::ACROSS
    }
    /// The start of a folded input, and how many whole registers lie there, if that can be read as it is.
    fn line_in_place(&self, _slot: usize) -> Option<(*const Self::Real, usize)> {
        None
    }
    /// As `load`, for the registers of a line that come after those in place.
    fn load_line(&self, slot: usize, _in_place: usize, lanes: &mut [MaybeUninit<Self::Real>]) {
        self.load(slot, lanes);
    }
    /// Where a trace is about to write all `rows` of an output.
    fn output_array(&mut self, _slot: usize, _rows: Length, _width: usize) -> Array {
        unreachable!("only a trace stores row by row")
    }
}

/// The rows of a long input, left in memory, for one group of items.
pub struct RowReader<R> {
    operand: Operand,
    items: Items,
    load: unsafe fn(&Operand, &Items, &mut [MaybeUninit<R>]),
}

// SAFETY: it only reads an input.
unsafe impl<R> Sync for RowReader<R> {}

impl<R> RowReader<R> {
    /// # Safety
    /// `items` are items of the input `operand`, and the reader is not used after the launch. Given such items, `load`
    /// fills all its lanes or panics.
    pub(crate) unsafe fn new(
        operand: Operand,
        items: Items,
        load: unsafe fn(&Operand, &Items, &mut [MaybeUninit<R>]),
    ) -> Self {
        Self { operand, items, load }
    }

    /// The same input with its columns for rows.
    #[inline]
    pub fn transposed(mut self) -> Self {
        self.operand.transpose();
        self
    }

    /// Fills all of `lanes`. A lone item's reals are read where they lie, since a call would take longer than a step.
    #[inline(always)]
    pub fn read(&self, row: usize, lanes: &mut [MaybeUninit<R>])
    where
        R: Float,
    {
        let Operand { dtype, rows, cols, row_stride, col_stride, .. } = self.operand;
        assert!(row < rows);
        let word = if size_of::<R>() == size_of::<f32>() { DType::F32 } else { DType::F64 };
        if const { R::ITEMS == 1 && !R::TRACED } && dtype == word && lanes.len() == cols {
            for (col, lane) in lanes.iter_mut().enumerate() {
                // SAFETY: it is an element of the item, and a lane of one item is one word.
                lane.write(unsafe {
                    self.items[0].offset(row as isize * row_stride + col as isize * col_stride).cast::<R>().read()
                });
            }
        } else {
            self.read_apart(row, lanes);
        }
    }

    #[inline(never)]
    fn read_apart(&self, row: usize, lanes: &mut [MaybeUninit<R>]) {
        let items = self.items.map(|item| item.wrapping_offset(row as isize * self.operand.row_stride));
        // SAFETY: a row of an item is an item of an operand with one row.
        unsafe { (self.load)(&Operand { rows: 1, ..self.operand }, &items, lanes) }
    }
}

/// A number that is the same for the whole call: the `index`th of the inputs and then the attributes.
///
/// Inference has refused one that does not fit, unless it stands for a limit or the body never reads it.
#[lanewise]
pub fn parameter<T: Ring>(nest: &LoopNest<'_>, index: usize) -> T {
    if const { T::Real::TRACED } {
        symbolic::number(|part| Some(Operation::Parameter { index, part }))
    } else {
        let number = nest.launch.arguments.number(index).expect("the spec has a number there");
        T::constant(match T::LIMITS {
            (_, i128::MAX) => number,
            (0, ones) => Value::Int(fit::saturated::<Int<T>>(number.int()) & ones),
            _ => Value::Int(fit::saturated::<T>(number.int())),
        })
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

/// What one item gives to a result that all of them add up to.
pub trait Term: Lanewise {
    /// Only the items that are `ok` count, if some may have failed.
    fn add_to_total(self, ok: Option<Mask<Self>>, io: &mut impl Io<Real = Self::Real>, slot: usize);
}

#[lanewise]
impl<T: Ring> Term for T {
    fn add_to_total(mut self, ok: Option<Mask<T>>, io: &mut impl Io<Real = T::Real>, slot: usize) {
        if let Some(ok) = ok {
            self = select::<T>(ok, self, T::zero());
        }
        io.add_term(slot, parts(&[self]), T::IS_FLOAT);
    }
}

type One = Const<1>;

#[lanewise]
impl<T: Ring> Load<One, One> for T {
    fn load(io: &impl Io<Real = T::Real>, slot: usize, _: One, _: One) -> T {
        // Two places, so that the one whose address escapes does not keep the other out of registers.
        let (mut quick, mut slow) = ([MaybeUninit::<T>::uninit()], [MaybeUninit::<T>::uninit()]);
        let lanes = uninit_parts(&mut quick);
        if !(if const { T::IS_FLOAT } { io.try_load_number(slot, lanes) } else { io.try_load_index(slot, lanes) }) {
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
