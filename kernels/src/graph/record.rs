//! Builds a graph while a body runs. Lanes are `Copy` and carry no reference, so the graph in hand belongs to the thread.

use super::{Array, Graph, Length, Node, Operation, Region, Rule, Type, Unary, Var};
use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// What a graph is recorded for.
#[derive(Clone, Copy, Debug)]
pub struct Tracing {
    pub most_vars: usize,
    /// The most entries in a matrix.
    pub most_entries: usize,
    /// Whether to leave out what is rarely needed, behind a [`Node::Unless`].
    pub speculates: bool,
    /// How many times it is going to be differentiated.
    pub order: usize,
    /// Bytes in a real lane.
    pub width: usize,
}

impl Tracing {
    /// A device's compiler takes time that grows faster than the graph, and a larger matrix is far past its registers.
    pub const FOR_COMPILER: Self = Self { most_vars: 24_000, most_entries: 256, speculates: false, order: 0, width: 8 };
    pub const FOR_INTERPRETER: Self = Self { most_vars: 2_000_000, most_entries: 1024, ..Self::FOR_COMPILER };
}

impl Default for Tracing {
    fn default() -> Self {
        Self::FOR_COMPILER
    }
}

/// Why there is no graph.
#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    TooLarge,
    /// The body needs this, which has no derivative.
    NotDifferentiable(&'static str),
}

/// Variables that the recorder holds for a value that has to stay `Copy`.
#[derive(Clone, Copy, Debug)]
pub struct Kept(u32);

#[derive(Default)]
struct Recorder {
    graph: Graph,
    tracing: Tracing,
    /// The regions that are not yet closed, outermost first.
    open: Vec<Region>,
    /// How many of those are the derivatives of rules.
    rules_open: usize,
    constants: HashMap<(Type, i64), Var>,
    kept: Vec<Vec<Var>>,
    refusal: Option<Refusal>,
}

thread_local!(static IN_HAND: RefCell<Recorder> = RefCell::default());

/// Runs `work` with a new graph in hand.
pub(crate) fn record<T>(tracing: Tracing, work: impl FnOnce() -> T) -> Result<(Graph, T), Refusal> {
    let outer = IN_HAND.replace(Recorder { tracing, ..Recorder::default() });
    let (outcome, recorder) = (catch_unwind(AssertUnwindSafe(work)), IN_HAND.replace(outer));
    match (outcome, recorder.refusal) {
        (Ok(result), None) => Ok((recorder.graph, result)),
        (Err(panic), _) if !panic.is::<Refusal>() => resume_unwind(panic),
        (_, refusal) => Err(refusal.unwrap_or(Refusal::TooLarge)),
    }
}

pub(crate) fn in_hand<T>(work: impl FnOnce(&mut Graph) -> T) -> T {
    IN_HAND.with_borrow_mut(|recorder| work(&mut recorder.graph))
}

pub(crate) fn tracing() -> Tracing {
    IN_HAND.with_borrow(|recorder| recorder.tracing)
}

/// Ends the trace. A build that cannot unwind runs the body to its end.
pub fn refuse(refusal: Refusal) {
    IN_HAND.with_borrow_mut(|recorder| recorder.give_up(refusal));
}

/// Says that the body is making a matrix, which ends the trace if that is too large.
#[inline(never)]
pub fn note_matrix(entries: usize) {
    if entries > tracing().most_entries {
        refuse(Refusal::TooLarge);
    }
}

/// A new array, with `width` variables in each row.
pub fn scratch(rows: Length, width: usize) -> Array {
    declare(rows, width, false)
}

pub(super) fn declare(rows: Length, width: usize, is_zeroed: bool) -> Array {
    let array = in_hand(|graph| graph.add_scratch((rows, width)));
    push(Node::Declare { array, is_zeroed });
    Array::Scratch(array)
}

/// New variables, for a node or a region to define.
pub(crate) fn fresh(kinds: impl IntoIterator<Item = Type>) -> Vec<Var> {
    IN_HAND.with_borrow_mut(|recorder| kinds.into_iter().map(|kind| recorder.var(kind)).collect())
}

pub(crate) fn push(node: Node) {
    IN_HAND.with_borrow_mut(|recorder| recorder.push(node));
}

#[inline(never)]
pub(crate) fn compute(kind: Type, operation: Operation) -> Var {
    IN_HAND.with_borrow_mut(|recorder| {
        let result = recorder.var(kind);
        recorder.push(Node::Compute(result, operation));
        result
    })
}

