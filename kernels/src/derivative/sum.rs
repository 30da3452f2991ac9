//! Sums the gradient of an input that is broadcast, in bounded memory and in a tree that depends only on the shapes.
//!
//! The batch is halved until the gradients of a piece's items fit a buffer.
#![expect(unsafe_code)]

use crate::call::Terms;
use crate::error::Result;
use crate::op::spec::Kind;
use crate::op::{Context, Launch, Target};
use crate::tensor::{AnyView, AnyViewMut, Layout, Queue, Shape};
use std::cell::Cell;

/// A piece is small enough for the cache, and large enough to be worth waking threads, or a launch.
const PIECE_BYTES_ON_HOST: usize = 8 << 20;
const PIECE_BYTES_ON_DEVICE: usize = 256 << 20;
/// So many items are never split, since threads need something to share.
const FEW_ITEMS: usize = 16;

/// Some of a call's items. Each tensor starts with the axes of the batch, where it may have the length 1.
pub(super) struct Piece<'a, 'v> {
    pub batch: Shape,
    pub inputs: Vec<Option<AnyView<'a>>>,
    pub outputs: Vec<Option<AnyViewMut<'v>>>,
    pub context: &'a Context,
}

pub(super) struct Parts<'a> {
    launch: &'a Launch<'a>,
    queue: Option<&'a dyn Queue>,
    /// What `work` needs of its own.
    bytes_per_item: usize,
    work: &'a dyn Fn(Piece<'_, '_>) -> Result<()>,
    done: Cell<f64>,
}

impl<'a> Parts<'a> {
    pub fn new(launch: &'a Launch<'a>, bytes_per_item: usize, work: &'a dyn Fn(Piece<'_, '_>) -> Result<()>) -> Self {
        let queue = if let Target::Device { queue, .. } = launch.target { Some(queue) } else { None };
        Self { launch, queue, bytes_per_item, work, done: Cell::new(0.0) }
    }

    pub fn run(&self, piece: Piece<'_, '_>) -> Result<()> {
        if self.bytes_per_item == 0 && piece.outputs.iter().flatten().all(|output| !is_summed(output, &piece.batch)) {
            return (self.work)(piece);
        }
        self.halve(Piece { context: &self.launch.context.quiet(), ..piece }, 1.0)
    }

    /// The piece is that `share` of the call.
    fn halve(&self, mut piece: Piece<'_, '_>, share: f64) -> Result<()> {
        let (batch, context) = (piece.batch, piece.context);
        let summed = piece.outputs.iter().flatten().filter(|output| is_summed(output, &batch)).map(AnyViewMut::raw);
        let bytes =
            summed.map(|raw| raw.layout.shape[batch.len()..].iter().product::<usize>() * raw.dtype.work().size());
        let (items, bytes) = (batch.iter().product::<usize>(), bytes.fold(self.bytes_per_item, usize::saturating_add));
        let most = if self.queue.is_some() { PIECE_BYTES_ON_DEVICE } else { PIECE_BYTES_ON_HOST };
        // An item of a sequence knows its position only among all of them.
        let is_sequence = matches!(self.launch.arguments.spec.root().kind, Kind::Sequence(_));
        if items.saturating_mul(bytes) <= most || items <= FEW_ITEMS || is_sequence {
            let inputs = std::mem::take(&mut piece.inputs);
            self.summing(&mut piece, &batch, &mut |outputs| {
                (self.work)(Piece { batch, inputs: inputs.clone(), outputs, context })
            })?;
            self.done.set(self.done.get() + share);
            self.launch.context.progress().filter(|_| self.queue.is_none()).inspect(|report| report(self.done.get()));
            return Ok(());
        }

        // Halves along an axis that nothing is summed over need no buffer.
        let is_free = |axis: usize| piece.outputs.iter().flatten().all(|output| output.raw().layout.shape[axis] > 1);
        let axis = (0..batch.len()).filter(|&axis| batch[axis] > 1).min_by_key(|&axis| !is_free(axis));
        let axis = axis.expect("there are many items");
        let middle = if batch[axis] < 128 { batch[axis] / 2 } else { (batch[axis] / 2).next_multiple_of(32) };
        let (inputs, mut pair) = (std::mem::take(&mut piece.inputs), Shape::from_fn(batch.len(), |_| 1));
        pair[axis] = 2;
        let is_shared =
            Vec::from_iter(piece.outputs.iter().map(|it| it.as_ref().is_some_and(|it| is_summed(it, &pair))));
        self.summing(&mut piece, &pair, &mut |mut outputs| {
            [0..middle, middle..batch[axis]].into_iter().enumerate().try_for_each(|(nth, half)| {
                let own =
                    |layout: Layout| layout.sliced(axis, if layout.shape[axis] > 1 { half.clone() } else { 0..1 }, 1);
                let inputs = inputs.iter().map(|input| input.map(|view| view.rearranged(own)).transpose());
                let outputs = outputs.iter_mut().zip(&is_shared).map(|(output, &is_shared)| {
                    let part =
                        |layout: Layout| if is_shared { layout.sliced(axis, nth..nth + 1, 1) } else { own(layout) };
                    output.as_mut().map(|view| view.view_mut().rearranged(part)).transpose()
                });
                let batch = Shape::from_fn(batch.len(), |at| if at == axis { half.len() } else { batch[at] });
                let (inputs, outputs) = (inputs.collect::<Result<_>>()?, outputs.collect::<Result<_>>()?);
                self.halve(Piece { batch, inputs, outputs, context }, share / 2.0)
            })
        })
    }

    /// Has `fill` write the outputs, each as wide as `batch` at least, and then sums those that are narrower.
    fn summing(
        &self,
        piece: &mut Piece<'_, '_>,
        batch: &Shape,
        fill: &mut dyn FnMut(Vec<Option<AnyViewMut<'_>>>) -> Result<()>,
    ) -> Result<()> {
        let terms = piece.outputs.iter().map(|output| {
            let summed = output.as_ref().filter(|output| is_summed(output, batch));
            summed.map(|output| Terms::new(output.raw(), batch, self.queue)).transpose()
        });
        let mut terms = terms.collect::<Result<Vec<_>>>()?;
        let views = piece.outputs.iter_mut().zip(&mut terms).map(|(output, terms)| match terms {
            Some(terms) => Some(terms.view_mut()),
            None => output.as_mut().map(AnyViewMut::view_mut),
        });
        fill(views.collect())?;
        for (output, terms) in piece.outputs.iter_mut().zip(terms) {
            if let (Some(output), Some(terms)) = (output, terms) {
                // SAFETY: `fill` has written them.
                unsafe { terms.sum_into(output, piece.context) }?;
            }
        }
        Ok(())
    }
}

fn is_summed(output: &AnyViewMut<'_>, batch: &Shape) -> bool {
    output.raw().layout.shape.iter().zip(batch.iter()).any(|(&own, &length)| own == 1 && length > 1)
}
