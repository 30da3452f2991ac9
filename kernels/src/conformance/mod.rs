//! Property tests that any op must pass, generated from its spec.
//!
//! For each dtype and rank, seeded cases check that:
//!
//! - every instruction set, any number of threads, and each item alone give the same bits;
//! - strided, broadcast and owned inputs give what fresh row-major ones give;
//! - inferred shapes are the real ones, and every output element is written;
//! - the typed form and the registry agree;
//! - invalid arguments give an error, not a panic;
//! - the spec's `law` holds;
//! - a GPU, if there is one, gives the CPU's bits, statuses and errors, by the route that the registry reports.
//!
//! A reduction on a GPU agrees within a tolerance, and a cooperative kernel is held to the law. Where a spec's `large` function runs, results agree within a tolerance instead. A failing case is shrunk.

mod case;
mod device;
mod properties;
mod values;

use crate::op::Op;
use case::{Case, Outline};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};
use std::cell::Cell;
use std::fmt;
use std::io::Write;

/// Cases for each dtype and rank, unless `PROPTEST_CASES` says otherwise.
const CASES: u32 = 24;
/// Those of each dtype that also run on a GPU, unless `OPSMITH_CUDA_CASES` says otherwise. Each compiles a kernel.
const CUDA_CASES: u32 = 2;

/// The smallest case found that breaks a property.
#[derive(Clone, PartialEq, Eq)]
pub struct Violation(String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Violation {}

/// Tests every kernel of `op`. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` choose other cases, and
/// `OPSMITH_CUDA_CASES` how many of each dtype run on a GPU. With no GPU, it says on standard error that those were
/// skipped.
///
/// # Errors
/// If a property fails, or the op refuses every case of some dtype, so that nothing was tested.
pub fn check(op: &'static Op) -> Result<(), Violation> {
    let is_set = |name| std::env::var_os(name).is_some();
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if !is_set("PROPTEST_RNG_SEED") {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let ranks = op.0.ranks.0..=op.0.ranks.1;
    if !is_set("PROPTEST_CASES") {
        // An op with few ranks gets as many cases in all as one with many.
        config.cases = CASES * (8 / ranks.clone().count() as u32).max(1);
    }
    let (gpu_cases, mut gpu_ranks) = (gpu_cases(op), ranks.clone().cycle());
    let mut seeds = TestRunner::new(config);
    for instance in op.0.instances {
        let ran = Cell::new(false);
        // Successive dtypes start at different ranks, so that a few cases on the GPU cover them all.
        let on_gpu = Vec::from_iter(gpu_ranks.by_ref().take(gpu_cases as usize));
        for rank in ranks.clone() {
            let mut runner = TestRunner::new_with_rng(seeds.config().clone(), seeds.new_rng());
            let gpu_cases_left = Cell::new(on_gpu.iter().filter(|&&own| own == rank).count());
            let outcome = runner.run(&Outline::strategy(op, rank), |outline| {
                let case = Case::new(op, instance, rank, &outline);
                let had_results = properties::check(&case, gpu_cases_left.get() > 0)
                    .map_err(|why| TestCaseError::fail(format!("{why}\n{case}")))
                    // Every case that shrinking tries must then reach the GPU too.
                    .inspect_err(|_| gpu_cases_left.update(|left| left.saturating_mul(usize::MAX)))?;
                gpu_cases_left.update(|left| left.saturating_sub(had_results.into()));
                ran.set(ran.get() || had_results);
                Ok(())
            });
            outcome.map_err(|error| Violation(format!("{}<{}, rank {rank}>: {error}", op.name(), instance.dtype)))?;
        }
        if !ran.get() {
            let advice = "give its inputs a `#[sample(..)]`, or its attributes `examples`";
            return Err(Violation(format!("{} refused every case of {}; {advice}", op.name(), instance.dtype)));
        }
    }
    Ok(())
}

fn gpu_cases(op: &Op) -> u32 {
    match crate::cuda::device_count() {
        Ok(_) => std::env::var("OPSMITH_CUDA_CASES").ok().and_then(|count| count.parse().ok()).unwrap_or(CUDA_CASES),
        Err(why) => {
            // Written directly, since a test harness hides `eprintln!`.
            let _ = writeln!(std::io::stderr(), "skipped: {} on CUDA, as {why}", op.name());
            0
        }
    }
}
