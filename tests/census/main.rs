//! A census of structured matrices: every factorisation, solver and matrix function must give a small backward error,
//! or a failure that the matrix deserves.
//!
//! `OPSMITH_CENSUS` multiplies the effort, `OPSMITH_CENSUS_SEED` draws other matrices, `OPSMITH_CENSUS_ONLY` keeps the
//! checks whose names contain it, and `OPSMITH_CENSUS_CUDA=true` runs them on a GPU. With `--nocapture` it prints each
//! check's count and worst error.

mod checks;
mod matrix;
mod survey;

use checks::{CHECKS, Check, Shapes};
use opsmith::Device;
use opsmith::conformance::structured::Family;
use opsmith::dtype::DType;
use rayon::prelude::*;
use survey::{Batch, Source, Tally};

/// The most entries in one call.
const BATCH_ENTRIES: usize = 1 << 14;
/// Each side of the sizes at which kernels change: constant orders, sorting networks, pairs of registers, panels.
const ORDERS: [usize; 14] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 24, 33, 130];
/// About the work, in multiplications, that a check spends on each dtype, shape and family at an effort of 1.
const WORK: f64 = 10_000.0;

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}")))
}

fn shapes(check: &Check, dtype: DType) -> Vec<(usize, usize)> {
    let handover = (2..ORDERS[ORDERS.len() - 1]).find(|&n| check.is_large(dtype, n));
    let orders = ORDERS.into_iter().chain(handover.into_iter().flat_map(|n| [n - 1, n]));
    let mut shapes = Vec::from_iter(orders.map(|n| (n, n)));
    if check.shapes != Shapes::Square {
        let tall = [(3, 2), (4, 3), (6, 3), (9, 8), (12, 4), (48, 3), (100, 20), (256, 5), (257, 5), (2000, 20)];
        shapes.extend(tall.into_iter().flat_map(|(m, n)| [(m, n), (n, m)]));
    }
    if check.shapes == Shapes::Long {
        shapes.extend([(8192, 3), (8193, 3)]);
    }
    shapes
}

/// The batches of one check, in no order.
fn plan(check: &'static Check, dtype: DType, effort: f64) -> Vec<Batch> {
    let (mut batches, device) =
        (Vec::new(), if setting("OPSMITH_CENSUS_CUDA", false) { Device::Cuda(0) } else { Device::Cpu });
    let mut add = |source: Source, shape: (usize, usize), count: f64| {
        // Each takes its chance of a last matrix, so a short census still meets some large ones.
        let seed =
            survey::seed(&(check.name, dtype, shape, format!("{source:?}"), setting("OPSMITH_CENSUS_SEED", 0_u64)));
        let count = (count + (seed >> 11) as f64 / (1_u64 << 53) as f64) as usize;
        let size = (BATCH_ENTRIES / (shape.0 * shape.1)).max(1);
        for first in (0..count).step_by(size) {
            batches.push(Batch { check, dtype, device, source, shape, items: first..count.min(first + size), seed });
        }
    };
    for (m, n) in shapes(check, dtype) {
        // Most users' matrices are tiny, and so are the rarest faults' odds.
        let share = if (2..=4).contains(&m.min(n)) && m.max(n) <= 4 { 8.0 } else { 1.0 };
        let count = effort * share * WORK / (check.cost * (m * n * m.min(n) + 4 * m * n + 20) as f64);
        Family::ALL.iter().for_each(|&family| add(Source::Drawn(family), (m, n), count));
    }
    for (n, least, most) in [(3, -1, 1), (3, -2, 2), (4, 0, 1)] {
        let source = Source::Every { least, most };
        let total = source.total(n * n) as f64;
        add(source, (n, n), total.min(effort * 2.0 * WORK / check.cost));
    }
    batches
}

#[test]
fn structured_matrices_get_right_answers() {
    let (effort, only) = (setting("OPSMITH_CENSUS", 1.0), setting("OPSMITH_CENSUS_ONLY", String::new()));
    let mut total = Tally::default();
    for check in CHECKS.iter().filter(|check| check.name.contains(&only)) {
        for dtype in [DType::F32, DType::F64, DType::C64, DType::C128].into_iter().filter(|&dtype| check.takes(dtype)) {
            let batches = plan(check, dtype, effort);
            let tally = batches.par_iter().with_max_len(16).map(Batch::run).reduce(Tally::default, Tally::merge);
            println!("{:<18}{:<6}{tally}", check.name, dtype.to_string());
            total = total.merge(tally);
        }
    }
    println!("{:<24}{total}", "in all");
    assert!(total.matrices > 0 && total.faults == 0, "{} faults, such as:\n{}", total.faults, total.examples());
}
