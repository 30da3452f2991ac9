//! Draws a call from an op's signature.

use super::structured::{Family, Structured};
use super::values::{Random, numbers, tensor};
use crate::dtype::{DType, c128};
use crate::op::law::{Grid, Trial};
use crate::op::spec::{Along, AttrKind, Extent, InputSpec, Instance, Kind, Total, TypeRef};
use crate::op::{AttrValue, Op};
use crate::tensor::{AnyTensor, AnyView, Layout, Shape};
use proptest::prelude::*;
use std::fmt;

/// Cases stay this small, counting the elements of the largest input.
const MOST_ELEMENTS: usize = 12_000;

/// The part of a case that shrinks.
#[derive(Clone, Debug)]
pub(super) struct Outline {
    dims: Vec<usize>,
    batch: Vec<usize>,
    seed: u64,
}

impl Outline {
    pub fn strategy(op: &'static Op, rank: usize) -> impl Strategy<Value = Self> {
        let long = if matches!(op.0.kind, Kind::Axis(_)) { 41..=5000_usize } else { 121..=130 };
        // Only a long line can be folded.
        let weight = if op.0.has_lines { 3 } else { 1 };
        let dim = prop_oneof![2 => Just(0), 24 => 1..=5_usize, 8 => 6..=18_usize, 4 => 19..=40_usize, weight => long];
        // A total takes its items in blocks and shards.
        let many = if op.0.has_totals { 21..=3000_usize } else { 21..=300 };
        let axis = prop_oneof![1 => Just(0), 24 => 1..=3_usize, 6 => 4..=20_usize, 2 => many];
        let dims = (prop::collection::vec(dim, op.0.dims.len()), any::<bool>());
        (dims, prop::collection::vec(axis, rank), any::<u64>()).prop_map(|((dims, square), batch, seed)| {
            let dims = if square && !dims.is_empty() { vec![dims[0]; dims.len()] } else { dims };
            Self { dims, batch, seed }
        })
    }

    /// Outlines with one length shorter, or all the dimensions at once, the smallest first.
    pub fn smaller(&self) -> Vec<Self> {
        let below = |length: usize| (0..length).filter(move |&new| new < 9 || new == length / 2 || new + 1 == length);
        let mut smaller = Vec::new();
        for axis in 0..self.batch.len() {
            for length in below(self.batch[axis]) {
                let mut one = self.clone();
                one.batch[axis] = length;
                smaller.push(one);
            }
        }
        for (dim, &old) in self.dims.iter().enumerate() {
            for length in below(old) {
                let (mut one, all) = (self.clone(), self.dims.iter().map(|&own| own.min(length)).collect());
                one.dims[dim] = length;
                smaller.extend([Self { dims: all, ..self.clone() }, one]);
            }
        }
        smaller
    }
}

pub(super) struct Case {
    pub op: &'static Op,
    pub instance: &'static Instance,
    pub inputs: Vec<AnyTensor>,
    pub attrs: Vec<AttrValue<'static>>,
    /// Where the items' axes start in an axis op.
    pub axis: Option<usize>,
    /// Whether some numbers are not finite, or extreme, so that a law about accuracy need not hold.
    pub is_awkward: bool,
    /// Whether the matrices have structure, so that rounding may change a status, or a basis of repeated values.
    pub is_structured: bool,
    pub seed: u64,
    /// One that the test adds to that of the spec.
    pub law: Option<fn(&Trial) -> bool>,
}

