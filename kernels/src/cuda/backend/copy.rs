//! Copies elements between any two layouts and dtypes on one device.
#![expect(unsafe_code)]

use super::job::{ELEMENTS, THREADS, covering};
use crate::codegen::copy::{self, MOST_THREADS};
use crate::codegen::launcher::{MOST_KERNELS, type_name};
use crate::error::Result;
use crate::op::Memo;
use crate::tensor::raw::Raw;
use opsmith_gpu::cuda::{Kernel, Stream, WARP};

/// The most that one instruction moves.
const PACK_BYTES: usize = 16;

/// What a thread moves at a time.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Element,
    /// Runs of elements that are aligned on both sides and need no conversion.
    Pack,
    /// Its part of a square whose sides are the first two axes. That passes through shared memory.
    Tile,
}

/// Chooses the unit, and rewrites the axes for it.
fn unit(source: &Raw, target: &Raw, axes: &mut [[isize; 3]]) -> Unit {
    let pack = (PACK_BYTES / source.dtype.size()) as isize;
    let is_aligned = [source, target].iter().all(|raw| raw.start.addr() % PACK_BYTES == 0)
        && axes[0][0] % pack == 0
        && axes[1..].iter().all(|[_, from, to]| from % pack == 0 && to % pack == 0);
    if source.dtype == target.dtype && axes[0][1..] == [1, 1] && is_aligned {
        axes[0][0] /= pack;
        axes[1..].iter_mut().flat_map(|axis| &mut axis[1..]).for_each(|stride| *stride /= pack);
        return Unit::Pack;
    }
    // Where an axis is shorter, a warp's elements are near each other on both sides as they are.
    let long = (0..axes.len()).filter(|&axis| axes[axis][0] >= WARP as isize / 2);
    let along = |side: usize| long.clone().find(|&axis| axes[axis][side].unsigned_abs() == 1);
    let Some((read, written)) = along(1).zip(along(2)).filter(|(read, written)| read != written) else {
        return Unit::Element;
    };
    axes.swap(0, written);
    axes.swap(1, if read == 0 { written } else { read });
    Unit::Tile
}

/// # Safety
/// Both have one shape, and are on the stream's device and ordered on it.
pub(super) unsafe fn copy(source: &Raw, target: &Raw, stream: &Stream) -> Result<()> {
    static KERNELS: Memo<Kernel> = Memo::new(MOST_KERNELS);

    if target.layout.count() == 0 {
        return Ok(());
    }
    let mut axes = copy::axes(source, target);
    let (rank, unit) = (axes.len(), unit(source, target, &mut axes));
    let dtypes = (unit != Unit::Pack).then_some([source.dtype, target.dtype]);
    let [from, to] = dtypes.map_or([0; 2], |dtypes| dtypes.map(|dtype| dtype as u64));
    let kernel = KERNELS.get_or_make(&[stream.gpu().ordinal.into(), from, to, rank as u64, unit as u64], || {
        let ([from, to], code) = (dtypes.map_or(["uint4"; 2], |it| it.map(type_name)), include_str!("source/copy.cu"));
        let constants = format!("RANK = {rank}, THREADS = {THREADS}, TRANSPOSES = {}", unit == Unit::Tile);
        let source = format!("{ELEMENTS}\nusing From = {from};\nusing To = {to};\nconstexpr int {constants};\n{code}");
        Ok(Kernel::new(stream.gpu(), "opsmith_copy", &source)?)
    })?;
    let side = |axis| if unit == Unit::Tile && axis < 2 { WARP } else { 1 };
    let count: usize = (0..rank).map(|axis| axes[axis][0].unsigned_abs().div_ceil(side(axis))).product();
    let threads = if unit == Unit::Tile { count.saturating_mul(THREADS) } else { count };
    let head = [source.start.addr(), target.start.addr(), count].map(|word| word as u64);
    let argument = Vec::from_iter(head.into_iter().chain(axes.as_flattened().iter().map(|&word| word as u64)));
    // SAFETY: this is the layout of `Copy`, whose axes reach just the elements of the two views.
    Ok(unsafe { kernel.launch(stream, covering(threads.min(MOST_THREADS)), &argument) }?)
}
