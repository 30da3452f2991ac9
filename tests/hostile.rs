//! Calls every op through the registry with arbitrary dtypes, shapes, strides, values and attributes.
//!
//! Each call must give a result or an error that names the op. `OPSMITH_HOSTILE_CALLS` sets the calls per op, and
//! `OPSMITH_HOSTILE_SEED` chooses others.

use opsmith::dtype::{DType, c128};
use opsmith::registry::{self, AttrValue, Call, Op};
use opsmith::{AnyTensor, AnyView, Context, ErrorKind, Tensor};
use rayon::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

const FLOATS: [f64; 14] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    f64::NAN,
    f64::INFINITY,
    f64::NEG_INFINITY,
    1e-40,
    5e-324,
    1e-160,
    3e38,
    -1e160,
    f64::MAX,
    6e4,
];
const INTEGERS: [i64; 12] = [0, 1, -1, 2, 3, -2, 9, 32_768, 1 << 32, -(1 << 31), i64::MAX, i64::MIN];
const TEXTS: [&str; 8] = ["", "NHWC", "NCHW", "NDHWC", "NCDHW", "NHW\0", "αβγδ", "index"];
const HUGE: [usize; 3] = [1 << 31, 1 << 50, isize::MAX as usize];

/// SplitMix64 (Steele, Lea and Flood, 2014).
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((u128::from(mixed ^ (mixed >> 31)) * bound as u128) >> 64) as usize
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn length(&mut self) -> usize {
        match self.below(40) {
            0 | 1 => 0,
            2 => self.pick(&HUGE),
            3 => 6 + self.below(130),
            _ => 1 + self.below(5),
        }
    }

    fn float(&mut self, oddness: usize) -> f64 {
        if self.one_in(oddness) { self.pick(&FLOATS) } else { self.below(2001) as f64 / 500.0 - 2.0 }
    }
}

/// Memory, and a way of looking at it.
#[derive(Debug)]
struct Argument {
    memory: AnyTensor,
    shape: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
}

impl Argument {
    fn new(dtype: DType, shape: Vec<usize>, random: &mut Random) -> Self {
        let (mut strides, mut offset, mut len) = (vec![0; shape.len()], 0, 1);
        for (stride, &length) in strides.iter_mut().zip(&shape).rev() {
            let step =
                if length.saturating_mul(len) > 50_000 { 0 } else { random.pick(&[len, len, len, len + 1, 1, 0]) };
            let (reach, is_reversed) = (step * length.saturating_sub(1), random.one_in(5));
            (*stride, offset) = if is_reversed { (-(step as isize), offset + reach) } else { (step as isize, offset) };
            len += reach;
        }
        let oddness = random.pick(&[1, 4, 30, usize::MAX]);
        let memory = if dtype.is_inexact() {
            let numbers = (0..len).map(|_| c128::new(random.float(oddness), random.float(oddness)));
            AnyTensor::from(Tensor::from_vec(numbers.collect(), [len]).unwrap())
        } else {
            Tensor::from_vec((0..len).map(|_| random.pick(&INTEGERS)).collect(), [len]).unwrap().into()
        };
        Self { memory: memory.view().cast(dtype).unwrap(), shape, strides, offset }
    }

    #[expect(unsafe_code)]
    fn view(&mut self) -> opsmith::Result<AnyView<'_>> {
        let dtype = self.memory.dtype();
        let start = self.memory.as_mut_ptr().wrapping_add(self.offset * dtype.size());
        // SAFETY: `new` made the memory as long as the strides reach.
        unsafe { AnyView::from_raw_parts(start, dtype, &self.shape, &self.strides) }
    }
}

/// Mostly what the op takes, so that the calls get past its checks.
fn arguments(op: &'static Op, random: &mut Random) -> Vec<Argument> {
    let main = random.pick(op.inputs().next().unwrap().dtypes());
    let batch = Vec::from_iter((0..random.pick(&[0, 1, 1, 1, 2, 3, 6, 8])).map(|_| random.length()));
    let (order, other) = (random.length(), random.length());
    let draw = op.inputs().map(|input| {
        let usual = if input.dtypes().contains(&main) { main } else { random.pick(input.dtypes()) };
        let dtype = if random.one_in(25) { random.pick(DType::ALL) } else { usual };
        let mut shape = if input.is_host() { Vec::new() } else { batch.clone() };
        shape.extend((0..input.core_rank()).map(|_| random.pick(&[order, order, order, order, other, 1, 3])));
        match random.below(25) {
            0 => shape.insert(random.below(shape.len() + 1), random.length()),
            1 if !shape.is_empty() => drop(shape.remove(random.below(shape.len()))),
            _ => {}
        }
        Argument::new(dtype, shape, random)
    });
    draw.collect()
}

