//! Draws arguments: mostly what the op takes, so that calls get past its checks.

use super::Choices;
use super::array::Array;
use opsmith::dtype::DType;
use opsmith::registry::{AttrValue, Op, Placeholder};
use std::mem::discriminant;

const TEXTS: [&str; 12] = ["", "exp", "log", "sqrt", "pow", "NHWC", "NCHW", "NDHWC", "NCDHW", "NHW\0", "αβγδ", "index"];
/// Just past the orders at which ops leave lanes, or change their algorithm.
const LARGE_ORDERS: [usize; 6] = [25, 33, 49, 81, 113, 129];

pub fn inputs(op: &'static Op, choices: &mut Choices) -> Vec<Array> {
    let main = choices.pick(op.inputs().next().unwrap().dtypes());
    let (batch, order) = match choices.below(60) {
        0..58 => {
            let rank = choices.pick(&[0, 1, 1, 1, 2, 3, 6, 8]);
            (Vec::from_iter((0..rank).map(|_| choices.length())), choices.length())
        }
        58 => (vec![1 + choices.below(2)], choices.pick(&LARGE_ORDERS)),
        // Enough work to share between threads.
        _ => (vec![2000 + choices.below(2000)], if op.inputs().any(|it| it.core_rank() == 2) { 4 } else { 48 }),
    };
    let other = choices.length();
    let draw = op.inputs().map(|input| {
        let usual = if input.dtypes().contains(&main) { main } else { choices.pick(input.dtypes()) };
        let mut shape = if input.is_host() { Vec::new() } else { batch.clone() };
        shape.iter_mut().for_each(|length| *length = if choices.one_in(15) { 1 } else { *length });
        for extent in input.core_shape() {
            let usual = extent.parse().unwrap_or(order);
            shape.push(choices.pick(&[usual, usual, usual, usual, usual, other, 1]));
        }
        let dtype = sometimes_spoiled(usual, &mut shape, choices);
        Array::new(dtype, shape, choices.one_in(2), choices)
    });
    draw.collect()
}

pub fn output(wanted: &Placeholder, choices: &mut Choices) -> Array {
    let mut shape = wanted.shape.to_vec();
    // Anything empty will do for an output that was not asked for.
    let dtype = if shape.contains(&0) { wanted.dtype } else { sometimes_spoiled(wanted.dtype, &mut shape, choices) };
    Array::new(dtype, shape, choices.one_in(12), choices)
}

fn sometimes_spoiled(dtype: DType, shape: &mut Vec<usize>, choices: &mut Choices) -> DType {
    match choices.below(30) {
        27 => return choices.pick(DType::ALL),
        28 => shape.insert(choices.below(shape.len() + 1), choices.length()),
        29 if !shape.is_empty() => drop(shape.remove(choices.below(shape.len()))),
        _ => {}
    }
    dtype
}

pub fn attributes(op: &'static Op, choices: &mut Choices) -> Vec<(&'static str, AttrValue<'static>)> {
    let draw = op.attributes().filter_map(|attr| {
        let kinds = [
            AttrValue::Bool(choices.one_in(2)),
            AttrValue::Int(choices.integer()),
            AttrValue::Float(choices.float(Some(2))),
            AttrValue::Str(choices.pick(&TEXTS)),
            AttrValue::DType(choices.pick(attr.dtypes().unwrap_or(DType::ALL))),
        ];
        if attr.default().is_some() && choices.one_in(3) {
            return None;
        }
        let fitting = *kinds.iter().find(|it| discriminant(*it) == discriminant(&attr.example()))?;
        Some((attr.name(), if choices.one_in(40) { choices.pick(&kinds) } else { fitting }))
    });
    draw.collect()
}
