use libtest_mimic::{Completion, Trial};
use opsmith::__private::gpu;
use opsmith::dtype::{Element, c128};
use opsmith::rank::Ranked;
use opsmith::{Context, Cpu, Cuda, OpenCl, Place, Range, Result, Tensor};
use std::cell::{Cell, RefCell};
use std::process::Command;
use std::sync::LazyLock;

pub const GPU: Cuda = Cuda(0);

/// A call in this context either runs on the device or fails.
pub static STRICT: LazyLock<Context> = LazyLock::new(|| Context::new().with_strict(true));

pub fn is_simulated() -> bool {
    std::env::var_os("CUDA_SIM").is_some()
}

/// A kind of device, for the tests that every kind has to pass.
pub trait Tested: Place {
    const FIRST: Self;

    /// If so, the test counts as ignored.
    fn is_lacking() -> bool;
    /// How many kernels whose name holds `word` this process has compiled.
    fn compilations(word: &str) -> usize;
}

impl Tested for Cuda {
    const FIRST: Self = GPU;

    fn is_lacking() -> bool {
        lacks_gpu()
    }

    fn compilations(word: &str) -> usize {
        compilations(word)
    }
}

impl Tested for OpenCl {
    const FIRST: Self = Self(0);

    fn is_lacking() -> bool {
        opsmith::opencl::device_count().map_err(skip).is_err()
    }

    fn compilations(word: &str) -> usize {
        opsmith::__private::opencl::Device::open(0).unwrap().sources_with(word)
    }
}

/// Lists a module's tests, and after a semicolon those for each kind of device. One that is left out is dead code.
macro_rules! tests {
    ($($test:ident)* $(; $($shared:ident)*)?) => {
        pub const TESTS: &[(&str, fn())] = &[
            $((concat!(module_path!(), "::", stringify!($test)), $test),)*
            $($(
                (concat!(module_path!(), "::cuda::", stringify!($shared)), $shared::<opsmith::Cuda>),
                (concat!(module_path!(), "::opencl::", stringify!($shared)), $shared::<opsmith::OpenCl>),
            )*)?
        ];
    };
}
pub(crate) use tests;

thread_local! {
    static RUNNING: Cell<&'static str> = const { Cell::new("") };
    static SKIPPED: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub fn trial((name, test): (&'static str, fn())) -> Trial {
    Trial::ignorable_test(name, move || {
        RUNNING.set(name);
        SKIPPED.take();
        test();
        Ok(SKIPPED.take().map_or(Completion::Completed, Completion::ignored_with))
    })
}

pub fn skip(why: impl std::fmt::Display) {
    println!("skipped: {}, as {why}", RUNNING.get());
    SKIPPED.set(Some(why.to_string()));
}

/// One in `spacing` of a sweep's cases, or with `OPSMITH_SWEEPS=full` all of them.
pub fn sampled<T>(cases: impl Iterator<Item = T>, spacing: usize) -> impl Iterator<Item = T> {
    cases.step_by(if std::env::var("OPSMITH_SWEEPS").is_ok_and(|form| form == "full") { 1 } else { spacing })
}

pub fn lacks_gpu() -> bool {
    let count = opsmith::cuda::device_count();
    assert!(count.is_ok() || !is_simulated(), "the simulator is not in use: {count:?}");
    count.map_err(skip).is_err()
}

pub fn lacks_simulator() -> bool {
    (!is_simulated()).then(|| skip("it needs the simulator")).is_some()
}

pub fn is_child() -> bool {
    std::env::var_os("OPSMITH_TEST_CHILD").is_some()
}

/// Runs the calling test again in a process of its own, and gives what that printed. In there it gives `None`.
pub fn in_child(environment: &[(&str, &str)]) -> Option<String> {
    in_child_under(&[], environment)
}

/// The same, with a command that runs that process.
pub fn in_child_under(runner: &[&str], environment: &[(&str, &str)]) -> Option<String> {
    if is_child() {
        return None;
    }
    let mut words = runner.iter().map(Into::into).chain([std::env::current_exe().unwrap()]);
    let output = Command::new(words.next().unwrap())
        .args(words)
        .args(["--exact", RUNNING.get(), "--nocapture"])
        .envs(environment.iter().copied().chain([("OPSMITH_TEST_CHILD", "1")]))
        .output()
        .unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && printed.contains("running 1 test"), "{printed}");
    if let Some((_, why)) =
        printed.split_once("skipped: ").and_then(|(_, rest)| rest.lines().next()?.split_once(", as "))
    {
        skip(why);
    }
    Some(printed)
}

/// The least call that needs the driver, a device and a kernel.
pub fn count_to_three() -> Result<Vec<i64>> {
    Ok(Range::new().device(GPU).run(0_i64, 3, 1)?.to(Cpu)?.into_vec())
}

/// How many kernels whose name holds `word` this process has compiled.
pub fn compilations(word: &str) -> usize {
    gpu::reports().iter().filter(|report| report.kernel.contains(word)).count()
}

/// Numbers in [-1, 1) that look random.
pub fn noise(flat: usize) -> f64 {
    let hash =
        (flat as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (hash >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
}

pub fn filled<T: Element>(shape: &[usize], value: impl Fn(usize) -> f64) -> Tensor<T> {
    let wide = Tensor::from_vec((0..shape.iter().product()).map(value).collect(), shape).unwrap();
    wide.view().cast().unwrap()
}

#[track_caller]
pub fn assert_same_bits<T: Element, R: Ranked>(got: &Tensor<T, R, impl Place>, wanted: &Tensor<T, R>) {
    let bits = |tensor: &Tensor<T, R>| {
        let parts = tensor.view().cast::<c128>().unwrap().into_vec().into_iter().flat_map(|z| [z.re, z.im]);
        Vec::from_iter(parts.map(|x| if x.is_nan() { 1 } else { x.to_bits() }))
    };
    let got = got.to(Cpu).unwrap();
    assert!(got.shape() == wanted.shape() && bits(&got) == bits(wanted), "got {got:?}\nwanted {wanted:?}");
}