fn attributes(op: &'static Op, random: &mut Random) -> Vec<(&'static str, AttrValue<'static>)> {
    let draw = op.attributes().filter_map(|attr| {
        let kinds = [
            AttrValue::Bool(random.one_in(2)),
            AttrValue::Int(random.pick(&INTEGERS)),
            AttrValue::Float(random.float(2)),
            AttrValue::Str(random.pick(&TEXTS)),
            AttrValue::DType(random.pick(attr.dtypes().unwrap_or(DType::ALL))),
        ];
        let fitting = match (attr.default(), attr.dtypes()) {
            (_, Some(_)) => kinds[4],
            (Some(_), _) if random.one_in(3) => return None,
            (Some(default), _) => {
                *kinds.iter().find(|it| std::mem::discriminant(*it) == std::mem::discriminant(&default))?
            }
            (None, _) => kinds[1],
        };
        Some((attr.name(), if random.one_in(40) { random.pick(&kinds) } else { fitting }))
    });
    draw.collect()
}

fn elements(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &length| count.saturating_mul(length))
}

/// True if the call gave a result.
fn attempt(
    op: &'static Op,
    arguments: &mut [Argument],
    attrs: &[(&str, AttrValue<'static>)],
    with_status: bool,
) -> bool {
    let Ok(views) = arguments.iter_mut().map(Argument::view).collect::<Result<Vec<_>, _>>() else { return false };
    let context = Context::serial();
    let call = || {
        attrs
            .iter()
            .fold(views.iter().copied().fold(op.call(), Call::input), |call, &(name, value)| call.attr(name, value))
            .context(&context)
    };
    let inferred = call().infer();
    if let Ok(outputs) = &inferred {
        let largest = outputs.iter().map(|output| elements(&output.shape)).max().unwrap();
        let is_quick = largest < 200_000 && views.iter().all(|view| elements(view.shape()) < 200_000);
        // A valid call may take as long as it likes. Statuses for a huge empty batch are a huge output.
        if !(is_quick || largest == 0 || largest >= 1 << 50) || (with_status && largest == 0) {
            return false;
        }
    }
    match (inferred, if with_status { call().run_with_status().map(|(outputs, _)| outputs) } else { call().run() }) {
        (Ok(wanted), Ok(outputs)) => {
            assert!(wanted.iter().zip(&outputs).all(|(it, got)| (it.dtype, &*it.shape) == (got.dtype(), got.shape())));
            return true;
        }
        (Ok(_), Err(error)) => {
            let is_of_an_item = error.failure().is_some() && !with_status;
            assert!(
                error.op() == Some(op.name()) && (is_of_an_item || error.kind() == ErrorKind::ResourceExhausted),
                "{error:?}"
            );
        }
        (Err(wanted), outcome) => assert!(wanted.op() == Some(op.name()) && outcome.err() == Some(wanted)),
    }
    false
}

#[test]
fn every_call_gives_a_result_or_a_typed_error() {
    let setting = |name, default| std::env::var(name).map_or(default, |value: String| value.parse::<u64>().unwrap());
    let (calls, seed) = (setting("OPSMITH_HOSTILE_CALLS", 1500), setting("OPSMITH_HOSTILE_SEED", 1));
    Vec::from_iter(registry::built_in().ops()).into_par_iter().for_each(|op| {
        let results = (0..calls).filter(|call| {
            let random = &mut Random(seed << 32 | call);
            let (mut arguments, attrs, with_status) = (arguments(op, random), attributes(op, random), random.one_in(2));
            catch_unwind(AssertUnwindSafe(|| attempt(op, &mut arguments, &attrs, with_status)))
                .unwrap_or_else(|_| panic!("call {call} of {}: {attrs:?}, {with_status}\n{arguments:#?}", op.name()))
        });
        assert!(results.count() > 0, "no call of {} got past its checks", op.name());
    });
}