impl Case {
    pub fn new(op: &'static Op, instance: &'static Instance, rank: usize, outline: &Outline) -> Self {
        let (spec, random) = (&op.0, &mut Random(outline.seed));
        let mut types = Vec::from_iter(spec.types.iter().map(|param| random.pick(param.allowed)));
        types[0] = instance.dtype;
        let attrs = spec.attrs.iter().map(|attr| match (attr.kind, attr.default) {
            (AttrKind::Bool, _) => AttrValue::Bool(random.one_in(2)),
            (AttrKind::Type(param), _) => AttrValue::DType(types[param]),
            (AttrKind::Complex, _) => AttrValue::DType(types[0].complex()),
            (_, Some(default)) if attr.examples.is_empty() || random.one_in(2) => default,
            (kind, _) if attr.examples.is_empty() => kind.example(),
            _ => random.pick(attr.examples),
        });
        let (attrs, is_awkward) = (attrs.collect(), instance.dtype.is_inexact() && random.one_in(4));
        // The 16-bit dtypes run the code of `f32`, and could not hold the inverse of a nearly singular matrix.
        let is_wide_float = instance.dtype.is_inexact() && instance.dtype.size() >= 4;
        let has_matrix = spec.inputs.iter().any(|input| input.core.len() == 2);
        let is_structured = is_wide_float && has_matrix && !is_awkward && outline.seed % 9 < 4;
        let (inputs, seed) = (Vec::new(), outline.seed);
        let mut case = Self { op, instance, inputs, attrs, axis: None, is_awkward, is_structured, seed, law: None };

        let signed_axis = random.below(2 * rank.max(1)) as i64 - rank as i64;
        if let Kind::Axis(along) = spec.kind {
            let axis = if let Along::Fixed(axis) = along { axis } else { signed_axis };
            case.axis = Some(axis.rem_euclid(rank as i64) as usize);
            if let Along::Attr(index) = along {
                case.attrs[index] = AttrValue::Int(axis);
            }
        }
        let batch = case.batch(rank, outline);
        for (slot, input) in spec.inputs.iter().enumerate() {
            let dtype = match input.dtype {
                TypeRef::Param(param) => types[param],
                TypeRef::Real => types[0].real(),
                TypeRef::Complex => types[0].complex(),
                TypeRef::Double => DType::F64,
                TypeRef::Bool => DType::Bool,
                TypeRef::Int => random.pick(&[DType::I16, DType::I32, DType::I64]),
            };
            case.inputs.push(match input.is_host() {
                true if spec.kind == Kind::Axis(Along::Input(slot)) => {
                    tensor(dtype, &[], vec![(signed_axis as f64).into()])
                }
                true => {
                    let stretch = c128::from(random.pick(&[1.0, 1.0, 1.0, 9.0]));
                    tensor(dtype, &[], vec![random.number(dtype, !dtype.is_inexact()) * stretch])
                }
                false => case.draw(input, dtype, &batch, outline, random),
            });
        }
        case
    }

    /// The outline's batch, cut down to fit the rank and the limit on size.
    fn batch(&self, rank: usize, outline: &Outline) -> Vec<usize> {
        let inputs = self.op.0.inputs.iter();
        let core = inputs.clone().map(|input| input.core.len()).max().unwrap_or(0);
        let item = inputs.map(|input| self.core(input, outline).iter().product()).max().unwrap_or(1);
        let mut room = MOST_ELEMENTS / usize::max(item, 1);
        let fit = |&length: &usize| {
            let length = length.min(room.max(1));
            room /= length.max(1);
            length
        };
        outline.batch[..rank - core].iter().map(fit).collect()
    }

    fn core(&self, input: &InputSpec, outline: &Outline) -> Vec<usize> {
        let length = |extent: &Extent| match *extent {
            Extent::Named(dim) => outline.dims[dim],
            Extent::Fixed(length) => length,
        };
        let mut core = Vec::from_iter(input.core.iter().map(length));
        if input.is_adjoint(&self.attrs) {
            core.reverse();
        }
        core
    }

    /// Most cases with tables have indices in range, so that their items get as far as the results.
    fn index_bound(&self, outline: &Outline) -> Option<usize> {
        let spec = &self.op.0;
        let read = spec.inputs.iter().filter(|input| input.is_table).map(|input| self.core(input, outline)[0]);
        // Only inference knows the length of one that is added into.
        let added = spec.outputs.iter().filter(|output| output.total == Some(Total::Scatter)).map(|_| 3);
        read.chain(added).min().filter(|&bound| bound > 0 && !outline.seed.is_multiple_of(4))
    }

