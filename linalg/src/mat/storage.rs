//! Where a matrix's entries live: inline if both dimensions are constant, and otherwise in a pool of the thread's.
#![expect(unsafe_code)]

use opsmith_kernels::__private::pool::{CacheLine, give_back, take};
use opsmith_kernels::__private::{Io, RowReader, TableReader, note_matrix, uninit_parts};
use opsmith_kernels::lane::{Const, Dim, Float, Int, Ring, Shorter, State};
use opsmith_macros::lanewise;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// A matrix of lanes, for an op's body. Entry `(i, j)` is in row `i` and column `j`.
///
/// In a spec, a dimension is a name or a number: `Mat<T, N, 3>`. Elsewhere it is a [`Dim`].
///
/// # Panics
/// Operators, indexing and the methods of it and its factors panic if run-time dimensions do not fit together.
pub struct Mat<T: State + Copy, R: Dim, C: Dim> {
    room: Room<T, R, C>,
    rows: R,
    cols: C,
    /// It stays on its thread whatever its dimensions are.
    marker: PhantomData<*const ()>,
}

/// An inline matrix has nothing to drop, so unwinding needs no paths through the bodies that have only those.
type Room<T, R, C> = <Shorter<R, C> as Dim>::IfFixed<MaybeUninit<<R as Dim>::Array<<C as Dim>::Array<T>>>, Pooled>;

// SAFETY: it owns its entries, and lanes are `Sync`.
unsafe impl<T: State + Copy, R: Dim, C: Dim> Sync for Mat<T, R, C> {}

struct Pooled {
    start: *mut CacheLine,
    lines: usize,
}

impl Drop for Pooled {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `Mat::unfilled` took it.
        unsafe { give_back(self.start, self.lines) }
    }
}

#[lanewise]
impl<T: State + Copy, R: Dim, C: Dim> Mat<T, R, C> {
    pub(crate) const IS_FIXED: bool = Shorter::<R, C>::FIXED.is_some();

    /// # Safety
    /// The caller initialises every entry, or else drops the matrix unread.
    unsafe fn unfilled(rows: R, cols: C) -> Self {
        const { assert!(align_of::<T>() <= align_of::<CacheLine>()) };
        if const { T::Real::TRACED } {
            note_matrix(rows.get().saturating_mul(cols.get()));
        }
        let mut room = MaybeUninit::<Room<T, R, C>>::uninit();
        if const { !Self::IS_FIXED } {
            let (start, lines) = take(rows.get().saturating_mul(cols.get()).saturating_mul(size_of::<T>()));
            // SAFETY: that is the type of the room.
            unsafe { room.as_mut_ptr().cast::<Pooled>().write(Pooled { start, lines }) };
        }
        // SAFETY: an inline room may be uninitialised.
        Self { room: unsafe { room.assume_init() }, rows, cols, marker: PhantomData }
    }

    /// # Safety
    /// `fill` initialises all that it is given, or else the matrix is dropped unread.
    unsafe fn filled(rows: R, cols: C, fill: impl FnOnce(&mut [MaybeUninit<T>])) -> Self {
        // SAFETY: the caller's promise.
        let mut matrix = unsafe { Self::unfilled(rows, cols) };
        // SAFETY: there is room for that many, inline or in the buffer.
        fill(unsafe { std::slice::from_raw_parts_mut(matrix.start_mut().cast(), rows.get() * cols.get()) });
        matrix
    }

    /// Calls `entry` with each row and column.
    pub fn from_fn(rows: R, cols: C, mut entry: impl FnMut(usize, usize) -> T) -> Self {
        // SAFETY: the loops cover every entry.
        let mut matrix = unsafe { Self::unfilled(rows, cols) };
        let (start, rows, cols) = (matrix.start_mut(), rows.get(), cols.get());
        for i in 0..rows {
            for j in 0..cols {
                let entry = entry(i, j);
                // SAFETY: it is within the room.
                unsafe { start.add(i * cols + j).write(entry) };
            }
        }
        matrix
    }

    /// As `from_fn`, but `entry` gets the index in row-major order. One loop is less to compile than two.
    pub(super) fn from_flat_fn(rows: R, cols: C, mut entry: impl FnMut(usize) -> T) -> Self {
        // The compiler would not unroll one long loop, and the matrix would stay in memory.
        if const { Self::IS_FIXED } {
            return Self::from_fn(rows, cols, |i, j| entry(i * cols.get() + j));
        }
        // SAFETY: the loop covers every entry.
        let mut matrix = unsafe { Self::unfilled(rows, cols) };
        let start = matrix.start_mut();
        for at in 0..rows.get() * cols.get() {
            let entry = entry(at);
            // SAFETY: it is within the room.
            unsafe { start.add(at).write(entry) };
        }
        matrix
    }

