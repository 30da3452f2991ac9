//! Memory that grows on demand, and reports a failure to do so.

use bytemuck::Pod;
use faer::MatMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};

use crate::fault::Fault;

const CACHE_LINE: usize = 64;

/// Memory for matrices. What it lends holds arbitrary values.
#[derive(Default)]
pub(crate) struct Pool(Vec<u64>);

impl Pool {
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }

    /// Lends `len` elements that start on a cache line.
    pub fn slice<T: Pod>(&mut self, len: usize) -> Result<&mut [T], Fault> {
        let bytes = len.checked_mul(size_of::<T>()).ok_or(Fault::OutOfMemory)?;
        let words = at_least(&mut self.0, bytes.saturating_add(CACHE_LINE).div_ceil(size_of::<u64>()))?;
        let padding = words.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Ok(bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<u64, u8>(words)[padding..][..bytes]))
    }

    /// Lends a column-major matrix of each shape.
    pub fn matrices<T: Pod, const N: usize>(
        &mut self,
        shapes: [(usize, usize); N],
    ) -> Result<[MatMut<'_, T>; N], Fault> {
        let len = |(rows, cols): (usize, usize)| {
            let unpadded = column_stride::<T>(rows).saturating_mul(cols);
            unpadded.checked_next_multiple_of(CACHE_LINE / size_of::<T>()).unwrap_or(usize::MAX)
        };
        let mut rest = self.slice(shapes.into_iter().map(len).fold(0, usize::saturating_add))?;
        Ok(shapes.map(|(rows, cols)| {
            let elements = rest.split_off_mut(..len((rows, cols))).expect("the lengths were added up");
            MatMut::from_column_major_slice_with_stride_mut(elements, rows, cols, column_stride::<T>(rows))
        }))
    }
}

/// Columns start on cache lines, and never a large power of two apart, which would map a row to few cache sets.
fn column_stride<T>(rows: usize) -> usize {
    let line = CACHE_LINE / size_of::<T>();
    if rows < line / 2 {
        return rows;
    }
    let lines = rows.div_ceil(line);
    (lines + usize::from(lines.is_multiple_of(8))).saturating_mul(line)
}

/// Memory for faer's own temporaries.
#[derive(Default)]
pub(crate) struct Stack(Option<MemBuffer>);

impl Stack {
    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |buffer| buffer.len())
    }

    pub fn holding(&mut self, request: StackReq) -> Result<&mut MemStack, Fault> {
        let mut buffer = self.0.take();
        buffer.take_if(|buffer| !MemStack::new(buffer).can_hold(request));
        let buffer = buffer.map_or_else(|| MemBuffer::try_new(request), Ok).map_err(|_| Fault::OutOfMemory)?;
        Ok(MemStack::new(self.0.insert(buffer)))
    }
}

/// The first `len` elements of `vec`. Growing it forgets its contents.
pub(crate) fn at_least<T: Clone + Default>(vec: &mut Vec<T>, len: usize) -> Result<&mut [T], Fault> {
    if vec.len() < len {
        *vec = Vec::new();
        vec.try_reserve_exact(len).map_err(|_| Fault::OutOfMemory)?;
        crate::huge_pages::advise(vec.spare_capacity_mut());
        vec.resize(len, T::default());
    }
    Ok(&mut vec[..len])
}
