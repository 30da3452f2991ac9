//! Which items pass through a warp's tile of shared memory.

use crate::op::{LoopNest, Operand, Packing};
use opsmith_gpu::cuda::WARP;

/// The static shared memory of a block.
pub(super) const MOST_SHARED_BYTES: usize = 48 << 10;

/// How a slot's items lie, if they are side by side along the innermost batch axis, and so pass through a warp's tile.
/// Threads read others directly.
pub(super) fn tiled(nest: &LoopNest<'_>, slot: usize) -> Option<Packing> {
    let operand = &nest.operands[slot];
    let size = if nest.is_long(slot) { 0 } else { operand.rows * operand.cols };
    let abut = nest.count == 1 || operand.strides[0] == (size * operand.dtype.size()) as isize;
    Some(operand.arrangement())
        .filter(|&it| it != Packing::Loose && abut && size > 1 && tile_bytes(operand) <= MOST_SHARED_BYTES)
}

pub(super) fn tile_bytes(operand: &Operand) -> usize {
    WARP * ((operand.rows * operand.cols) | 1) * operand.dtype.size()
}
