//! The rows of a long matrix: where they are kept, and how they enter and leave a body.

use super::storage::row_reader;
use super::{Mat, Vector};
use opsmith_kernels::__private::{Array, Io, Load, RowReader, Step, Steps, Store, read_row, scratch, write_row};
use opsmith_kernels::lane::{Const, Dim, Float, Lanewise, Ring, State};
use opsmith_macros::lanewise;

/// An input up to this size in lanes is loaded whole, which is several times quicker than by rows.
const MOST_BYTES_LOADED: usize = 512 << 10;

/// `N` rows of `C` entries, where `N` may be very large. A body cannot index them, but can [`Sweep`](super::Sweep)
/// over them.
///
/// A long input stays in the caller's memory, and is read a row at a time.
pub struct Rows<T: Ring, N: Dim, C: Dim> {
    pub(super) dims: (N, C),
    source: Source<T, N, C>,
    is_conjugated: bool,
}

/// For an argument of `R` long rows, such as the bands of a matrix. The body sweeps its `N` columns.
pub type Columns<T, R, N> = Rows<T, N, R>;

#[allow(clippy::large_enum_variant, reason = "a box would allocate for every group")]
enum Source<T: Ring, N: Dim, C: Dim> {
    Input(RowReader<T::Real>),
    /// The entries, and their strides.
    Held(Mat<T, N, C>, (usize, usize)),
    Traced(Array),
}

impl<T: Ring, N: Dim, C: Dim> Lanewise for Rows<T, N, C> {
    type Real = T::Real;
}

#[lanewise]
impl<T: Ring, N: Dim, C: Dim> Rows<T, N, C> {
    /// The number of rows, and of entries in each.
    pub fn dims(&self) -> (N, C) {
        self.dims
    }

    /// All the rows at once. On a GPU that takes a kernel for each length, and is only for a few rows.
    pub fn to_mat(&self) -> Mat<T, N, C> {
        let mut matrix = Mat::zeros(self.dims.0, self.dims.1);
        for index in 0..self.dims.0.get() {
            matrix.row_mut(index).copy_from_slice(self.at(Step::fixed(index)).entries());
        }
        matrix
    }

    pub(super) fn at(&self, step: Step) -> Vector<T, C> {
        let width = self.dims.1;
        let mut row = match &self.source {
            Source::Traced(array) if const { T::Real::TRACED } => {
                let mut row = Mat::zeros(width, Const);
                read_row(*array, step.in_trace, &mut row);
                row
            }
            Source::Held(held, (row_stride, col_stride)) if const { !T::Real::TRACED } => {
                Mat::from_fn(width, Const, |j, _| held.entries()[step.index * row_stride + j * col_stride])
            }
            // A copy, so that only its address escapes and the row can stay in registers.
            Source::Input(reader) if const { !T::Real::TRACED } => {
                Vector::from_reader(reader, step.index, width).clone()
            }
            _ => unreachable!("rows are kept in the way of their lanes"),
        };
        if T::COMPLEX && self.is_conjugated {
            row = row.map(|entry: T| entry.conj());
        }
        row
    }

    /// Makes each row with `row`, which carries `state` along.
    pub(super) fn made<S: State>(
        (len, width): (N, C),
        backwards: bool,
        state: &mut S,
        row: impl Fn(&mut S, Step) -> Vector<T, C>,
    ) -> Self {
        let mut steps = Steps::new(len, backwards);
        let source = if const { T::Real::TRACED } {
            let array = scratch(len.length(), width.get() * (1 + usize::from(T::COMPLEX)));
            while let Some(step) = steps.next(state) {
                write_row(array, step.in_trace, &mut row(state, step));
            }
            Source::Traced(array)
        } else {
            let mut held = Mat::zeros(len, width);
            while let Some(step) = steps.next(state) {
                let new = row(state, step);
                for j in 0..width.get() {
                    held[(step.index, j)] = new[j];
                }
            }
            Source::Held(held, (width.get(), 1))
        };
        Self { dims: (len, width), source, is_conjugated: false }
    }

    /// If it `is_transposed`, the slot's columns are the rows.
    fn of_slot(io: &impl Io<Real = T::Real>, slot: usize, (len, width): (N, C), is_transposed: bool) -> Self {
        let source = if const { T::Real::TRACED } {
            Source::Traced(Array::Operand { slot, is_transposed })
        } else if len.get().saturating_mul(width.get()) <= MOST_BYTES_LOADED / size_of::<T>() {
            let strides = if is_transposed == io.is_by_columns(slot) { (width.get(), 1) } else { (1, len.get()) };
            Source::Held(Mat::from_slot(io, slot, len, width), strides)
        } else {
            Source::Input(if is_transposed { row_reader(io, slot).transposed() } else { row_reader(io, slot) })
        };
        Self { dims: (len, width), source, is_conjugated: io.is_conjugated(slot) }
    }

    #[doc(hidden)]
    pub fn load_columns(io: &impl Io<Real = T::Real>, slot: usize, width: C, len: N) -> Self {
        Self::of_slot(io, slot, (len, width), true)
    }

    /// An input that is returned as it is must be read before any result is stored, since one may take its memory.
    #[doc(hidden)]
    pub fn detached(self) -> Self {
        match self.source {
            Source::Held(_, strides) if strides == (self.dims.1.get(), 1) && !self.is_conjugated => self,
            Source::Traced(_) => self,
            _ => Self::made(self.dims, false, &mut T::zero(), |_, step| self.at(step)),
        }
    }
}

#[lanewise]
impl<T: Ring, N: Dim, C: Dim> Load<N, C> for Rows<T, N, C> {
    fn load(io: &impl Io<Real = T::Real>, slot: usize, len: N, width: C) -> Self {
        Self::of_slot(io, slot, (len, width), false)
    }
}

#[lanewise]
impl<T: Ring, N: Dim, C: Dim> Store for Rows<T, N, C> {
    /// It has been `detached`.
    fn store(self, io: &mut impl Io<Real = T::Real>, slot: usize) {
        if const { T::Real::TRACED } {
            let output = io.output_array(slot, self.dims.0.length(), self.dims.1.get());
            let mut steps = Steps::new(self.dims.0, false);
            while let Some(step) = steps.next(&mut None::<T>) {
                write_row(output, step.in_trace, &mut self.at(step));
            }
        } else {
            let Source::Held(held, _) = self.source else { unreachable!("detached rows are held") };
            held.store(io, slot);
        }
    }
}
