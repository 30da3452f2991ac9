//! Runs the recorded cases in `tests/corpus`, or in the folder that `OPSMITH_CASES` names, through the registry.

mod judge;

use judge::Case;
use opsmith::registry::{self, Op};
use opsmith::{Context, Isa};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

fn cases(folder: &Path) -> Vec<Case> {
    let entries = folder.read_dir().unwrap_or_else(|error| panic!("cannot read {}: {error}", folder.display()));
    let paths = BTreeSet::from_iter(entries.map(|entry| entry.unwrap().path()));
    let texts = paths.iter().filter(|path| path.extension() == Some("jsonl".as_ref())).map(std::fs::read_to_string);
    texts
        .flat_map(|text| Vec::from_iter(text.unwrap().lines().map(|line| serde_json::from_str(line).unwrap())))
        .collect()
}

fn passes(case: &Case, op: &'static Op) -> bool {
    let on = |isa| catch_unwind(AssertUnwindSafe(|| case.run(op, &Context::new().with_isa(isa))));
    let outcome =
        Isa::available().try_for_each(|isa| on(isa).unwrap_or(Err("panicked".into())).map_err(|why| (isa, why)));
    outcome.inspect_err(|(isa, why)| println!("FAIL {} on {isa}: {why}", case.name)).is_ok()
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
    let (registry, mut skipped, mut passed, mut total) = (registry::built_in(), BTreeSet::new(), 0, 0);
    for case in folders.iter().flat_map(|folder| cases(folder)) {
        match registry.find(&case.op) {
            Ok(op) => (passed, total) = (passed + usize::from(passes(&case, op)), total + 1),
            Err(_) => drop(skipped.insert(case.op)),
        }
    }
    if !skipped.is_empty() {
        println!("skipped, as not registered: {}", Vec::from_iter(skipped).join(", "));
    }
    println!("{passed} of {total} cases pass");
    if total > 0 && passed == total { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
