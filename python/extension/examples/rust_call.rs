//! Times ops from Rust, for `benches/race/overhead.py` to set beside the same calls from Python.
//!
//! The arguments are an op's name and the shape of its `f32` input. Each line read is answered with the least seconds
//! of a few calls.

use opsmith::{AnyTensor, Tensor};
use std::time::{Duration, Instant};

const CALLS: usize = 3;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let op = opsmith::registry::built_in().find(&arguments.next().ok_or("expected an op")?)?;
    let shape = arguments.map(|length| length.parse()).collect::<Result<Vec<usize>, _>>()?;
    let &[.., rows, cols] = shape.as_slice() else { return Err("expected two axes or more".into()) };

    // The input that `overhead.py` builds: a dominant diagonal over a short cycle of values.
    let mut input = Tensor::<f32, _>::zeros(shape.as_slice())?;
    for (flat, element) in input.as_mut_slice().iter_mut().enumerate() {
        *element = if flat / cols % rows == flat % cols { 8 * cols } else { flat % 7 } as f32;
    }
    let (input, last_axis) = (AnyTensor::from(input), AnyTensor::from(Tensor::from_vec(vec![-1_i64], [0; 0])?));

    for _ in std::io::stdin().lines() {
        let mut least = Duration::MAX;
        for _ in 0..CALLS {
            let start = Instant::now();
            let call = op.call().input(&input);
            if op.inputs().len() > 1 { call.input(&last_axis) } else { call }.run()?;
            least = least.min(start.elapsed());
        }
        println!("{}", least.as_secs_f64());
    }
    Ok(())
}
