//! Runs a graph on vector lanes, with the bits that the compiled body gives.
#![expect(unsafe_code)]

use super::axis::reduce::reduce;
use super::cursor::Cursor;
use super::shard::Shards;
use crate::dtype::{DType, Element, Value, bf16, f16};
use crate::error::Result;
use crate::graph::{
    Array, Binary, Cap, Graph, Location, Node, Operation, Reduction, Region, RowIndex, Type, Unary, Var,
};
use crate::lane::simd::{Lanes, Pair, Register, ScalarLane, Tiles, VectorIsa, Word};
use crate::lane::{Boolean, Float, Integer, Ring, Signed, Verdict, fit, select};
use crate::op::{Backend, Io, LoopNest, Operand, RowPlan, Slots, TracedBody};
use opsmith_macros::lanewise;
use std::mem::MaybeUninit;

/// The most numbers in the state of a reduction.
const MOST_FIELDS: usize = 16;

#[derive(Debug)]
pub(crate) struct Interpreter;

impl Backend for Interpreter {
    fn name(&self) -> &'static str {
        "interpreted"
    }

    fn run_body(&self, nest: &mut LoopNest<'_>, body: &TracedBody) -> Result<()> {
        let Some(graph) = body.divide(nest).then(|| body.graph(nest)).flatten() else { return nest.launch.decline() };
        if body.width == size_of::<f32>() { on_items::<f32>(nest, &graph) } else { on_items::<f64>(nest, &graph) }?;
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

fn on_items<W: Word + Element>(nest: &LoopNest<'_>, graph: &Graph) -> Result<()> {
    // Several registers at once share the cost of reading each node.
    match nest.isa().is_vector() {
        true => on_registers::<W::Block<Pair<W::Register<VectorIsa>>>, W>(nest, graph),
        false => on_registers::<W::Register<pulp::Scalar>, W>(nest, graph),
    }
}

#[lanewise]
fn on_registers<V: Register, S: Element>(nest: &LoopNest<'_>, graph: &Graph) -> Result<()> {
    let spec = nest.launch.arguments.spec;
    nest.launch.context.share(nest.count, nest.cost().saturating_add(graph.vars), V::LANES, &|shards: &Shards<'_>| {
        V::Isa::outlined(|| {
            let slots = Slots::new(nest, spec.inputs.len(), spec.outputs.len());
            let mut machine = Machine::<Lanes<V>>::new(nest, graph);
            Cursor::<V, S>::visit(nest, shards, slots, |io| {
                while io.has_group() {
                    machine.run_group(graph, io);
                    io.advance();
                }
            });
        });
        Ok(())
    })
}

fn on_rows<D: Element, W: Word>(nest: &LoopNest<'_>, reduction: &Reduction) -> Result<()> {
    let mut ready = Machine::<ScalarLane<W>>::new(nest, &reduction.graph);
    ready.run(&reduction.graph.nodes);
    let state = |machine: &Machine<'_, ScalarLane<W>>, vars: &[Var]| -> [_; MOST_FIELDS] {
        std::array::from_fn(|field| vars.get(field).map_or(Ring::zero(), |var| machine.registers[var.number()]))
    };
    let apply = |region: &Region, arguments: &[ScalarLane<W>]| {
        let mut machine = ready.clone();
        region.parameters.iter().zip(arguments).for_each(|(var, &value)| machine.registers[var.number()] = value);
        machine.run(&region.nodes);
        state(&machine, &region.results)
    };
    let fields = reduction.start.len();
    reduce::<D, _, _>(
        nest,
        state(&ready, &reduction.start),
        |element| apply(&reduction.lift, &[element]),
        |a, b| apply(&reduction.merge, &[&a[..fields], &b[..fields]].concat()),
        |all| apply(&reduction.finish, &all)[0],
    )
}

/// A group of items. An integer is kept as the bits of a real lane, and a truth value as the integer 0 or 1.
#[derive(Clone)]
struct Machine<'a, R: Float> {
    nest: &'a LoopNest<'a>,
    /// One of each for every variable.
    registers: Vec<R>,
    counters: Vec<usize>,
    /// Each slot's item by rows, and then the scratch arrays. Outputs are stored last, since one may be an input's memory.
    arrays: Vec<Vec<R>>,
    /// As a float and as an integer.
    position: [R; 2],
    verdict: Verdict<R>,
}

