//! Copies elements between any two layouts and dtypes on one device.
#![expect(unsafe_code)]

use super::job::{ELEMENTS, THREADS, covering, cpp_type};
use crate::error::Result;
use crate::op::Memo;
use crate::tensor::MAX_RANK;
use crate::tensor::raw::Raw;
use opsmith_gpu::{Kernel, Stream};

/// # Safety
/// Both have one shape, and are on the stream's device and ordered on it.
pub(super) unsafe fn copy(source: &Raw, target: &Raw, stream: &Stream) -> Result<()> {
    static KERNELS: Memo<Kernel> = Memo::new(super::job::MOST_KERNELS);
    /// Each thread takes several elements once there are this many.
    const MOST_THREADS: usize = 1 << 21;

    let (count, mut axes) = (target.layout.count(), Vec::<[isize; 3]>::new());
    for (axis, &length) in target.layout.shape.iter().enumerate().rev().filter(|(_, length)| **length > 1) {
        let (from, to) = (source.layout.strides[axis], target.layout.strides[axis]);
        match axes.last_mut() {
            Some([inner, a, b]) if (from, to) == (a.wrapping_mul(*inner), b.wrapping_mul(*inner)) => {
                *inner *= length as isize
            }
            _ => axes.push([length as isize, from, to]),
        }
    }
    let rank = if axes.len() <= 3 { axes.len().max(1) } else { MAX_RANK };
    axes.resize(rank, [1, 0, 0]);

    let key = [stream.gpu().ordinal.into(), source.dtype as u64, target.dtype as u64, rank as u64];
    let kernel = KERNELS.get_or_make(&key, || {
        let (from, to, code) = (cpp_type(source.dtype), cpp_type(target.dtype), include_str!("source/copy.cu"));
        let source =
            format!("{ELEMENTS}\nusing From = {from};\nusing To = {to};\nconstexpr int RANK = {rank}, THREADS = {THREADS};\n{code}");
        Ok(Kernel::new(stream.gpu(), "opsmith_copy", &source)?)
    })?;
    let head = [source.start.addr(), target.start.addr(), count].map(|word| word as u64);
    let argument = Vec::from_iter(head.into_iter().chain(axes.as_flattened().iter().map(|&word| word as u64)));
    // SAFETY: this is the layout of `Copy`, whose axes reach just the elements of the two views.
    Ok(unsafe { kernel.launch(stream, covering(count.min(MOST_THREADS)), &argument) }?)
}
