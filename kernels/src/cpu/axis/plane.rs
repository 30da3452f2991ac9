//! Checked access to the rows of one run.
#![expect(unsafe_code)]

use crate::dtype::{Convert, DType, Element, Key, Value};
use crate::error::Result;
use crate::op::LoopNest;
use std::marker::PhantomData;
use std::ops::Range;

/// Items along one axis of a nest, which are evenly spaced in every operand.
pub(super) struct Run<'a> {
    nest: &'a LoopNest<'a>,
    axis: usize,
    pub first: usize,
    pub items: usize,
}

/// `items` rows of `len` elements. Distances are in elements.
#[derive(Clone, Copy)]
pub(super) struct Plane<'a, T> {
    start: *const T,
    items: usize,
    step: isize,
    len: usize,
    stride: isize,
    borrow: PhantomData<&'a [T]>,
}

pub(super) enum Indices<'a> {
    I16(Plane<'a, i16>),
    U16(Plane<'a, u16>),
    I32(Plane<'a, i32>),
    I64(Plane<'a, i64>),
}

impl Indices<'_> {
    #[inline(always)]
    pub fn get(&self, item: usize) -> i64 {
        match self {
            Self::I16(plane) => plane.get(item, 0).into(),
            Self::U16(plane) => plane.get(item, 0).into(),
            Self::I32(plane) => plane.get(item, 0).into(),
            Self::I64(plane) => plane.get(item, 0),
        }
    }
}

/// The rows of an output for one run. Distances are in bytes.
pub(super) struct Sink<'a> {
    start: *mut u8,
    dtype: DType,
    items: usize,
    step: isize,
    len: usize,
    stride: isize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl LoopNest<'_> {
    /// Splits a range of items into runs. Threads that write must be given ranges that do not overlap.
    #[inline(always)]
    pub(super) fn runs(&self, mut items: Range<usize>) -> impl Iterator<Item = Run<'_>> {
        assert!(items.end <= self.count);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let first = items.clone().next()?;
                items.start += self.left_in_run(first).min(items.len());
                Some(Run { nest: self, axis: 0, first, items: items.start - first })
            },
        )
    }

    /// Splits a range of whole runs the other way: into runs of up to `most` items along the second axis.
    pub(super) fn crossing_runs(&self, items: Range<usize>, most: usize) -> impl Iterator<Item = Run<'_>> {
        let [width, height] = [self.lengths[0], self.lengths[1]];
        assert!(self.axes > 1 && items.end <= self.count);
        let (mut next, end) = (items.start.div_ceil(width), items.end / width);
        let blocks = std::iter::from_fn(move || {
            let top = (next < end).then_some(next)?;
            next += most.min(end - top).min(height - top % height);
            Some(top..next)
        });
        let run = move |block: &Range<usize>, column| Run {
            nest: self,
            axis: 1,
            first: block.start * width + column,
            items: block.len(),
        };
        blocks.flat_map(move |block| (0..width).map(move |column| run(&block, column)))
    }

    /// Shares the runs between threads, each with scratch of its own. `cost` is per element read.
    #[inline(always)]
    pub(super) fn each_run<Scratch: Default>(
        &self,
        cost: usize,
        multiple: usize,
        work: impl Fn(&Run<'_>, &mut Scratch) -> Result<()> + Sync,
    ) -> Result<()> {
        self.launch.context.share(self.count, self.traffic().saturating_mul(cost), multiple, &|shards| {
            self.isa().vectorize(
                #[inline(always)]
                || {
                    let mut scratch = Scratch::default();
                    for shard in shards {
                        for run in self.runs(shard) {
                            work(&run, &mut scratch)?;
                        }
                    }
                    Ok(())
                },
            )
        })
    }
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub fn input<T: Element>(&self, slot: usize) -> Plane<'a, T> {
        assert!(self.nest.operands[slot].dtype == T::DTYPE);
        self.plane(slot)
    }

    /// The bits of an input's elements, as integers of the same width.
    #[inline(always)]
    pub fn bits<K: Key>(&self, slot: usize) -> Plane<'a, K> {
        let dtype = self.nest.operands[slot].dtype;
        assert!(dtype.size() == size_of::<K>() && !dtype.is_complex());
        self.plane(slot)
    }

    #[inline(always)]
    fn plane<T>(&self, slot: usize) -> Plane<'a, T> {
        let (operand, size) = (&self.nest.operands[slot], size_of::<T>() as isize);
        assert!(slot < self.nest.launch.arguments.inputs.len());
        let start = self.nest.locate(operand, self.first).cast_const().cast();
        let stride = if operand.rows > 1 { operand.row_stride / size } else { 1 };
        Plane {
            start,
            items: self.items,
            step: operand.strides[self.axis] / size,
            len: operand.rows,
            stride,
            borrow: PhantomData,
        }
    }

    /// Reads the items of an input that has one integer for each.
    #[inline(always)]
    pub fn indices(&self, slot: usize) -> Indices<'a> {
        match self.nest.operands[slot].dtype {
            DType::I16 => Indices::I16(self.plane(slot)),
            DType::U16 => Indices::U16(self.plane(slot)),
            DType::I32 => Indices::I32(self.plane(slot)),
            _ => Indices::I64(self.input(slot)),
        }
    }

    #[inline(always)]
    pub fn output(&self, index: usize) -> Sink<'a> {
        let operand = &self.nest.operands[self.nest.launch.arguments.inputs.len() + index];
        let (start, items) = (self.nest.locate(operand, self.first), self.items);
        Sink {
            start,
            dtype: operand.dtype,
            items,
            step: operand.strides[self.axis],
            len: operand.rows,
            stride: operand.row_stride,
            borrow: PhantomData,
        }
    }
}

