//! What a formula needs to rearrange and copy batches of matrices, on any device.

use crate::call::transfer;
use crate::device::Device;
use crate::dtype::{DType, Element, c64, c128};
use crate::error::Result;
use crate::op::Context;
use crate::tensor::{AnyTensor, AnyView, AnyViewMut, Layout};

/// With axes of length 1 at the end, up to `rank`.
pub(super) fn padded(layout: Layout, rank: usize) -> Result<(Layout, isize)> {
    let lengths = Vec::from_iter((0..rank).map(|axis| layout.shape.get(axis).copied().unwrap_or(1)));
    let strides = Vec::from_iter((0..rank).map(|axis| layout.strides().get(axis).copied().unwrap_or(0)));
    Ok((Layout::strided(&lengths, &strides)?, 0))
}

/// The results of an op as matrices, where its items have `core` axes.
pub fn of_results(results: AnyTensor, core: usize) -> Result<AnyTensor> {
    let shape = [results.shape(), &[1, 1][core..]].concat();
    results.reshape(&shape)
}

pub fn transposed(view: AnyView<'_>) -> AnyView<'_> {
    view.rearranged(|layout| Ok((layout.transposed(), 0))).expect("any layout has a transpose")
}

fn cut(layout: Layout, corner: [usize; 2], [rows, cols]: [usize; 2]) -> Result<(Layout, isize)> {
    let (layout, down) = layout.sliced(layout.shape.len() - 2, corner[0]..corner[0] + rows, 1)?;
    let (layout, across) = layout.sliced(layout.shape.len() - 1, corner[1]..corner[1] + cols, 1)?;
    Ok((layout, down.wrapping_add(across)))
}

pub fn block(view: AnyView<'_>, corner: [usize; 2], shape: [usize; 2]) -> Result<AnyView<'_>> {
    view.rearranged(|layout| cut(layout, corner, shape))
}

/// Matrices of zeros with the given ones as a block.
pub fn embedded(view: AnyView<'_>, corner: [usize; 2], shape: [usize; 2], context: &Context) -> Result<AnyTensor> {
    let (batch, &own) = view.shape().split_last_chunk().expect("they are matrices");
    let mut whole =
        copy(AnyView::zeros(view.dtype(), &[batch, &shape].concat())?, view.dtype(), view.device(), context)?;
    transfer::assign(&mut whole.view_mut().rearranged(|layout| cut(layout, corner, own))?, &view, context)
        .map(|()| whole)
}

pub fn copy(view: AnyView<'_>, dtype: DType, device: Device, context: &Context) -> Result<AnyTensor> {
    transfer::copied(&view, dtype, device, context)
}

/// For a tensor on the host, in a dtype that ops compute in.
pub fn has_nan(tensor: &AnyTensor) -> bool {
    fn any<T: Element>(tensor: &AnyTensor, is_nan: impl Fn(T) -> bool) -> bool {
        // It has no early exit, so that it runs on vectors.
        tensor.as_slice().iter().fold(false, |found, &entry| found | is_nan(entry))
    }
    match tensor.dtype() {
        DType::F32 => any(tensor, f32::is_nan),
        DType::F64 => any(tensor, f64::is_nan),
        DType::C64 => any(tensor, |entry: c64| entry.re.is_nan() | entry.im.is_nan()),
        _ => any(tensor, |entry: c128| entry.re.is_nan() | entry.im.is_nan()),
    }
}

/// `from` is broadcast and converted.
pub fn fill(to: &mut AnyViewMut<'_>, from: AnyView<'_>, context: &Context) -> Result<()> {
    let shape = to.raw().layout.shape;
    transfer::assign(to, &from.rearranged(|layout| Ok((layout.broadcast(&shape)?, 0)))?, context)
}

pub(super) fn clear(to: &mut AnyViewMut<'_>, context: &Context) -> Result<()> {
    let zero = copy(AnyView::zeros(to.raw().dtype, &[])?, to.raw().dtype, to.raw().home.device, context)?;
    fill(to, zero.view(), context)
}