#[inline(never)]
pub(crate) fn constant(kind: Type, bits: i64) -> Var {
    IN_HAND.with_borrow_mut(|recorder| {
        if let Some(&known) = recorder.constants.get(&(kind, bits)) {
            return known;
        }
        let new = recorder.var(kind);
        recorder.constants.insert((kind, bits), new);
        recorder.graph.constants.push((new, bits));
        new
    })
}

/// Starts a region that takes the later nodes, and gives its parameters.
pub(crate) fn open(kinds: impl IntoIterator<Item = Type>) -> Vec<Var> {
    let parameters = fresh(kinds);
    open_with(parameters.clone());
    parameters
}

pub(super) fn open_with(parameters: Vec<Var>) {
    IN_HAND.with_borrow_mut(|recorder| recorder.open.push(Region { parameters, ..Region::default() }));
}

pub(crate) fn close(results: Vec<Var>) -> Region {
    Region { results, ..IN_HAND.with_borrow_mut(|recorder| recorder.open.pop()).expect("a region is open") }
}

pub fn keep(vars: Vec<Var>) -> Kept {
    IN_HAND.with_borrow_mut(|recorder| {
        recorder.kept.push(vars);
        Kept(recorder.kept.len() as u32 - 1)
    })
}

impl Kept {
    pub fn vars(self) -> Vec<Var> {
        IN_HAND.with_borrow(|recorder| recorder.kept[self.0 as usize].clone())
    }
}

/// Whether what is recorded now needs its rules. A derivative is itself differentiated one time fewer than its value,
/// which is what lets a rule use the function that it belongs to.
#[inline(never)]
pub fn wants_rules() -> bool {
    IN_HAND.with_borrow(|recorder| recorder.rules_open < recorder.tracing.order)
}

/// Runs `work` for one more order of derivatives.
pub(super) fn differentiating<T>(work: impl FnOnce() -> T) -> T {
    IN_HAND.with_borrow_mut(|recorder| recorder.tracing.order += 1);
    let result = work();
    IN_HAND.with_borrow_mut(|recorder| recorder.tracing.order -= 1);
    result
}

/// The same value, with no derivative.
#[inline(never)]
pub(crate) fn stopped(var: Var) -> Var {
    let is_needed = var.kind() == Type::Real && tracing().order > 0;
    if is_needed { compute(Type::Real, Operation::Unary(Unary::Stop, var)) } else { var }
}

/// From the outputs of a rule and the tangents of its inputs, to those of the outputs.
type Derivative<'a> = &'a mut dyn FnMut(&[Var], &[Var]) -> Vec<Var>;

/// Gives `values` a rule, and gives what stands for them from now on.
pub fn attach(inputs: &[Var], values: &[Var], derivative: Derivative<'_>) -> Vec<Var> {
    let is_real = |var: &Var| var.kind() == Type::Real;
    let renewed =
        |vars: &[Var]| Vec::from_iter(vars.iter().map(|v| if is_real(v) { fresh([Type::Real])[0] } else { *v }));
    let reals = |vars: &[Var]| Vec::from_iter(vars.iter().copied().filter(is_real));
    let (outputs, tangents) = (renewed(values), renewed(inputs));
    open_with(reals(&tangents));
    IN_HAND.with_borrow_mut(|recorder| recorder.rules_open += 1);
    let results = derivative(&outputs, &tangents);
    IN_HAND.with_borrow_mut(|recorder| recorder.rules_open -= 1);
    assert!(results.len() == values.len(), "a derivative differs in shape from its value");
    let derivative = close(reals(&results));
    push(Node::Rule(Box::new(Rule {
        inputs: reals(inputs),
        values: reals(values),
        outputs: reals(&outputs),
        derivative,
    })));
    outputs
}

impl Recorder {
    fn var(&mut self, kind: Type) -> Var {
        if self.graph.vars >= self.tracing.most_vars {
            self.give_up(Refusal::TooLarge);
        }
        self.graph.add_var(kind)
    }

    fn push(&mut self, node: Node) {
        if self.refusal.is_none() {
            self.open.last_mut().map_or(&mut self.graph.nodes, |region| &mut region.nodes).push(node);
        }
    }

    fn give_up(&mut self, refusal: Refusal) {
        self.refusal.get_or_insert(refusal);
        if cfg!(panic = "unwind") {
            resume_unwind(Box::new(refusal));
        }
    }
}
