//! Runs a graph on vector lanes, with the bits that a compiled body would give.
//!
//! `draft` turns the graph into instructions, `program` gives those their registers, and a `machine` runs them.

mod draft;
mod machine;
mod program;

use super::axis::reduce::reduce;
use super::entry::Work;
use super::totals;
use crate::dtype::{DType, Element, bf16, f16};
use crate::error::Result;
use crate::graph::visit::each_node;
use crate::graph::{self, Graph, Location, Node, Reduction, Refusal, Region, Tracing, Var};
use crate::lane::Ring;
use crate::lane::simd::{Pair, Register, ScalarLane, Tiles, VectorIsa, Word};
use crate::op::{Backend, LineForm, LoopNest, Memo, RowPlan, TracedBody};
use machine::Machine;
use program::Program;
use std::sync::Arc;

/// The most numbers in the state of a reduction.
const MOST_FIELDS: usize = 16;
/// Past this for one item, its long rows would take too much memory in every lane.
const MOST_LANES_HELD: usize = 1 << 18;
/// Eight registers at once need a batch that fills them for several threads, and numbers that stay in the cache.
const LEAST_ITEMS_FOR_EIGHT: usize = 256;
const MOST_FOR_EIGHT: usize = 1024;

/// It refuses a graph beyond these limits.
#[derive(Debug)]
pub(crate) struct Interpreter(pub Tracing);

/// The first that holds for a group of items runs it. The last holds for all.
type Programs = Arc<[Program]>;

impl Backend for Interpreter {
    fn name(&self) -> &'static str {
        "interpreted"
    }

    fn run_body(&self, nest: &mut LoopNest<'_>, body: &TracedBody<'_>) -> Result<()> {
        static KNOWN: Memo<Result<Programs, Refusal>> = Memo::new(256);
        let fits = body.divide(nest, self.0);
        let key = [body.key(nest, 0), vec![self.0.most_vars as u64]].concat();
        let programs =
            KNOWN.get_or_make(&key, || Ok(if fits { self.programs(nest, body) } else { Err(Refusal::TooLarge) }))?;
        let programs = programs.map_err(|refusal| nest.launch.refused(refusal))?;
        if body.width == size_of::<f32>() {
            on_items::<f32>(nest, &programs)
        } else {
            on_items::<f64>(nest, &programs)
        }?;
        nest.launch.note_written();
        Ok(())
    }

    fn run_rows(&self, nest: &LoopNest<'_>, plan: RowPlan<'_>) -> Result<()> {
        let RowPlan::Reduce { fields: ..=MOST_FIELDS, trace, .. } = plan else { return nest.launch.decline() };
        match nest.operands[0].dtype {
            DType::F16 => on_rows::<f16, f32>(nest, &trace()),
            DType::BF16 => on_rows::<bf16, f32>(nest, &trace()),
            DType::F32 => on_rows::<f32, f32>(nest, &trace()),
            _ => on_rows::<f64, f64>(nest, &trace()),
        }?;
        nest.launch.note_written();
        Ok(())
    }
}

impl Interpreter {
    fn programs(&self, nest: &LoopNest<'_>, body: &TracedBody<'_>) -> Result<Programs, Refusal> {
        let graph = |speculates| body.graph(nest, Tracing { speculates, ..self.0 });
        let (usual, mut is_partial) = (graph(true)?, false);
        each_node(&usual.nodes, &mut |node| is_partial |= matches!(node, Node::Unless(_)));
        let general = is_partial.then(|| graph(false)).transpose()?;
        Ok([usual].into_iter().chain(general).map(Program::new).collect())
    }
}

/// Several registers at once share the cost of decoding each instruction, which is most of what it costs.
fn on_items<W: Word>(nest: &LoopNest<'_>, programs: &[Program]) -> Result<()> {
    type Four<V> = Pair<Pair<V>>;
    type Lone<W> = <W as Word>::Register<pulp::Scalar>;
    let held = programs[0].lanes_held(nest);
    let fills_eight = nest.count >= LEAST_ITEMS_FOR_EIGHT && held.saturating_add(programs[0].reals) <= MOST_FOR_EIGHT;
    #[cfg(target_arch = "x86_64")]
    if fills_eight && nest.isa().allows_wide() {
        return on_registers::<Pair<Four<W::Wide>>, crate::lane::simd::Avx512>(nest, programs);
    }
    match nest.isa().is_vector() {
        true if fills_eight => on_registers::<Pair<Four<W::Register<VectorIsa>>>, VectorIsa>(nest, programs),
        true if nest.count > 2 && held <= MOST_LANES_HELD => {
            on_registers::<Four<W::Register<VectorIsa>>, VectorIsa>(nest, programs)
        }
        true => on_registers::<Lone<W>, VectorIsa>(nest, programs),
        false => on_registers::<Lone<W>, pulp::Scalar>(nest, programs),
    }
}

/// The instructions of `I` serve even a lone item, for their fused multiply-add.
fn on_registers<V: Register, I: Tiles>(nest: &LoopNest<'_>, programs: &[Program]) -> Result<()> {
    let cost = programs[0].cost().saturating_add(programs[0].lanes_held(nest).saturating_mul(4));
    totals::share(nest, (cost, V::LANES), &|shards, totals| {
        let (work, mut machines) = (Work { shards, totals, form: LineForm::ACROSS }, Vec::new());
        while let Some(shard) = Some(work.next_shard()).filter(|shard| !shard.is_empty()) {
            for first in shard.clone().step_by(V::LANES) {
                for (nth, program) in programs.iter().enumerate() {
                    if nth == machines.len() {
                        machines.push(Machine::<V, I>::new(nest, totals, program)?);
                    }
                    if machines[nth].run_group(first..shard.end.min(first + V::LANES)) {
                        break;
                    }
                }
            }
        }
        Ok(())
    })
}

fn on_rows<D: Element, W: Word>(nest: &LoopNest<'_>, reduction: &Reduction) -> Result<()> {
    type State<W> = [ScalarLane<W>; MOST_FIELDS];
    let function = |parameters: &[Var], nodes: &[Node], results: &[Var]| {
        let (load, store) =
            (Node::Load(parameters.to_vec(), Location::Item(0)), Node::Store(results.to_vec(), Location::Item(1)));
        let nodes = [&reduction.graph.nodes[..], &[load], nodes, &[store]].concat();
        Program::new(Graph { nodes, ..graph::in_hand(|graph| graph.clone()) })
    };
    let of_region = |region: &Region| function(&region.parameters, &region.nodes, &region.results);
    let [lift, merge, finish] = [&reduction.lift, &reduction.merge, &reduction.finish].map(of_region);
    let apply = |program: &Program, arguments: &[ScalarLane<W>]| -> State<W> {
        let mut state = [Ring::zero(); MOST_FIELDS];
        Machine::<_, pulp::Scalar>::new(nest, None, program).expect("it is small").apply(arguments, &mut state);
        state
    };
    let fields = reduction.start.len();
    reduce::<D, _, _>(
        nest,
        apply(&function(&[], &[], &reduction.start), &[]),
        |element| apply(&lift, &[element]),
        |a, b| apply(&merge, &[&a[..fields], &b[..fields]].concat()),
        |all| apply(&finish, &all[..fields])[0],
    )
}
