//! What the conformance suite cannot say about derivatives: where they are special, of higher order, or refused.

mod bodies;
mod built_in;
mod calls;

use opsmith::dtype::{DType, c128};
use opsmith::registry::{AttrValue, Op};
use opsmith::{AnyTensor, Tensor};

/// Numbers from -1 to 1 with no pattern.
fn noise(seed: usize) -> impl FnMut() -> f64 {
    let mut state = seed as u64;
    move || {
        state = (state ^ state >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(0x632B_E59B_D9B4_E019);
        ((state ^ state >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    }
}

fn tensor(dtype: DType, shape: &[usize], entry: impl FnMut(usize) -> c128) -> AnyTensor {
    let entries = (0..shape.iter().product()).map(entry).collect();
    AnyTensor::from(Tensor::from_vec(entries, shape).unwrap()).view().cast(dtype).unwrap()
}

fn random(dtype: DType, shape: &[usize], seed: usize) -> AnyTensor {
    let mut next = noise(seed);
    tensor(dtype, shape, |_| c128::new(next(), next()))
}

fn entries(tensor: &AnyTensor) -> Vec<c128> {
    Tensor::<c128>::try_from(tensor.view().cast(DType::C128).unwrap()).unwrap().into_vec()
}

/// `a + factor * b`.
fn moved(a: &AnyTensor, factor: f64, b: &AnyTensor) -> AnyTensor {
    let (own, other) = (entries(a), entries(b));
    tensor(a.dtype(), a.shape(), |at| own[at] + other[at] * c128::from(factor))
}

fn norm(tensor: &AnyTensor) -> f64 {
    entries(tensor).iter().map(|entry| entry.re * entry.re + entry.im * entry.im).sum::<f64>().sqrt()
}

#[track_caller]
fn assert_near(got: &AnyTensor, wanted: &AnyTensor, tolerance: f64, what: &str) {
    assert_eq!(got.shape(), wanted.shape(), "{what}");
    assert!(
        norm(&moved(got, -1.0, wanted)) <= tolerance * norm(wanted).max(1e-3),
        "{what}: got {got:?}\nwanted {wanted:?}"
    );
}

#[track_caller]
fn assert_close(got: &[f64], wanted: &[f64], tolerance: f64) {
    let is_close =
        got.len() == wanted.len() && got.iter().zip(wanted).all(|(a, b)| (a - b).abs() <= tolerance * b.abs().max(1.0));
    assert!(is_close, "got {got:?}\nwanted {wanted:?}");
}

type Attrs<'a> = &'a [(&'a str, AttrValue<'a>)];

fn run(op: &'static Op, attrs: Attrs<'_>, inputs: &[AnyTensor]) -> Vec<AnyTensor> {
    let call = inputs.iter().fold(op.call(), |call, input| call.input(input));
    attrs.iter().fold(call, |call, &(name, value)| call.attr(name, value)).run().unwrap()
}

fn inner(a: &[AnyTensor], b: &[AnyTensor]) -> f64 {
    a.iter().flat_map(entries).zip(b.iter().flat_map(entries)).map(|(a, b)| (a.conj() * b).re).sum()
}

/// Holds both derivatives of an op, all of whose inputs and outputs are floats, to its differences along `tangents`.
#[track_caller]
fn assert_differentiable(op: &'static Op, attrs: Attrs<'_>, inputs: &[AnyTensor], tangents: &[AnyTensor]) {
    let what = format!("{} of {:?}{:?}", op.name(), inputs[0].dtype(), inputs[0].shape());
    let at =
        |step| run(op, attrs, &Vec::from_iter(inputs.iter().zip(tangents).map(|(x, along)| moved(x, step, along))));
    let changes = run(op.push_forward().unwrap(), attrs, &[inputs, tangents].concat());
    for ((before, after), change) in at(-1e-6).iter().zip(at(1e-6)).zip(&changes) {
        let difference = moved(&after, -1.0, before);
        assert_near(change, &moved(&difference, 5e5 - 1.0, &difference), 1e-5, &what);
    }
    let cotangents =
        Vec::from_iter(changes.iter().zip(90..).map(|(like, seed)| random(like.dtype(), like.shape(), seed)));
    let gradients = run(op.pull_back().unwrap(), attrs, &[inputs, &cotangents].concat());
    let (left, right) = (inner(&cotangents, &changes), inner(&gradients, tangents));
    assert!(
        (left - right).abs() <= 1e-9 * (1.0 + changes.iter().map(norm).sum::<f64>()),
        "{what}: {left} against {right}"
    );
}

/// The same for each of its two derivatives, which takes all four second ones.
#[track_caller]
fn assert_twice_differentiable(op: &'static Op, attrs: Attrs<'_>, inputs: &[AnyTensor], tangents: &[AnyTensor]) {
    assert_differentiable(op, attrs, inputs, tangents);
    let like = |all: &[AnyTensor], first: usize| {
        Vec::from_iter(all.iter().zip(first..).map(|(it, seed)| random(it.dtype(), it.shape(), seed)))
    };
    for (derived, seeds) in [(op.push_forward(), like(inputs, 30)), (op.pull_back(), like(&run(op, attrs, inputs), 40))]
    {
        assert_differentiable(
            derived.unwrap(),
            attrs,
            &[inputs, &seeds].concat(),
            &[tangents, &like(&seeds, 50)].concat(),
        );
    }
}