    fn start(&self) -> *const T {
        let room = &raw const self.room;
        // SAFETY: that is the type of the room.
        if const { Self::IS_FIXED } { room.cast() } else { unsafe { (*room.cast::<Pooled>()).start.cast() } }
    }

    fn start_mut(&mut self) -> *mut T {
        if const { Self::IS_FIXED } { (&raw mut self.room).cast() } else { self.start().cast_mut() }
    }

    /// Its dimensions, for making other matrices.
    pub fn dims(&self) -> (R, C) {
        (self.rows, self.cols)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows.get()
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols.get()
    }

    pub(crate) fn entries(&self) -> &[T] {
        // SAFETY: all were initialised when the matrix was made.
        unsafe { std::slice::from_raw_parts(self.start(), self.rows() * self.cols()) }
    }

    pub(crate) fn entries_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.start_mut(), self.rows() * self.cols()) }
    }

    pub(crate) fn row(&self, i: usize) -> &[T] {
        assert!(i < self.rows(), "row out of range");
        let cols = self.cols();
        // SAFETY: a row is within the entries.
        unsafe { std::slice::from_raw_parts(self.start().add(i * cols), cols) }
    }

    pub(crate) fn row_mut(&mut self, i: usize) -> &mut [T] {
        assert!(i < self.rows(), "row out of range");
        let cols = self.cols();
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.start_mut().add(i * cols), cols) }
    }

    pub(crate) fn two_rows_mut(&mut self, upper: usize, lower: usize) -> (&mut [T], &mut [T]) {
        assert!(upper < lower && lower < self.rows(), "rows out of range or order");
        let (start, cols) = (self.start_mut(), self.cols());
        // SAFETY: two different rows within the entries.
        unsafe {
            (
                std::slice::from_raw_parts_mut(start.add(upper * cols), cols),
                std::slice::from_raw_parts_mut(start.add(lower * cols), cols),
            )
        }
    }
}

#[lanewise]
impl<T: Ring, R: Dim, C: Dim> Mat<T, R, C> {
    /// The entries of a slot, in the order that the slot has them.
    pub(super) fn from_slot(io: &impl Io<Real = T::Real>, slot: usize, rows: R, cols: C) -> Self {
        if const { Self::IS_FIXED } {
            let mut loaded = false;
            // SAFETY: an `Io` fills all that it is given if it says so.
            let quick =
                unsafe { Self::filled(rows, cols, |entries| loaded = io.try_load(slot, uninit_parts(entries))) };
            if loaded {
                return quick;
            }
            std::hint::cold_path();
        }
        // SAFETY: an `Io` fills all that it is given.
        let slow = unsafe { Self::filled(rows, cols, |entries| io.load(slot, uninit_parts(entries))) };
        // Its address has escaped, which would keep the result out of registers.
        if const { Self::IS_FIXED } { slow.clone() } else { slow }
    }
}

#[lanewise]
impl<T: Ring, N: Dim> Mat<T, N, Const<1>> {
    /// Each item's entry of a table, or zeros where its index is out of range.
    pub(super) fn from_table(reader: &TableReader<T::Real>, index: Int<T>, len: N) -> Self {
        let mut loaded = false;
        // SAFETY: a reader fills all that it is given if it says so.
        let quick =
            unsafe { Self::filled(len, Const, |entries| loaded = reader.try_read(index, uninit_parts(entries))) };
        if loaded {
            return quick;
        }
        // SAFETY: `read` fills all that it is given. Only the address of what is then copied escapes.
        unsafe { Self::filled(len, Const, |entries| reader.read(index, uninit_parts(entries))) }.clone()
    }

    pub(super) fn from_reader(reader: &RowReader<T::Real>, row: usize, len: N) -> Self {
        // SAFETY: `read` fills all that it is given.
        unsafe { Self::filled(len, Const, |entries| reader.read(row, uninit_parts(entries))) }
    }
}

/// The rows of a slot, left in memory.
#[lanewise]
pub(super) fn row_reader<I: Io>(io: &I, slot: usize) -> RowReader<I::Real> {
    // SAFETY: it goes into a `Rows` of lanes. A body is generic over lanes that it does not know to be `'static`, so
    // it cannot keep one beyond its own return.
    unsafe { io.row_reader(slot) }
}

/// The table in a slot.
#[lanewise]
pub(super) fn table_reader<I: Io>(io: &I, slot: usize) -> TableReader<I::Real> {
    // SAFETY: as above, for a `Table`.
    unsafe { io.table_reader(slot) }
}
