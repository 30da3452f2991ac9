//! Carries out a call of a derived op.
#![expect(unsafe_code)]

use super::sum::{Parts, Piece};
use super::trace::Tracer;
use super::{matrices, selection};
use crate::call::{Request, nothing};
use crate::cpu::interpreter::Interpreter;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::graph::{Pass, Refusal, Tracing};
use crate::op::derived::{Formula, FormulaCall};
use crate::op::spec::{Extent, Spec, TypeRef};
use crate::op::{Arguments, AttrValue, Backend, Launch, LoopNest, Operand, RowPlan, Shapes, Target, TracedBody};
use crate::tensor::{AnyInput, AnyView, AnyViewMut, Layout, MAX_RANK, Shape};
use std::sync::atomic::Ordering;

/// Up to this order one fused graph is quicker than the calls of a formula.
const LARGEST_FUSED: usize = 8;
/// On the host, so is the graph of a first derivative up to this order. It is used if the op's cost says that it takes
/// no longer to trace than the largest of the others.
const LARGEST_INTERPRETED: usize = 16;
const MOST_COST_INTERPRETED: u128 = 15_000;

pub(super) fn run(launch: &Launch<'_>) -> Result<()> {
    let (arguments, shapes) = (launch.arguments, launch.shapes);
    let (root, passes) = (arguments.of_root(), passes(arguments));
    let is_survey = matches!(launch.target, Target::Survey(_));
    let is_empty = |output| root.output_shape(shapes, output).contains(&0);
    if shapes.batch.contains(&0) || (0..root.spec.outputs.len()).all(is_empty) {
        let outputs = outputs(launch).into_iter().flatten().filter(|_| !is_survey);
        return { outputs }.try_for_each(|mut output| matrices::clear(&mut output, launch.context));
    }
    let is_on_host = matches!(launch.target, Target::Cpu | Target::Host(_));
    if selection::is_selection(root.spec) || !root.spec.is_portable {
        match root.spec.formula {
            _ if !is_on_host => return launch.decline(),
            None => return selection::run(launch, &passes, outputs(launch)),
            Some(formula) => return Call::new(launch, &passes, None).by_formula(formula),
        }
    }

    // Another algorithm may give vectors other signs, so the derivative has to run the one that the op did.
    let request = Request { spec: root.spec, context: launch.context, attrs: root.attrs, device: None };
    let is_native = !is_on_host && request.offer(Some(&Probe(launch.backend())), root.inputs)?.native.into_inner();
    let is_within = |most| (0..root.spec.dims.len()).all(|dim| root.spec.is_long(dim) || shapes.dims[dim] <= most);
    let is_cheap = || {
        let cost = (root.spec.cost)(&shapes.dims.map(|length| length.min(LARGEST_INTERPRETED) as u128));
        cost * if shapes.types[0].is_complex() { 4 } else { 1 } <= MOST_COST_INTERPRETED
    };
    let is_small =
        is_within(LARGEST_FUSED) || (is_on_host && passes.len() == 1 && is_within(LARGEST_INTERPRETED) && is_cheap());
    let by_graph = || Call::new(launch, &passes, root.spec.spread(&shapes.dims)).by_graph();
    let Some(formula) = root.spec.formula else {
        return if is_native { Err(launch.refused(Refusal::TooLarge)) } else { by_graph() };
    };
    if is_small && !is_native && !shapes.large {
        match by_graph() {
            Err(error) if error.kind() == ErrorKind::Unimplemented => {}
            Ok(()) if launch.report.declined.swap(false, Ordering::Relaxed) => {}
            outcome => return outcome,
        }
    }
    if is_survey { Ok(()) } else { Call::new(launch, &passes, None).by_formula(formula) }
}

/// Whether the author of the op that a call differentiates made that other than the derivative of its values.
#[cfg(feature = "conformance")]
pub(crate) fn stops_gradient(arguments: Arguments<'_>, shapes: &Shapes) -> bool {
    let spread = arguments.spec.root().spread(&shapes.dims);
    let tracer = Tracer { arguments, shapes, spread, passes: &[] };
    let tracing = Tracing { order: 1, width: tracer.width(), ..Tracing::FOR_INTERPRETER };
    let is_traced = arguments.spec.formula.is_none() && !selection::is_selection(arguments.spec.root());
    is_traced && crate::graph::record(tracing, || tracer.record()).is_ok_and(|(graph, ())| graph.stops_gradient)
}

/// From the root's derivative on.
fn passes(arguments: Arguments<'_>) -> Vec<Pass> {
    let specs = std::iter::successors(Some(arguments.spec), |spec| Some(spec.derivation?.parent));
    let mut passes = Vec::from_iter(specs.filter_map(|spec| {
        let (derivation, is_last) = (spec.derivation?, std::ptr::eq(spec, arguments.spec));
        let pairs = |slots: std::ops::Range<usize>| {
            slots.filter(|&slot| spec.has(slot, arguments.attrs)).map(|slot| (derivation.origins[slot], slot))
        };
        // An earlier seed still has a derivative where it is zero.
        let seeds = pairs(derivation.parent.inputs.len()..spec.inputs.len());
        let seeds = seeds.filter(|&(_, seed)| !(is_last && arguments.is_absent(seed))).collect();
        Some(Pass {
            mode: derivation.mode,
            seeds,
            results: pairs(spec.inputs.len()..derivation.origins.len()).collect(),
        })
    }));
    passes.reverse();
    passes
}