#[opsmith_macros::lanewise]
impl<'a, T: Element> Plane<'a, T> {
    pub fn items(&self) -> usize {
        self.items
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether neighbouring rows are closer than neighbouring elements of a row, and are not all one row.
    pub fn is_interleaved(&self) -> bool {
        self.items > 1 && (1..self.stride.unsigned_abs()).contains(&self.step.unsigned_abs())
    }

    /// Swaps the roles of rows and positions.
    pub fn transposed(self) -> Self {
        Self { items: self.len, step: self.stride, len: self.items, stride: self.step, ..self }
    }

    pub fn part(self, items: Range<usize>, positions: Range<usize>) -> Self {
        assert!(items.end <= self.items && positions.end <= self.len);
        let start =
            self.start.wrapping_offset(items.start as isize * self.step + positions.start as isize * self.stride);
        Self { start, items: items.len(), len: positions.len(), ..self }
    }

    /// If the rows interleave with no gaps: `ways` times as many rows, each taking every `ways`th position of one
    /// of these. Positions past the last multiple of `ways` are left out.
    pub fn dealt(self, ways: usize) -> Option<Self> {
        let dealt =
            Self { items: self.items * ways, len: self.len / ways, stride: self.stride * ways as isize, ..self };
        if self.step == 1 && self.stride == self.items as isize { Some(dealt) } else { None }
    }

    /// All the rows, if they follow one another with no gaps.
    pub fn flat(&self) -> Option<&'a [T]> {
        let whole = Self { items: 1, len: self.items * self.len, ..*self };
        if self.step == self.len as isize { whole.row(0) } else { None }
    }

    pub fn get(&self, item: usize, position: usize) -> T {
        assert!(item < self.items && position < self.len);
        // SAFETY: an element of an input.
        unsafe { self.start.offset(item as isize * self.step + position as isize * self.stride).read() }
    }

    /// A row, if its elements are consecutive.
    pub fn row(&self, item: usize) -> Option<&'a [T]> {
        assert!(item < self.items);
        match (self.len, self.stride) {
            (0, _) => Some(&[]),
            // SAFETY: consecutive elements of an input, which an axis op never reuses as an output.
            (len, 1) => Some(unsafe { std::slice::from_raw_parts(self.start.offset(item as isize * self.step), len) }),
            _ => None,
        }
    }

    /// A row, copied to the start of `spare` if its elements are not consecutive.
    pub fn row_via<'b>(&self, item: usize, spare: &'b mut [T]) -> &'b [T]
    where
        'a: 'b,
    {
        if let Some(row) = self.row(item) {
            return row;
        }
        let (start, spare) = (self.start.wrapping_offset(item as isize * self.step), &mut spare[..self.len]);
        for (position, place) in spare.iter_mut().enumerate() {
            // SAFETY: an element of an input; `row` checked the item.
            *place = unsafe { start.offset(position as isize * self.stride).read() };
        }
        spare
    }

    /// The same, with `spare` grown as needed.
    pub fn row_in<'b>(&self, item: usize, spare: &'b mut Vec<T>) -> Result<&'b [T]>
    where
        'a: 'b,
    {
        match self.row(item) {
            Some(row) => Ok(row),
            None => Ok(self.row_via(item, super::grow(spare, self.len, T::default())?)),
        }
    }
}

#[opsmith_macros::lanewise]
impl Sink<'_> {
    pub fn put<T: Element>(&mut self, item: usize, position: usize, value: T) {
        assert!(self.dtype == T::DTYPE);
        self.put_bits(item, position, value);
    }

    /// Writes what `Run::bits` read from an input of this output's dtype.
    pub fn put_bits<T: Element>(&mut self, item: usize, position: usize, value: T) {
        assert!(self.dtype.size() == size_of::<T>() && item < self.items && position < self.len);
        // SAFETY: an element of an output, in a run that only this thread has.
        unsafe {
            self.start.offset(item as isize * self.step + position as isize * self.stride).cast::<T>().write(value)
        }
    }

    /// Writes one index for each item from `first` on.
    pub fn put_per_item(&mut self, first: usize, indices: &[usize]) {
        assert!(first + indices.len() <= self.items && self.len == 1);
        // SAFETY: elements of an output, in a run that only this thread has.
        unsafe {
            write_indices(self.dtype, self.start.offset(first as isize * self.step), self.step, indices.iter().copied())
        }
    }

    /// Fills an item's row with indices.
    pub fn put_row(&mut self, item: usize, indices: impl Iterator<Item = usize>) {
        assert!(item < self.items);
        // SAFETY: as above.
        unsafe {
            write_indices(self.dtype, self.start.offset(item as isize * self.step), self.stride, indices.take(self.len))
        }
    }
}

/// # Safety
/// There is a writable element of `dtype` every `step` bytes from `start`, one for each index.
#[inline(always)]
unsafe fn write_indices(dtype: DType, start: *mut u8, step: isize, indices: impl Iterator<Item = usize>) {
    macro_rules! write_as {
        ($int:ty) => {
            for (at, index) in indices.enumerate() {
                // SAFETY: the caller's promise.
                unsafe {
                    start.offset(at as isize * step).cast::<$int>().write(<$int>::from_value(Value::Int(index as i128)))
                }
            }
        };
    }
    match dtype {
        DType::I64 if step == 8 => indices.enumerate().for_each(|(at, index)| {
            // SAFETY: the caller's promise.
            unsafe { start.cast::<i64>().add(at).write(index as i64) }
        }),
        DType::I64 => write_as!(i64),
        DType::I32 => write_as!(i32),
        DType::I16 | DType::U16 => write_as!(u16),
        other => unreachable!("{other} is not an index dtype"),
    }
}
