//! Property tests that any op must pass, generated from its spec.
//!
//! For each dtype and rank, seeded cases check that:
//!
//! - every instruction set, any number of threads, and each item alone give the same bits;
//! - the traced graph, run by an interpreter, gives those bits too;
//! - strided, broadcast and owned inputs give what fresh row-major ones give;
//! - a total is the sum of what the items give alone;
//! - inferred shapes are the real ones, and every output element is written;
//! - the typed form and the registry agree;
//! - invalid arguments give an error, not a panic;
//! - the spec's `law` holds;
//! - its push-forward agrees with differences in `f64`, unless the body stops a gradient, and its pull-back with that;
//! - a GPU, if there is one, gives the CPU's bits, statuses and errors, by the route that the registry reports.
//!
//! A third of the cases with matrices draw them with structure: orthogonal, clustered, of low rank, graded, defective
//! and so on, each times a random factor.
//!
//! Results agree within a tolerance instead where a spec's `large` function runs, for a reduction or a total on a GPU, and
//! for the graph of an op with lines. A cooperative kernel is held to the law. A failing case is shrunk and printed.

mod case;
mod derivatives;
mod device;
mod properties;
#[doc(hidden)]
pub mod structured;
mod values;

use crate::call::backends;
use crate::device::Device;
use crate::dtype::DType;
use crate::op::Op;
use crate::op::law::Trial;
use case::{Case, Outline};
use properties::Quota;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
use std::cell::Cell;
use std::fmt;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Cases for each dtype and rank, unless `PROPTEST_CASES` says otherwise.
const CASES: u32 = 24;
/// Those of each dtype that also run on a GPU, unless a variable says otherwise. Each compiles a kernel.
const GPU_CASES: usize = 2;

/// Those of each dtype whose derivatives are checked. Most of the checks need `f64`.
const DERIVATIVE_CASES: usize = 4;
const DOUBLE_DERIVATIVE_CASES: usize = 24;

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
/// `OPSMITH_CUDA_CASES` and `OPSMITH_OPENCL_CASES` how many of each dtype run on the first device of each kind. By
/// default that is two on CUDA, and one of one dtype on OpenCL. With no such device, it says on standard error that those
/// were skipped.
///
/// # Errors
/// If a property fails, or the op refuses every case of some dtype, so that nothing was tested.
pub fn check(op: &'static Op) -> Result<(), Violation> {
    run(op, None)
}

/// The same with one more law, such as a comparison with a reference that only your tests depend on.
///
/// # Errors
/// As for [`check`].
pub fn check_with(op: &'static Op, law: fn(&Trial) -> bool) -> Result<(), Violation> {
    run(op, Some(law))
}

fn run(op: &'static Op, law: Option<fn(&Trial) -> bool>) -> Result<(), Violation> {
    let is_set = |name| std::env::var_os(name).is_some();
    let mut config = Config { failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    if !is_set("PROPTEST_RNG_SEED") {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let ranks = op.0.ranks.0..=op.0.ranks.1;
    if !is_set("PROPTEST_CASES") {
        // An op with few ranks gets as many cases in all as one with many.
        config.cases = CASES * (8 / ranks.clone().count() as u32).max(1);
    }
    let (gpus, mut gpu_ranks) = (gpus(op), ranks.clone().cycle());
    let devices = Vec::from_iter(gpus.iter().map(|gpu| gpu.device));
    let mut seeds = TestRunner::new(config);
    for instance in op.0.instances {
        let (ran, gpu_cases_run) = (Cell::new(false), Cell::new(0));
        let gpus = Vec::from_iter(gpus.iter().filter(|gpu| gpu.only.is_none_or(|only| only == instance.dtype)));
        let gpu_cases = gpus.iter().map(|gpu| gpu.cases).max();
        // Successive dtypes start at different ranks, so that a few cases on the GPU cover them all.
        let on_gpu = Vec::from_iter(gpu_ranks.by_ref().take(gpu_cases.unwrap_or(0)));
        let derivatives =
            Quota { cases: Cell::new(0), gpus: Cell::new(if instance.dtype == DType::F32 { &devices } else { &[] }) };
        let quota = if instance.dtype.real() == DType::F64 { DOUBLE_DERIVATIVE_CASES } else { DERIVATIVE_CASES };
        for rank in ranks.clone() {
            derivatives.cases.set(quota.div_ceil(ranks.clone().count()));
            let mut runner = TestRunner::new_with_rng(seeds.config().clone(), seeds.new_rng());
            let gpu_cases_left = Cell::new(on_gpu.iter().filter(|&&own| own == rank).count());
            let check = |outline: &Outline| {
                let case = Case { law, ..Case::new(op, instance, rank, outline) };
                let wanting = gpus.iter().filter(|gpu| gpu_cases_left.get() > 0 && gpu_cases_run.get() < gpu.cases);
                let gpus = &Vec::from_iter(wanting.map(|gpu| gpu.device));
                without_panic(|| properties::check(&case, gpus, &derivatives))
                    .map_err(|why| format!("{}<{}, rank {rank}>: {why}\n{case}", op.name(), instance.dtype))
            };
            let outcome = runner.run(&Outline::strategy(op, rank), |outline| {
                let had_results = check(&outline).map_err(TestCaseError::fail)?;
                gpu_cases_run.update(|run| run + usize::from(had_results && gpu_cases_left.get() > 0));
                gpu_cases_left.update(|left| left.saturating_sub(had_results.into()));
                ran.set(ran.get() || had_results);
                Ok(())
            });
            match outcome {
                Ok(()) => {}
                Err(TestError::Fail(why, outline)) => return Err(shrunk(outline, why.to_string(), check)),
                Err(TestError::Abort(why)) => return Err(Violation(why.to_string())),
            }
        }
        if !ran.get() {
            let advice = "give its inputs a `#[sample(..)]`, or its attributes `examples`";
            return Err(Violation(format!("{} refused every case of {}; {advice}", op.name(), instance.dtype)));
        }
    }
    Ok(())
}

/// Proptest would keep each length within the range that it was drawn from.
fn shrunk(mut outline: Outline, mut why: String, check: impl Fn(&Outline) -> Result<bool, String>) -> Violation {
    while let Some(smaller) = outline.smaller().into_iter().find_map(|next| Some((check(&next).err()?, next))) {
        (why, outline) = smaller;
    }
    Violation(why)
}

fn without_panic(check: impl FnOnce() -> Result<bool, String>) -> Result<bool, String> {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(format!("it panicked: {}", message.unwrap_or("with no message")))
    })
}