/// Those that are wanted.
fn outputs<'a>(launch: &Launch<'a>) -> Vec<Option<AnyViewMut<'a>>> {
    let Arguments { spec, attrs, .. } = launch.arguments;
    let wanted =
        (spec.inputs.len()..).zip(launch.outputs).map(|(slot, output)| spec.has(slot, attrs).then_some(output));
    // SAFETY: a launch's outputs are its own. They are only written, by one set of these views at a time.
    wanted.map(|output| output.map(|output| unsafe { AnyViewMut::from_raw(*output.raw()) })).collect()
}

/// Finds only whether a back end has a kernel of the op's own for a call.
#[derive(Debug)]
struct Probe<'a>(&'a dyn Backend);

impl Backend for Probe<'_> {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn run_body(&self, nest: &mut LoopNest<'_>, _: &TracedBody<'_>) -> Result<()> {
        nest.launch.report.native.store(self.0.is_native(nest), Ordering::Relaxed);
        Ok(())
    }

    fn run_rows(&self, _: &LoopNest<'_>, _: RowPlan<'_>) -> Result<()> {
        Ok(())
    }
}

/// A call with every tensor in one form: the axes of the batch that are longer than 1, and then those of an item.
struct Call<'a> {
    launch: &'a Launch<'a>,
    spec: &'static Spec,
    passes: &'a [Pass],
    /// The dimension that becomes the last axis of the batch.
    spread: Option<usize>,
}

impl<'a> Call<'a> {
    fn new(launch: &'a Launch<'a>, passes: &'a [Pass], spread: Option<usize>) -> Self {
        Self { launch, spec: launch.arguments.spec, passes, spread }
    }

    fn is_adjoint(&self, slot: usize) -> bool {
        let like = self.spec.root().inputs.get(self.spec.root_slot(slot));
        like.is_some_and(|input| input.is_adjoint(self.launch.arguments.attrs))
    }

    fn arranged(&self, slot: usize, layout: Layout) -> Result<(Layout, isize)> {
        let (shapes, extents) = (self.launch.shapes, self.spec.core(slot));
        let mut own = Vec::from_iter(layout.shape.iter().copied().zip(layout.strides));
        let start = self.launch.arguments.core_start(shapes, own.len(), extents.len());
        let mut core = Vec::from_iter(own.drain(start..start + extents.len()));
        let aligned = shapes.batch.iter().rev().map(|&length| (length, own.pop().unwrap_or((1, 0))));
        // Items that share a table add into it themselves, so it needs no terms.
        let widened = |(length, axis): (usize, (usize, isize))| match self.spec.total(slot) {
            Some(_) if axis.0 == 1 => (length, 0),
            _ => axis,
        };
        let mut axes = Vec::from_iter(aligned.filter(|&(length, _)| length > 1).map(widened));
        axes.reverse();
        if let Some(dim) = self.spread {
            let side = extents.iter().position(|&extent| extent == Extent::Named(dim));
            let side = side.map(|side| side ^ usize::from(self.is_adjoint(slot)));
            axes.push(side.map_or((1, 0), |side| std::mem::replace(&mut core[side], (1, 0))));
        }
        if axes.len() + core.len() > MAX_RANK {
            return Err(Error::unimplemented(format_args!("the batch {:?} has too many axes", shapes.batch)));
        }
        let (lengths, strides): (Vec<_>, Vec<_>) = axes.into_iter().chain(core).unzip();
        Ok((Layout::strided(&lengths, &strides)?, 0))
    }

    /// Hands `work` the call in pieces, in none of which an output is broadcast.
    fn in_pieces(&self, bytes_per_item: usize, work: &dyn Fn(Piece<'_, '_>) -> Result<()>) -> Result<()> {
        let Launch { arguments, shapes, .. } = *self.launch;
        let inputs = self.spec.inputs.iter().zip(arguments.inputs).enumerate().map(|(slot, (input, given))| {
            let is_given = !input.is_host() && !arguments.is_absent(slot) && self.spec.has(slot, arguments.attrs);
            is_given.then(|| given.view().rearranged(|layout| self.arranged(slot, layout))).transpose()
        });
        let outputs = (self.spec.inputs.len()..).zip(outputs(self.launch)).map(|(slot, output)| {
            output.map(|output| output.rearranged(|layout| self.arranged(slot, layout))).transpose()
        });
        let batch =
            shapes.batch.iter().copied().filter(|&length| length > 1).chain(self.spread.map(|dim| shapes.dims[dim]));
        let piece = Piece {
            batch: Shape::new(&Vec::from_iter(batch))?,
            inputs: inputs.collect::<Result<_>>()?,
            outputs: outputs.collect::<Result<_>>()?,
            context: self.launch.context,
        };
        match self.launch.target {
            Target::Survey(_) => work(piece),
            _ => Parts::new(self.launch, bytes_per_item, work).run(piece),
        }
    }

