//! Runs a reduction on a device: its start, lift, merge and finish are traced into the shared loops over rows.

use super::{lane_source, numbers, replace, symbols};
use crate::cuda::axis::{ROWS, Sharing};
use crate::cuda::job::Job;
use crate::cuda::memo::Memo;
use crate::driver::{Finished, Walk};
use crate::error::Result;
use crate::lane::{Float, State};
use opsmith_gpu::Kernel;
use opsmith_gpu::program::{define, in_hand, record, statement};

/// Runs the body of an axis op, whose lanes need a program to go into.
pub fn plan_on_device(walk: &Walk<'_>, body: fn(&Walk<'_>) -> Result<Finished>) -> Result<()> {
    record(|| body(walk).map(drop)).1.unwrap_or_else(|| walk.launch.decline())
}

pub(crate) fn run<T: Float, S: State + Copy>(
    job: Job<'_>,
    mut start: S,
    lift: impl Fn(T) -> S,
    merge: impl Fn(S, S) -> S,
    finish: impl Fn(S) -> T,
) -> Result<()> {
    let fields = symbols(&mut start);
    let braced = |mut state: S| {
        format!("State{{{}}}", String::from_iter(symbols(&mut state).iter().map(|it| format!("{it}, "))))
    };
    let argument = |name: &str| {
        let mut state = start;
        replace(&mut state, &mut |field, like| define(like.kind(), format_args!("{name}.field{field}")));
        state
    };
    let width = if T::FRACTION_BITS < 32 { 4 } else { 8 };
    launch(job, width, fields.len() * width, &|| {
        let declared = fields.iter().enumerate().map(|(field, symbol)| format!("{:?} field{field}; ", symbol.kind()));
        statement(format_args!("struct State {{ {}}};\nState state = {};", String::from_iter(declared), braced(start)));
        statement(format_args!("const auto lift = [&](Real x) {{"));
        let mut element = T::zero();
        replace(&mut element, &mut |_, like| define(like.kind(), format_args!("x")));
        let lifted = braced(lift(element));
        statement(format_args!("return {lifted};\n}};\nconst auto merge = [&](State a, State b) {{"));
        let merged = braced(merge(argument("a"), argument("b")));
        statement(format_args!("return {merged};\n}};\nconst auto finish = [&](State all) {{"));
        let result = symbols(&mut finish(argument("all")))[0];
        statement(format_args!("return {result};\n}};"));
    })
}

fn launch(job: Job<'_>, width: usize, state_bytes: usize, trace: &dyn Fn()) -> Result<()> {
    static KERNELS: Memo<Kernel> = Memo::new();
    let (sharing, arguments) = (Sharing::of(job), &job.walk.launch.arguments);
    let (constants, mut key) = (sharing.constants(state_bytes), job.trace_key(0));
    key.extend(constants.map(|(_, value)| value as u64));
    let kernel = KERNELS.get_or_make(&key, || {
        trace();
        let traced = in_hand(|program| format!("{}{}", program.constants, program.statements));
        let loops = include_str!("../source/reduce.cu");
        let code = format!(
            "{}{ROWS}{loops}\nKERNEL(THREADS) {{\n{traced}reduce(call, state, lift, merge, finish);\n}}\n",
            lane_source(width)
        );
        job.compile(arguments.spec.name, &constants, numbers::word_count(arguments), &code)
    })?;
    sharing.run(job, state_bytes, |geometry, words| job.launch(kernel, geometry, &numbers::after(words, arguments)))
}