/// The first device of a kind, and the cases that it runs.
struct Gpu {
    device: Device,
    cases: usize,
    /// It runs only this dtype, if there is one.
    only: Option<DType>,
}

/// Those that there are.
fn gpus(op: &Op) -> Vec<Gpu> {
    let found = backends::ALL.into_iter().filter_map(|(device, backend)| {
        let kind = device.kind().to_uppercase();
        let asked = std::env::var(format!("OPSMITH_{kind}_CASES")).ok().and_then(|count| count.parse().ok());
        if asked == Some(0) {
            return None;
        }
        if let Err(why) = backends::of(device).and_then(|backend| backend.device_count()) {
            // Written directly, since a test harness hides `eprintln!`.
            let _ = writeln!(std::io::stderr(), "skipped: {} on {kind}, as {why}", op.name());
            return None;
        }
        if asked.is_none() && backend?.compiles_slowly() {
            let only = op.0.instances.iter().map(|instance| instance.dtype).min_by_key(|&dtype| dtype != DType::F32);
            return Some(Gpu { device, cases: 1, only });
        }
        Some(Gpu { device, cases: asked.unwrap_or(GPU_CASES), only: None })
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    use crate::error::Result;
    use crate::op::spec::{Compiled, Instance, Spec};
    use crate::op::{LoopNest, Op};
    use opsmith_macros::op;
    use std::sync::LazyLock;

    #[op(devices(cpu))]
    fn negate<T: Index>(x: T) -> T {
        -x
    }

    /// No spec can leave an output unwritten, so this fault is planted in a kernel that claims to have written it.
    fn idle_on_reversed_inputs(nest: &mut LoopNest<'_>) -> Result<()> {
        let is_reversed = nest.launch.arguments.inputs[0].view().strides().iter().any(|&stride| stride < 0);
        nest.launch.note_written();
        if is_reversed { Ok(()) } else { (Negate::op().0.instances[0].bodies[0].on_cpu)(nest) }
    }

    static FAULTY: LazyLock<Op> = LazyLock::new(|| {
        let spec = &Negate::op().0;
        let mut instances = Vec::from_iter(spec.instances.iter().map(|instance| Instance { ..*instance }));
        instances[0].bodies = &[Compiled { on_cpu: idle_on_reversed_inputs, traced: None }];
        Op(Spec {
            instances: instances.leak(),
            infer: |arguments, shapes| arguments.infer_as(&FAULTY, shapes),
            ..*spec
        })
    });

    #[test]
    fn an_unwritten_output_is_caught() {
        let report = super::check(&FAULTY).unwrap_err().to_string();
        assert!(report.contains("strided inputs and outputs"), "{report}");
    }
}
