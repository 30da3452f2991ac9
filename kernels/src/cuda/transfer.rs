//! Copies elements between any two layouts, dtypes and devices.
#![expect(unsafe_code)]

use super::job::{ELEMENTS, THREADS, covering, cpp_type};
use super::memo::Memo;
use crate::context::Context;
use crate::device::Device;
use crate::dtype::DType;
use crate::error::Result;
use crate::tensor::raw::Raw;
use crate::tensor::{AnyTensor, AnyView, AnyViewMut, MAX_RANK};
use opsmith_gpu::{Kernel, Stream};

/// A row-major copy of `from`.
pub(crate) fn copied(from: &AnyView<'_>, dtype: DType, device: Device, context: &Context) -> Result<AnyTensor> {
    let mut copy = match context.stream_on(device)? {
        None => AnyTensor::zeros(dtype, from.shape())?,
        // SAFETY: it is returned only once it has been written.
        Some(stream) => unsafe { AnyTensor::uninit(dtype, from.raw().layout.shape, Some(&stream)) }?,
    };
    assign(&mut copy.view_mut(), from, context).map(|()| copy)
}

/// The shapes are equal. It waits only if one side is the host.
pub fn assign(to: &mut AnyViewMut<'_>, from: &AnyView<'_>, context: &Context) -> Result<()> {
    let (source, target) = (*from.raw(), *to.raw());
    assert!(source.layout.shape == target.layout.shape, "the shapes differ");
    let bytes = target.layout.count() * target.dtype.size();
    if bytes == 0 {
        return Ok(());
    }
    let (source_stream, target_stream) = (context.stream_on(from.device())?, context.stream_on(target.home.device)?);
    let is_plain = |raw: &Raw| raw.dtype == target.dtype && raw.layout.is_row_major();
    let mut by_way_of = |device| assign(to, &copied(from, target.dtype, device, context)?.view(), context);
    match (source_stream, target_stream) {
        (None, None) => to.assign(from),
        (Some(stream), Some(same)) if stream == same => on_device(&source, &target, &stream)?,
        (Some(_), Some(_)) => by_way_of(Device::Cpu)?,
        _ if !is_plain(&source) => by_way_of(source.home.device)?,
        _ if !is_plain(&target) => by_way_of(target.home.device)?,
        (None, Some(stream)) => {
            target.home.write_on(&stream)?;
            // SAFETY: both sides are that many consecutive bytes, and the device's are ordered on the stream.
            unsafe { stream.upload(std::slice::from_raw_parts(source.start, bytes), target.start.addr()) }?;
        }
        (Some(stream), None) => {
            source.home.read_on(&stream)?;
            // SAFETY: as above.
            unsafe { stream.download(source.start.addr(), target.start, bytes) }?;
            if target.dtype == DType::Bool {
                // SAFETY: the bytes were just written. Another library's true may be any byte but 0.
                unsafe { std::slice::from_raw_parts_mut(target.start, bytes) }
                    .iter_mut()
                    .for_each(|byte| *byte = 1.min(*byte));
            }
        }
    }
    Ok(())
}

fn on_device(source: &Raw, target: &Raw, stream: &Stream) -> Result<()> {
    static KERNELS: Memo<Kernel> = Memo::new();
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
    source.home.read_on(stream)?;
    target.home.write_on(stream)?;
    // SAFETY: this is the layout of `Copy`, whose axes reach just the elements of the two views.
    Ok(unsafe { kernel.launch(stream, covering(count.min(MOST_THREADS)), &argument) }?)
}
