//! Copies elements between any two layouts and dtypes on one device.
#![expect(unsafe_code)]

use super::job::{ELEMENTS, THREADS, covering};
use crate::codegen::copy::{self, MOST_THREADS};
use crate::codegen::launcher::{MOST_KERNELS, type_name};
use crate::error::Result;
use crate::op::Memo;
use crate::tensor::raw::Raw;
use opsmith_gpu::cuda::{Kernel, Stream};

/// # Safety
/// Both have one shape, and are on the stream's device and ordered on it.
pub(super) unsafe fn copy(source: &Raw, target: &Raw, stream: &Stream) -> Result<()> {
    static KERNELS: Memo<Kernel> = Memo::new(MOST_KERNELS);

    let (count, axes) = (target.layout.count(), copy::axes(source, target));
    let rank = axes.len();
    let key = [stream.gpu().ordinal.into(), source.dtype as u64, target.dtype as u64, rank as u64];
    let kernel = KERNELS.get_or_make(&key, || {
        let (from, to, code) = (type_name(source.dtype), type_name(target.dtype), include_str!("source/copy.cu"));
        let source =
            format!("{ELEMENTS}\nusing From = {from};\nusing To = {to};\nconstexpr int RANK = {rank}, THREADS = {THREADS};\n{code}");
        Ok(Kernel::new(stream.gpu(), "opsmith_copy", &source)?)
    })?;
    let head = [source.start.addr(), target.start.addr(), count].map(|word| word as u64);
    let argument = Vec::from_iter(head.into_iter().chain(axes.as_flattened().iter().map(|&word| word as u64)));
    // SAFETY: this is the layout of `Copy`, whose axes reach just the elements of the two views.
    Ok(unsafe { kernel.launch(stream, covering(count.min(MOST_THREADS)), &argument) }?)
}
