//! The signatures of derived ops, and the checks on their calls.

use crate::error::{Error, ErrorKind, Result, ensure};
use crate::graph::Mode;
use crate::op::derived::Derivation;
use crate::op::spec::{AttrKind, AttrSpec, InputSpec, Instance, Kind, MAX_OPERANDS, OutputSpec, Role, Spec};
use crate::op::spec::{Total, TypeRef};
use crate::op::{Arguments, AttrValue, Op, Shapes};
use std::sync::{PoisonError, RwLock};

/// A set of slots has to fit a word.
const MOST_SLOTS: usize = 64;

impl Op {
    /// The op that takes cotangents of this one's outputs back to gradients of its inputs.
    ///
    /// Its inputs are this op's, and then `<output>_cotangent` for each float output. It gives `<input>_gradient` for
    /// each float input, with that input's shape, or with the shape `[0]` if the attribute `want_<input>` is false. A
    /// cotangent with the shape `[0]` stands for zeros. In the derivative of a derivative, the new names end in its order.
    ///
    /// # Errors
    /// [`Unimplemented`](ErrorKind::Unimplemented), with the reason, if the op has no derivative.
    pub fn pull_back(&'static self) -> Result<&'static Op> {
        self.0.derived(Mode::PullBack)
    }

    /// The op that takes tangents of this one's inputs on to tangents of its outputs.
    ///
    /// Its inputs are this op's, and then `<input>_tangent` for each float input, with that input's shape, or with the
    /// shape `[0]` for zeros. It gives `<output>_tangent` for each float output.
    ///
    /// # Errors
    /// As for [`pull_back`](Self::pull_back).
    pub fn push_forward(&'static self) -> Result<&'static Op> {
        self.0.derived(Mode::PushForward)
    }
}

fn leaked(text: String) -> &'static str {
    text.leak()
}

impl Spec {
    /// Each is made once, and lasts as its parent does.
    pub(crate) fn derived(&'static self, mode: Mode) -> Result<&'static Op> {
        static MADE: RwLock<Vec<&'static Op>> = RwLock::new(Vec::new());
        let is_it = |op: &&Op| op.0.derivation.is_some_and(|it| std::ptr::eq(it.parent, self) && it.mode == mode);
        if let Some(op) = MADE.read().unwrap_or_else(PoisonError::into_inner).iter().copied().find(is_it) {
            return Ok(op);
        }
        let refused = |why| Error::new(ErrorKind::Unimplemented, format_args!("it has no derivative, as {why}"));
        let op = Box::leak(Box::new(Op(self.derive(mode).map_err(|why| refused(why).in_op(self.name))?)));
        MADE.write().unwrap_or_else(PoisonError::into_inner).push(op);
        Ok(op)
    }

    pub(super) fn order(&self) -> usize {
        self.derivation.map_or(0, |derivation| derivation.parent.order() + 1)
    }

    /// The name and the dtype of a slot.
    pub(super) fn slot(&self, slot: usize) -> (&'static str, TypeRef) {
        match slot.checked_sub(self.inputs.len()) {
            None => (self.inputs[slot].name, self.inputs[slot].dtype),
            Some(output) => (self.outputs[output].name, self.outputs[output].dtype),
        }
    }

    fn derive(&'static self, mode: Mode) -> Result<Self, &'static str> {
        let count = self.inputs.len();
        let is_float = |&slot: &usize| self.is_differentiable(self.slot(slot).1);
        let floats = |slots: std::ops::Range<usize>| Vec::from_iter(slots.filter(is_float));
        let (inputs, outputs) = (floats(0..count), floats(count..count + self.outputs.len()));
        let (seeds, results, [what, seed, result]) = match mode {
            Mode::PullBack => (outputs, inputs, ["PullBack", "cotangent", "gradient"]),
            Mode::PushForward => (inputs, outputs, ["PushForward", "tangent", "tangent"]),
        };
        match () {
            () if seeds.is_empty() || results.is_empty() => return Err("no float goes in, or none comes out"),
            () if !self.is_portable && self.formula.is_none() => return Err("it has no body that may be traced"),
            () if results.len() > MAX_OPERANDS || count + seeds.len() + results.len() > MOST_SLOTS => {
                return Err("that would have too many inputs and outputs");
            }
            () => {}
        }
        let order = if self.order() > 0 { (self.order() + 1).to_string() } else { String::new() };
        let named = |slot: usize, noun: &str| leaked(format!("{}_{noun}{order}", self.slot(slot).0));

        let seeded = seeds.iter().map(|&slot| InputSpec {
            name: named(slot, seed),
            dtype: self.slot(slot).1,
            core: self.core(slot),
            role: Role::Tensor,
            adjoint_if: self.root().inputs.get(self.root_slot(slot)).and_then(|input| input.adjoint_if),
            is_hermitian: false,
            is_table: self.is_table(slot),
            sample: None,
        });
        let mut attrs = self.attrs.to_vec();
        let outputs = Vec::from_iter(results.iter().map(|&slot| {
            let wanted_if = slot.checked_sub(count).map_or(Some(attrs.len()), |output| self.outputs[output].wanted_if);
            if slot < count {
                let (name, default) = (leaked(format!("want_{}{order}", self.inputs[slot].name)), Some(true.into()));
                attrs.push(AttrSpec { name, default, kind: AttrKind::Bool, examples: &[] });
            }
            // The terms of any other sum are added after the kernel, as those of a shared gradient are.
            let total = self.is_table(slot).then_some(Total::Scatter);
            OutputSpec { name: named(slot, result), dtype: self.slot(slot).1, core: self.core(slot), wanted_if, total }
        }));
        let origins = (0..count).chain(seeds.iter().copied()).chain(results).collect();
        let summary = format!("The {result}s of `{}`, given its arguments and then {seed}s.", self.name);
        Ok(Self {
            name: leaked(format!("{}{what}", self.name)),
            doc: leaked(summary),
            kind: if matches!(self.kind, Kind::Sequence(_)) { Kind::Element } else { self.kind },
            inputs: Vec::from_iter(self.inputs.iter().copied().chain(seeded)).leak(),
            attrs: attrs.leak(),
            has_totals: outputs.iter().any(|output| output.total.is_some()),
            outputs: outputs.leak(),
            fallible: false,
            native: &[],
            long_dims: if matches!(self.kind, Kind::Axis(_)) { (1 << self.dims.len()) - 1 } else { self.long_dims },
            independent: None,
            infer,
            law: None,
            derivation: Some(Box::leak(Box::new(Derivation { parent: self, mode, origins, run: super::run::run }))),
            ..*self
        })
    }
}

fn infer(arguments: &Arguments<'_>, shapes: &mut Shapes) -> Result<&'static Instance> {
    let (spec, root) = (arguments.spec, arguments.of_root());
    let instance = root.infer(shapes)?;
    ensure!(instance.dtype.is_inexact(), "there is no derivative for the dtype {}", instance.dtype);
    for slot in (root.inputs.len()..spec.inputs.len()).filter(|&slot| !arguments.is_absent(slot)) {
        let (name, given, wanted) =
            (spec.inputs[slot].name, arguments.inputs[slot].view(), arguments.derived_shape(shapes, slot));
        let (dtype, like) = (shapes.dtype(spec.inputs[slot].dtype), root.spec.slot(spec.root_slot(slot)).0);
        if spec.has(slot, arguments.attrs) {
            ensure!(
                given.dtype() == dtype,
                "`{name}` must have the dtype {dtype} of `{like}`, but has {}",
                given.dtype()
            );
            ensure!(
                wanted == given.shape(),
                "`{name}` must have the shape {wanted:?} of `{like}`, but has {:?}",
                given.shape()
            );
        } else {
            ensure!(
                given.shape().contains(&0),
                "`{name}` is for what was not asked for, so must be empty, but has shape {:?}",
                given.shape()
            );
        }
    }
    Ok(instance)
}

/// Each attribute of `derived`: the parent's, and then whether each gradient is wanted.
pub(super) fn attrs_with<'a>(parent: &[AttrValue<'a>], wanted: impl Iterator<Item = bool>) -> Vec<AttrValue<'a>> {
    parent.iter().copied().chain(wanted.map(AttrValue::Bool)).collect()
}
