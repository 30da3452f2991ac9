//! Which rows of a loop pass through a warp's tile, a stretch of steps at a time.
//!
//! Each thread sweeps an item of its own, so left alone it would take one element from each of a warp's cache lines.

use crate::graph::{Array, For, Location, Node, RowIndex};
use crate::op::{LoopNest, Operand};

/// A load or a store of one row in each step.
#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub slot: usize,
    pub is_transposed: bool,
    /// The elements in a row.
    pub width: usize,
    /// The rows that are moved together.
    pub stretch: usize,
    /// The bytes that each item has for it, and where those start among all of an item's.
    pub bytes: usize,
    pub offset: usize,
}

/// Memory is read in pieces of this size.
const SECTOR_BYTES: usize = 32;
/// What an item may have of the tile. More would leave too few warps on a multiprocessor.
const MOST_BYTES: usize = 384;

/// Threads that share an item, or whose elements lie side by side, already reach memory together.
pub(crate) fn is_worth_staging(nest: &LoopNest<'_>, slot: usize) -> bool {
    let Operand { strides, row_stride, col_stride, dtype, .. } = nest.operands[slot];
    let is_contiguous = [row_stride, col_stride].contains(&(dtype.size() as isize));
    nest.is_long(slot) && is_contiguous && strides[0].unsigned_abs() >= SECTOR_BYTES
}

/// One for each node of a loop that all threads run alike, which holds if it lies in no other.
pub(crate) fn stages(nest: &LoopNest<'_>, each: &For) -> Vec<Option<Stage>> {
    let (counter, mut taken) = (each.step.parameters[each.start.len()], 0);
    let stage = |node: &Node| {
        let (Node::Load(vars, location) | Node::Store(vars, location)) = node else { return None };
        let Location::Row(Array::Operand { slot, is_transposed }, RowIndex::Counter(row)) = *location else {
            return None;
        };
        let (size, width) = (nest.operands[slot].dtype.size(), vars.len() / nest.operands[slot].parts());
        let stretch = (SECTOR_BYTES / size / if is_transposed { 1 } else { width.max(1) }).max(1).next_power_of_two();
        // An odd distance between the items spreads the banks.
        let bytes = ((stretch * width) | 1) * size;
        if row != counter || width == 0 || taken + bytes > MOST_BYTES || !is_worth_staging(nest, slot) {
            return None;
        }
        taken += bytes;
        Some(Stage { slot, is_transposed, width, stretch, bytes, offset: taken - bytes })
    };
    each.step.nodes.iter().map(stage).collect()
}