#[lanewise]
impl<'a, R: Float> Machine<'a, R> {
    fn new(nest: &'a LoopNest<'a>, graph: &Graph) -> Self {
        let (zero, mut arrays) = (R::zero(), Vec::new());
        let scratch = graph.scratch.iter().map(|(rows, width)| rows.among(&nest.dims) * width);
        for len in nest.operands.iter().map(|operand| operand.rows * operand.cols * operand.parts()).chain(scratch) {
            arrays.push(vec![zero; len]);
        }
        let (mut registers, counters) = (vec![zero; graph.vars], vec![0; graph.vars]);
        for &(var, bits) in &graph.constants {
            registers[var.number()] = Self::integer(bits.into());
        }
        Self { nest, registers, counters, arrays, position: [zero; 2], verdict: Verdict::clean() }
    }

    fn run_group(&mut self, graph: &Graph, io: &mut impl Io<Real = R>) {
        let (nest, inputs) = (self.nest, self.nest.launch.arguments.inputs.len());
        for (slot, operand) in nest.operands[..inputs].iter().enumerate().filter(|(_, it)| !it.start.is_null()) {
            let mut lanes = vec![MaybeUninit::uninit(); self.arrays[slot].len()];
            io.load(slot, &mut lanes);
            for (at, lane) in lanes.iter().enumerate() {
                // SAFETY: an `Io` fills all that it is given.
                self.arrays[slot][by_rows(operand, io.is_by_columns(slot), at)] = unsafe { lane.assume_init() };
            }
        }
        self.position = [io.position(), R::from_bits(io.position())];
        self.run(&graph.nodes);
        for (slot, operand) in nest.operands.iter().enumerate().skip(inputs).filter(|(_, it)| !it.start.is_null()) {
            let (array, is_by_columns) = (&self.arrays[slot], io.is_by_columns(slot));
            io.store(slot, &Vec::from_iter((0..array.len()).map(|at| array[by_rows(operand, is_by_columns, at)])));
        }
        io.report(self.verdict);
    }

    #[inline(never)]
    fn run(&mut self, nodes: &[Node]) {
        R::outlined(|| {
            for node in nodes {
                self.step(node);
            }
        });
    }

    fn step(&mut self, node: &Node) {
        match node {
            Node::Compute(result, operation) => {
                self.registers[result.number()] = self.compute(result.kind(), *operation);
            }
            Node::Load(vars, location) | Node::Store(vars, location) => {
                for (lane, var) in vars.iter().enumerate() {
                    let (array, at) = self.locate(*location, vars.len(), lane);
                    let (register, place) = (&mut self.registers[var.number()], &mut self.arrays[array][at]);
                    if matches!(node, Node::Load(..)) { *register = *place } else { *place = *register }
                }
            }
            Node::Require { ok, cause } => self.verdict = Verdict { ok: self.truth(*ok), cause: self.int(*cause) },
            Node::For(each) => {
                let (len, all) = (each.length.among(&self.nest.dims), true.into());
                self.assign(&each.end, &each.start, all);
                for taken in 0..len {
                    let counter = each.step.parameters[each.start.len()].number();
                    self.counters[counter] = if each.backwards { len - 1 - taken } else { taken };
                    self.advance(&each.end, &each.step, all);
                }
            }
            Node::While(until) => {
                let mut left = match until.cap {
                    Cap::Fixed(steps) => steps.into(),
                    Cap::Parameter(index) => self.number(index).int(),
                };
                let mut active = true.into();
                self.assign(&until.end, &until.start, active);
                loop {
                    self.advance(&until.end, &until.test, active);
                    active = self.truth(until.end[until.start.len()]);
                    if left == 0 || !active.maybe() {
                        break;
                    }
                    self.advance(&until.end, &until.step, active);
                    left -= 1;
                }
            }
        }
    }

    /// Passes the state of the `active` items through a region.
    fn advance(&mut self, state: &[Var], region: &Region, active: R::Mask) {
        self.assign(&region.parameters, state, true.into());
        self.run(&region.nodes);
        self.assign(state, &region.results, active);
    }

    fn assign(&mut self, to: &[Var], from: &[Var], active: R::Mask) {
        for (&to, &from) in to.iter().zip(from) {
            self.registers[to.number()] = select::<R>(active, self.real(from), self.real(to));
        }
    }