    fn by_graph(&self) -> Result<()> {
        let (launch, spec, root) = (self.launch, self.spec, self.launch.arguments.of_root());
        let mut shapes = Shapes { large: false, ..*launch.shapes };
        self.spread.into_iter().for_each(|dim| shapes.dims[dim] = 1);
        let tracer = Tracer { arguments: launch.arguments, shapes: &shapes, spread: self.spread, passes: self.passes };
        let is_absent = |&slot: &usize| launch.arguments.is_absent(slot) || !spec.has(slot, launch.arguments.attrs);
        let absent = Vec::from_iter((0..spec.inputs.len()).filter(is_absent));
        let mut variant = vec![if spec.instances[0].bodies.len() > 1 { launch.shapes.rank as u64 } else { 0 }];
        variant.extend(root.shape_key().filter(|_| spec.has_plain_values));
        let (trace, order) = (&|_: &LoopNest<'_>| tracer.record(), self.passes.len());
        let body = TracedBody { order, absent: &absent, variant: &variant, ..TracedBody::new(trace, tracer.width()) };

        // The nest knows only from its own switch that an output is not wanted.
        let mut attrs = launch.arguments.attrs.to_vec();
        for (slot, output) in (spec.inputs.len()..).zip(spec.outputs) {
            if let Some(switch) = output.wanted_if.filter(|_| !spec.has(slot, launch.arguments.attrs)) {
                attrs[switch] = AttrValue::Bool(false);
            }
        }
        let backend = match launch.target {
            Target::Cpu => &Interpreter(Tracing::FOR_INTERPRETER),
            _ => launch.backend(),
        };
        self.in_pieces(0, &|Piece { batch, inputs, outputs, context }| {
            let inputs = inputs.into_iter().enumerate().map(|(slot, input)| match input {
                None if spec.inputs[slot].is_host() => Ok((*launch.arguments.inputs[slot].view()).into()),
                None => {
                    let mut core = Vec::from_iter(spec.core(slot).iter().map(|&extent| shapes.length(extent)));
                    core.rotate_left(self.is_adjoint(slot).into());
                    AnyView::zeros(shapes.dtype(spec.inputs[slot].dtype), &core).map(AnyInput::from)
                }
                Some(view) => Ok(view.into()),
            });
            let outputs = (spec.inputs.len()..).zip(outputs).map(|(slot, output)| match output {
                Some(output) if self.is_adjoint(slot) => output.rearranged(|layout| Ok((layout.transposed(), 0))),
                output => Ok(output.unwrap_or_else(nothing)),
            });
            let (inputs, outputs) = (inputs.collect::<Result<Vec<_>>>()?, outputs.collect::<Result<Vec<_>>>()?);
            let shapes = Shapes { batch, axis: batch.len(), rank: batch.len(), ..shapes };
            let request = Request { spec, context, attrs: &attrs, device: None };
            let inner = Launch::new(request, launch.target, &inputs, &shapes, &outputs, None);
            let mut operands = vec![Operand::UNUSED; inputs.len() + outputs.len()];
            LoopNest::within(&inner, &mut operands, |nest| backend.run_body(nest, &body))?;
            // Nothing has been written, so nothing may be summed.
            if inner.is_declined() { Err(inner.refused(Refusal::TooLarge)) } else { Ok(()) }
        })
        .or_else(|error| match launch.target {
            Target::Device { .. } | Target::Survey(_) if error.kind() == ErrorKind::Unimplemented => launch.decline(),
            _ => Err(error),
        })
    }

    fn by_formula(&self, formula: Formula) -> Result<()> {
        let (launch, spec, root) = (self.launch, self.spec, self.launch.arguments.of_root());
        let is_complex = root.spec.outputs.iter().any(|output| output.dtype == TypeRef::Complex);
        let dtype = launch.shapes.dtype(if is_complex { TypeRef::Complex } else { TypeRef::Param(0) }).work();
        let entries = |slot| spec.core(slot).iter().map(|&extent| launch.shapes.length(extent)).product::<usize>();
        let largest = (0..spec.inputs.len() + spec.outputs.len()).map(entries).max().unwrap_or(0);
        let device = if let Target::Device { queue, .. } = launch.target { queue.device() } else { Device::Cpu };
        // About so many of its intermediate results are alive at a time.
        self.in_pieces(largest.saturating_mul(4 * dtype.size()), &|Piece { batch, inputs, outputs, context }| {
            let as_matrices = |layout| matrices::padded(layout, batch.len() + 2);
            let inputs = inputs.into_iter().map(|input| input.map(|view| view.rearranged(as_matrices)).transpose());
            let outputs = outputs.into_iter().map(|output| output.map(|view| view.rearranged(as_matrices)).transpose());
            let (inputs, outputs) = (inputs.collect::<Result<_>>()?, outputs.collect::<Result<_>>()?);
            let (passes, root_inputs) = (self.passes, root.inputs.len());
            formula(&mut FormulaCall { context, device, dtype, passes, inputs, outputs, root, root_inputs })
        })
    }
}
