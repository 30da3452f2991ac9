//! Records the graph of a derived op: the root's body, and then each derivative of that.

use crate::call::Request;
use crate::dtype::DType;
use crate::error::Result;
use crate::error::abandon::abandon;
use crate::graph::derivative::{Form, differentiate, sweep};
use crate::graph::visit::{add_inputs, each_node};
use crate::graph::{self, Array, Length, Location, Node, Pass, Refusal, RowIndex, Type};
use crate::op::rows::ROW;
use crate::op::spec::{Extent, Kind, Spec, TypeRef};
use crate::op::{Arguments, Backend, Context, LoopNest, RowPlan, Shapes, TracedBody};
use crate::tensor::{AnyInput, AnyView};

/// A call of a derived op, as far as its graph depends on it.
pub(super) struct Tracer<'a> {
    pub arguments: Arguments<'a>,
    /// The root's, but with one position along `spread`.
    pub shapes: &'a Shapes,
    pub spread: Option<usize>,
    pub passes: &'a [Pass],
}

impl Tracer<'_> {
    /// A plan takes its row in order, which in single precision would drift with its length. A position needs the digits too.
    pub fn width(&self) -> usize {
        match self.arguments.spec.root().kind {
            Kind::Axis(_) if !self.arguments.spec.has_lines => size_of::<f64>(),
            Kind::Sequence(_) => size_of::<f64>(),
            _ => self.shapes.types[0].work().real().size(),
        }
    }

    pub fn record(&self) {
        let (spec, root) = (self.arguments.spec, self.arguments.of_root());
        graph::open([]);
        match self.record_root(root) {
            Ok(true) => {}
            Ok(false) => graph::refuse(Refusal::NotDifferentiable("an op with no body")),
            Err(error) => abandon(error),
        }
        let mut nodes = graph::close(Vec::new()).nodes;
        add_inputs(&mut nodes, root.inputs.len(), spec.inputs.len() - root.inputs.len());
        let forms =
            Vec::from_iter((0..root.inputs.len() + root.spec.outputs.len()).map(|slot| self.form(&nodes, slot)));

        let mut parents = Vec::from_iter(std::iter::successors(Some(spec), |it| Some(it.derivation?.parent)).skip(1));
        for pass in self.passes {
            let parent = parents.pop().expect("each pass has one");
            let form = |slot: usize| match forms[parent.root_slot(slot)] {
                Form::Whole { rows, cols, parts, is_hermitian, is_term } => {
                    Form::Whole { rows, cols, parts, is_hermitian: is_hermitian && slot < root.inputs.len(), is_term }
                }
                rows => rows,
            };
            graph::open([]);
            differentiate(nodes, parent.inputs.len(), pass, &form, parents.is_empty());
            nodes = graph::close(Vec::new()).nodes;
        }
        nodes.into_iter().for_each(graph::push);
    }

    /// False if it has nothing to trace.
    fn record_root(&self, root: Arguments<'_>) -> Result<bool> {
        let is_widened = matches!(root.spec.kind, Kind::Axis(_)) && !root.spec.has_lines;
        let inputs = root.spec.inputs.iter().zip(root.inputs).map(|(input, given)| {
            let view = *given.view();
            let dtype = match input.dtype {
                TypeRef::Param(0) | TypeRef::Real if is_widened && view.dtype().is_complex() => DType::C128,
                TypeRef::Param(0) | TypeRef::Real if is_widened => DType::F64,
                _ => view.dtype(),
            };
            if input.is_host() {
                view.cast(dtype).map(AnyInput::from)
            } else {
                AnyView::zeros(dtype, view.shape()).map(AnyInput::from)
            }
        });
        let request = Request { spec: root.spec, context: &Context::serial(), attrs: root.attrs, device: None };
        let report = request.offer(Some(&Recorder(self.spread)), &inputs.collect::<Result<Vec<_>>>()?)?;
        Ok(!report.declined.into_inner())
    }

    fn form(&self, nodes: &[Node], slot: usize) -> Form {
        let (spec, mut swept_side) = (self.arguments.spec, None);
        let (root, mut is_whole) = (spec.root(), false);
        if root.is_table(slot) {
            return Form::Table;
        }
        each_node(nodes, &mut |node| match *node {
            Node::Load(_, location) | Node::Store(_, location) => match location {
                Location::Row(Array::Operand { slot: own, is_transposed }, _) if own == slot => {
                    swept_side = Some(is_transposed.into())
                }
                Location::Item(own) => is_whole |= own == slot,
                _ => {}
            },
            _ => {}
        });
        let side = |side: usize| root.core(slot).get(side).copied().unwrap_or(Extent::Fixed(1));
        let parts = 1 + usize::from(self.shapes.dtype(root.slot(slot).1).is_complex());
        // The body may never look at a long input.
        match swept_side
            .or((0..2).find(|&own| !is_whole && matches!(length(spec, self.shapes, side(own)), Length::Dim(_))))
        {
            Some(own) => Form::Rows {
                length: length(spec, self.shapes, side(own)),
                width: self.shapes.length(side(1 - own)) * parts,
                is_transposed: own == 1,
            },
            None => Form::Whole {
                rows: self.shapes.length(side(0)),
                cols: self.shapes.length(side(1)),
                parts,
                is_hermitian: root.inputs.get(slot).is_some_and(|input| input.is_hermitian),
                is_term: root.total(slot).is_some(),
            },
        }
    }
}

fn length(spec: &Spec, shapes: &Shapes, extent: Extent) -> Length {
    match extent {
        Extent::Named(dim) if spec.is_long(dim) || matches!(spec.kind, Kind::Axis(_)) => Length::Dim(dim),
        _ => Length::Fixed(shapes.length(extent)),
    }
}

/// Leaves a call's nodes in the graph in hand. It has the dimension of which that takes one position at a time.
#[derive(Debug)]
struct Recorder(Option<usize>);

impl Backend for Recorder {
    fn name(&self) -> &'static str {
        "traced"
    }

    fn run_body(&self, nest: &mut LoopNest<'_>, body: &TracedBody<'_>) -> Result<()> {
        self.0.into_iter().for_each(|dim| nest.spread(dim));
        (body.trace)(nest);
        Ok(())
    }

    fn run_rows(&self, nest: &LoopNest<'_>, plan: RowPlan<'_>) -> Result<()> {
        let (spec, output) = (nest.launch.arguments.spec, nest.launch.arguments.inputs.len());
        let element = |row| {
            let vars = graph::fresh(vec![Type::Real; nest.operands[ROW].parts()]);
            graph::push(Node::Load(
                vars.clone(),
                Location::Row(Array::Operand { slot: ROW, is_transposed: false }, row),
            ));
            vars
        };
        match plan {
            RowPlan::Reduce { trace, .. } => {
                let (reduction, len) = (trace(), length(spec, nest.launch.shapes, spec.core(ROW)[0]));
                let state = sweep(len, reduction.start.clone(), &|state, row| {
                    reduction.merge.inline(&[state, &reduction.lift.inline(&element(row))].concat())
                });
                graph::push(Node::Store(reduction.finish.inline(&state), Location::Item(output)));
            }
            RowPlan::Gather(sources) => {
                graph::in_hand(|graph| graph.depends_on_lengths = true);
                for (at, &source) in sources.iter().enumerate() {
                    let place =
                        Location::Row(Array::Operand { slot: output, is_transposed: false }, RowIndex::Fixed(at));
                    graph::push(Node::Store(element(RowIndex::Fixed(source)), place));
                }
            }
            _ => return nest.launch.decline(),
        }
        Ok(())
    }
}
