//! Runs the recorded cases in `tests/corpus`, or in the folder that `OPSMITH_CASES` names, through the registry.
//!
//! Each runs on every instruction set, and on the first device of each kind that there is. An argument
//! picks the cases whose name holds it.

mod judge;

use judge::Case;
use opsmith::registry::{self, Registry};
use opsmith::{Context, Device, Isa};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// OpenCL's drivers compile slowly, so they get one case in so many, unless cases are picked or `OPSMITH_SWEEPS` is `full`.
const OPENCL_SPACING: usize = 61;

fn cases(folder: &Path) -> Vec<Case> {
    let entries = folder.read_dir().unwrap_or_else(|error| panic!("cannot read {}: {error}", folder.display()));
    let paths = BTreeSet::from_iter(entries.map(|entry| entry.unwrap().path()));
    let texts = paths.iter().filter(|path| path.extension() == Some("jsonl".as_ref())).map(std::fs::read_to_string);
    texts
        .flat_map(|text| Vec::from_iter(text.unwrap().lines().map(|line| serde_json::from_str(line).unwrap())))
        .collect()
}

fn passes(case: &Case, registry: &Registry, devices: &[Device]) -> bool {
    let Ok(op) = registry.find(&case.op) else {
        println!("FAIL {}: {} is not registered", case.name, case.op);
        return false;
    };
    let on = |context: Context, device: Device, name: &dyn std::fmt::Display| {
        let outcome =
            catch_unwind(AssertUnwindSafe(|| case.run(op, &context, device))).unwrap_or(Err("panicked".into()));
        outcome.inspect_err(|why| println!("FAIL {} on {name}: {why}", case.name)).is_ok()
    };
    Isa::available().all(|isa| on(Context::new().with_isa(isa), Device::Cpu, &isa))
        && devices.iter().all(|device| on(Context::new(), *device, device))
}

fn main() -> ExitCode {
    // Test runners ask for a list of tests in this way.
    if std::env::args().any(|argument| argument == "--list") {
        if std::env::args().all(|argument| argument != "--ignored") {
            println!("corpus: test");
        }
        return ExitCode::SUCCESS;
    }
    let folders = match std::env::var_os("OPSMITH_CASES") {
        Some(folder) => vec![PathBuf::from(folder)],
        None => {
            ["cases", "hard"].map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus").join(name)).into()
        }
    };
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let kinds = [
        ("CUDA", Device::Cuda(0), opsmith::cuda::device_count()),
        ("OpenCL", Device::OpenCl(0), opsmith::opencl::device_count()),
    ];
    let devices = Vec::from_iter(kinds.into_iter().filter_map(|(kind, device, count)| {
        count.inspect_err(|why| println!("skipped: the cases on {kind}, as {why}")).ok().and(Some(device))
    }));
    let (registry, all) = (registry::built_in(), folders.iter().flat_map(|folder| cases(folder)));
    let chosen = Vec::from_iter(all.filter(|case| case.name.contains(&filter)));
    let is_sampled = filter.is_empty() && !std::env::var("OPSMITH_SWEEPS").is_ok_and(|form| form == "full");
    let passing = chosen.par_iter().enumerate().filter(|(nth, case)| {
        let is_wanted = |device: &Device| !is_sampled || nth % OPENCL_SPACING == 0 || *device != Device::OpenCl(0);
        passes(case, &registry, &Vec::from_iter(devices.iter().copied().filter(is_wanted)))
    });
    let (passed, total) = (passing.count(), chosen.len());
    if is_sampled && devices.contains(&Device::OpenCl(0)) {
        println!("one case in {OPENCL_SPACING} ran on OpenCL");
    }
    println!("{passed} of {total} cases pass");
    if (total > 0 || !filter.is_empty()) && passed == total { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
