//! An op's own way through some calls, for which it needs neither lanes nor a view of each item.
#![expect(unsafe_code)]

use crate::dtype::Element;
use crate::error::Result;
use crate::lane::simd::prefetch;
use crate::op::{LoopNest, Operand, Packing};
use std::any::Any;
use std::slice::{from_raw_parts, from_raw_parts_mut};

/// An output is cleared this much at a time, and is then still in the first-level cache.
const PIECE_BYTES: usize = 2 << 10;

/// A spec lists it as native. It gives `None` for a call that it does not take, and otherwise the bits of the usual way.
pub struct Shortcut(pub fn(&LoopNest<'_>) -> Option<Result<()>>);

impl Shortcut {
    #[inline]
    pub(crate) fn take(nest: &LoopNest<'_>) -> Option<Result<()>> {
        let mut native = nest.launch.arguments.spec.native.iter();
        let shortcut = native.find_map(|&kernel| (kernel as &dyn Any).downcast_ref::<Self>())?;
        nest.isa().is_vector().then(|| shortcut.0(nest))?
    }
}

/// For an op with two inputs and an output. Hands `work` a few items at a time, if all are row-major and follow each other
/// with no gap. Of an input that those items share, it gets just the one.
pub fn run_packed<T: Element>(nest: &LoopNest<'_>, work: impl Fn([&[T]; 2], &mut [T]) + Sync) -> Option<Result<()>> {
    let [first, second, output] = &*nest.operands else { return None };
    let size = |operand: &Operand| operand.rows * operand.cols;
    let abuts = |operand: &Operand| nest.count == 1 || operand.strides[0] == (size(operand) * size_of::<T>()) as isize;
    let is_plain = |operand: &Operand| {
        operand.dtype == T::DTYPE
            && operand.arrangement() == Packing::ByRows
            && !operand.conjugated
            && size(operand) > 0
    };
    let can_lend =
        |input: &Operand| is_plain(input) && (abuts(input) || input.strides[0] == 0) && input.start != output.start;
    if !(can_lend(first) && can_lend(second) && is_plain(output) && abuts(output)) {
        return None;
    }
    let at_once = (PIECE_BYTES / size_of::<T>()).div_ceil(size(output));
    let cost = nest.cost().saturating_add(nest.traffic());
    let outcome = nest.launch.context.share(nest.count, cost, 1, &|shards| {
        for shard in shards {
            let mut item = shard.start;
            while item < shard.end {
                let count = at_once.min(shard.end - item).min(nest.left_in_run(item));
                let len = |operand: &Operand| size(operand) * if operand.strides[0] == 0 { 1 } else { count };
                let start = |operand: &Operand| nest.locate(operand, item).cast::<T>();
                // SAFETY: these are whole items of one run, and no input is the output. That part of the output is in
                // this thread's shard, and is initialised before it is borrowed.
                let (inputs, output) = unsafe {
                    start(output).write_bytes(0, len(output));
                    (
                        [first, second].map(|it| from_raw_parts(start(it), len(it))),
                        from_raw_parts_mut(start(output), len(output)),
                    )
                };
                // The processor fetches the inputs ahead by itself, but clearing would wait for each line.
                prefetch(output.as_ptr_range().end, size_of_val(output));
                work(inputs, output);
                item += count;
            }
        }
        Ok(())
    });
    Some(outcome.map(|()| nest.launch.note_written()))
}