    /// The array and the place in it of one of the `width` lanes that a node moves.
    fn locate(&self, location: Location, width: usize, lane: usize) -> (usize, usize) {
        let (array, row) = match location {
            Location::Item(slot) => return (slot, lane),
            Location::Row(array, RowIndex::Fixed(row)) => (array, row),
            Location::Row(array, RowIndex::Counter(counter)) => (array, self.counters[counter.number()]),
        };
        match array {
            Array::Operand { slot, is_transposed } => {
                (slot, by_rows(&self.nest.operands[slot], is_transposed, row * width + lane))
            }
            Array::Scratch(index) => (self.nest.operands.len() + index, row * width + lane),
        }
    }

    fn compute(&self, kind: Type, operation: Operation) -> R {
        match (operation, kind) {
            (Operation::Unary(operator, a), _) => match operator {
                Unary::Neg if kind == Type::Int => R::from_bits(-self.int(a)),
                Unary::Neg => -self.real(a),
                Unary::Not => Self::bit(!self.truth(a)),
                Unary::Abs => self.real(a).abs(),
                Unary::Sqrt => self.real(a).sqrt(),
                Unary::Reinterpret => self.real(a),
                Unary::ToFloat => self.int(a).to_float(),
                Unary::ShiftLeft(bits) => R::from_bits(self.int(a).shift_left(bits)),
                Unary::ShiftRight(bits) => R::from_bits(self.int(a).shift_right(bits)),
            },
            (Operation::Binary(operator, a, b), _) => match operator {
                Binary::Div => self.real(a) / self.real(b),
                Binary::CopySign => self.real(a).copysign(self.real(b)),
                Binary::And => Self::bit(self.truth(a) & self.truth(b)),
                Binary::Or => Self::bit(self.truth(a) | self.truth(b)),
                _ if a.kind() == Type::Int => Self::ordered(operator, self.int(a), self.int(b), |it| R::from_bits(it)),
                _ => Self::ordered(operator, self.real(a), self.real(b), |it| it),
            },
            (Operation::MulAdd(a, b, c), _) => self.real(a).mul_add(self.real(b), self.real(c)),
            (Operation::Select(mask, yes, no), _) => select::<R>(self.truth(mask), self.real(yes), self.real(no)),
            (Operation::Parameter { index, .. }, Type::Int) => Self::integer(self.number(index).int()),
            (Operation::Parameter { index, part }, _) => {
                [self.number(index).re(), self.number(index).im()][part].into()
            }
            (Operation::Length(length), _) => Self::integer(length.among(&self.nest.dims) as i128),
            (Operation::Position, _) => self.position[usize::from(kind == Type::Int)],
        }
    }

    /// What floats and integers both have.
    fn ordered<T: Signed<Real = R>>(operator: Binary, a: T, b: T, kept: impl Fn(T) -> R) -> R {
        match operator {
            Binary::Add => kept(a + b),
            Binary::Sub => kept(a - b),
            Binary::Mul => kept(a * b),
            Binary::Lt => Self::bit(a.lt(b)),
            Binary::Le => Self::bit(a.le(b)),
            _ => Self::bit(a.eq(b)),
        }
    }

    fn number(&self, index: usize) -> Value {
        self.nest.launch.arguments.number(index).expect("the spec has a number there")
    }

    fn real(&self, var: Var) -> R {
        self.registers[var.number()]
    }

    fn int(&self, var: Var) -> R::Int {
        self.real(var).to_bits()
    }

    fn truth(&self, var: Var) -> R::Mask {
        self.int(var).ne(Ring::zero())
    }

    fn bit(truth: R::Mask) -> R {
        R::from_bits(truth.to_int())
    }

    fn integer(int: i128) -> R {
        R::from_bits(Ring::constant(Value::Int(fit::saturated::<R::Int>(int))))
    }
}

/// Where lane `at` of an item comes by rows, if it is counted by columns.
fn by_rows(operand: &Operand, is_by_columns: bool, at: usize) -> usize {
    let (element, part) = (at / operand.parts(), at % operand.parts());
    if is_by_columns {
        (element % operand.rows * operand.cols + element / operand.rows) * operand.parts() + part
    } else {
        at
    }
}