    fn draw(
        &self,
        input: &InputSpec,
        dtype: DType,
        batch: &[usize],
        outline: &Outline,
        random: &mut Random,
    ) -> AnyTensor {
        let mut own = batch.to_vec();
        if self.op.0.has_lines && input.name != self.op.0.inputs[0].name && random.one_in(2) {
            own.truncate(if random.one_in(2) { 0 } else { batch.len() });
            own.iter_mut().for_each(|length| *length = if random.one_in(2) { 1 } else { *length });
        }
        if self.axis.is_none()
            && self.op.0.inputs.iter().filter(|input| !input.is_host()).count() > 1
            && random.one_in(2)
        {
            own.drain(..random.below(batch.len() + 1));
            own.iter_mut().for_each(|length| *length = if random.one_in(2) { 1 } else { *length });
        }
        let core = self.core(input, outline);
        let (rows, cols) = (core.first().copied().unwrap_or(1), core.get(1).copied().unwrap_or(1));
        let whole = !dtype.is_inexact() || (self.axis.is_some() && random.one_in(2));
        let indices = self.index_bound(outline).filter(|_| matches!(input.dtype, TypeRef::Param(1..) | TypeRef::Int));
        let mut all = Vec::new();
        for _ in 0..own.iter().product() {
            let item = match self.is_structured && core.len() == 2 && dtype.is_inexact() {
                _ if let Some(bound) = indices => Grid::from_fn(rows, cols, |_, _| random.below(bound) as f64),
                true => structured(dtype, rows, cols, random),
                false => Grid::from_fn(rows, cols, |_, _| random.number(dtype, whole)),
            };
            let (item, spoilt) =
                (input.sample.map_or(item.clone(), |sample| sample(item)), self.is_awkward && random.one_in(3));
            let spoil = |flat: usize| match spoilt && dtype.is_inexact() && random.one_in(rows * cols / 2 + 1) {
                true => random.awkward_number(),
                false => item[(flat / cols, flat % cols)],
            };
            all.extend((0..rows * cols).map(spoil));
        }
        let items_last = tensor(dtype, &[own.as_slice(), &core].concat(), all);
        let mut order = Vec::from_iter(0..own.len());
        let start = self.axis.unwrap_or(own.len()).min(own.len());
        order.splice(start..start, own.len()..own.len() + core.len());
        let moved = items_last.view().rearranged(|layout| Ok((layout.permuted(&order)?, 0))).expect("it is an order");
        moved.cast(dtype).expect("it is small")
    }

    /// A tensor with `core` axes per item, stretched over the whole batch if it broadcasts.
    pub fn stretched<'a>(&self, view: AnyView<'a>, core: usize, batch: &Shape) -> AnyView<'a> {
        let (start, rank) = (self.axis.unwrap_or(batch.len()), view.shape().len());
        let own_start = start.min(rank - core);
        let shape = [&batch[..start], &view.shape()[own_start..][..core], &batch[start..]].concat();
        let stretch = |layout: Layout| {
            // One that has no batch gets the axes that come after its row.
            let after = vec![1; batch.len() - start - (rank - core - own_start)];
            let strides = [layout.strides(), &vec![0; after.len()]].concat();
            Ok((Layout::strided(&[&layout.shape, &after[..]].concat(), &strides)?.broadcast(&shape)?, 0))
        };
        view.rearranged(stretch).expect("inference broadcast it")
    }

    /// One item of such a tensor, with the batch's axes kept at length 1.
    pub fn item<'a>(&self, view: AnyView<'a>, core: usize, batch: &Shape, mut index: usize) -> AnyView<'a> {
        let (start, mut view) = (self.axis.unwrap_or(batch.len()), self.stretched(view, core, batch));
        for (axis, &length) in batch.iter().enumerate().rev() {
            let (own, at) = (if axis < start { axis } else { axis + core }, index % length);
            view = view.rearranged(|layout| layout.sliced(own, at..at + 1, 1)).expect("it is within the batch");
            index /= length;
        }
        view
    }

    /// A total has no batch, and so is the same grid for every item.
    pub fn grid(&self, view: AnyView<'_>, core: usize, batch: &Shape, index: usize) -> Grid {
        let item = if view.shape().len() == core { view } else { self.item(view, core, batch, index) };
        let sides = &item.shape()[self.axis.unwrap_or(batch.len()).min(item.shape().len() - core)..][..core];
        let (rows, cols, entries) =
            (sides.first().copied().unwrap_or(1), sides.get(1).copied().unwrap_or(1), numbers(&item));
        Grid::from_fn(rows, cols, |i, j| entries[i * cols + j])
    }
}

fn structured(dtype: DType, rows: usize, cols: usize, random: &mut Random) -> Grid {
    let mut source = Structured::new(dtype, random.below(usize::MAX) as u64);
    let factor = c128::from(if random.one_in(3) { 1.0 } else { 0.25 + 1.75 * source.fraction() });
    let entries = source.draw(random.pick(Family::ALL), rows, cols);
    Grid::from_fn(rows, cols, |i, j| entries[i * cols + j] * factor)
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.op
            .0
            .inputs
            .iter()
            .zip(&self.inputs)
            .try_for_each(|(input, value)| writeln!(f, "{} = {value:?}", input.name))?;
        self.op.0.attrs.iter().zip(&self.attrs).try_for_each(|(attr, value)| writeln!(f, "{} = {value}", attr.name))
    }
}
