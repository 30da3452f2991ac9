//! Host arguments and numeric attributes as a kernel's arguments, so that a new value compiles nothing.
//!
//! They follow the driver's own words. Each input, then each attribute, has three: as an integer, and as the bits of
//! the real and imaginary parts in double precision.

use super::replace;
use crate::dtype::Value;
use crate::lane::{Limit, Ring};
use crate::op::Arguments;
use opsmith_gpu::program::{Length, Type, define};

const DRIVER_WORDS: usize = 3;

pub(super) fn words(arguments: &Arguments<'_>) -> impl Iterator<Item = u64> {
    (0..arguments.inputs.len() + arguments.attrs.len()).flat_map(|index| {
        let value = arguments.number(index).unwrap_or(Value::Int(0));
        [value.int().clamp(i64::MIN.into(), i64::MAX.into()) as u64, value.re().to_bits(), value.im().to_bits()]
    })
}

pub(super) fn after(driver: [u64; DRIVER_WORDS], arguments: &Arguments<'_>) -> Vec<u64> {
    driver.into_iter().chain(words(arguments)).collect()
}

pub(super) fn word_count(arguments: &Arguments<'_>) -> usize {
    first_word(arguments.inputs.len() + arguments.attrs.len())
}

fn first_word(index: usize) -> usize {
    DRIVER_WORDS + 3 * index
}

pub(crate) fn parameter<T: Ring>(index: usize) -> T {
    let (mut lane, word) = (T::zero(), first_word(index));
    replace(&mut lane, &mut |part, zero| match zero.kind() {
        Type::Int => define(Type::Int, format_args!("saturated<Int>(call.words[{word}])")),
        _ => define(Type::Real, format_args!("Real(with_bits<f64>(call.words[{}]))", word + 1 + part)),
    });
    lane
}

pub(super) fn limit(limit: Limit) -> String {
    limit.parameter.map_or_else(|| limit.steps.to_string(), |index| format!("call.words[{}]", first_word(index)))
}

pub(crate) fn length<T: Ring>(length: Length) -> T {
    let mut lane = T::zero();
    replace(&mut lane, &mut |_, _| define(Type::Int, format_args!("saturated<Int>({length})")));
    lane
}
