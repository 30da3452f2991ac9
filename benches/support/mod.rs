//! What the benches share: random data, floors, and a table of ratios from one run.

use criterion::Criterion;
use rayon::prelude::*;
use std::hint::black_box;
use std::time::{Duration, Instant};

/// Turns that the contenders of a row take, so that a busy moment on the machine hits them all.
const TURNS: usize = 15;

/// Numbers in [-1, 1).
pub fn random(mut state: u64) -> impl Iterator<Item = f64> {
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    })
}

/// The floor for an op that reads `bytes`: a plain read on `threads` threads, with the same vector instructions.
pub fn read(bytes: &[u8], threads: usize) {
    let part = |bytes: &[u8]| {
        let words = bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
        black_box(pulp::Arch::new().dispatch(
            #[inline(always)]
            || words.fold(0, |all, word| all ^ word),
        ));
    };
    if threads == 1 { part(bytes) } else { bytes.par_chunks(1 << 20).for_each(part) }
}

pub type Contender<'a> = (&'static str, &'a mut dyn FnMut());

/// Criterion, and a table that gives each row's times and their ratios to its first contender.
pub struct Bench {
    criterion: Criterion,
    table: Vec<String>,
}

impl Bench {
    pub fn new() -> Self {
        let brief =
            Criterion::default().warm_up_time(Duration::from_millis(50)).measurement_time(Duration::from_millis(200));
        Self { criterion: brief.sample_size(10).nresamples(1001).configure_from_args(), table: Vec::new() }
    }

    /// Times each contender with Criterion, and then in turns for the table. One call handles `items` items.
    pub fn row(&mut self, name: &str, items: usize, contenders: &mut [Contender<'_>]) {
        let (mut group, mut chosen) = (self.criterion.benchmark_group(name), false);
        for (contender, work) in contenders.iter_mut() {
            group.bench_function(*contender, |bencher| {
                chosen = true;
                bencher.iter(&mut **work);
            });
        }
        group.finish();
        if chosen {
            let times = in_turns(contenders);
            let cells = contenders.iter().zip(&times).map(|((contender, _), &time)| {
                format!("{contender} {} ({:.2})", readable(time / items as f64), time / times[0])
            });
            self.table.push(format!("{name:44} {}", Vec::from_iter(cells).join("  ")));
        }
    }

    pub fn finish(self) {
        println!("\nMedian time per item, and its ratio to the first in the row:\n{}", self.table.join("\n"));
    }
}

/// The median seconds per call of each.
fn in_turns(contenders: &mut [Contender<'_>]) -> Vec<f64> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..TURNS {
        for ((_, work), samples) in contenders.iter_mut().zip(&mut samples) {
            work();
            let (started, mut calls) = (Instant::now(), 0);
            while started.elapsed() < Duration::from_millis(4) {
                (0..=calls).for_each(|_| work());
                calls = 2 * calls + 1;
            }
            samples.push(started.elapsed().as_secs_f64() / f64::from(calls));
        }
    }
    samples.iter_mut().map(|samples| *samples.select_nth_unstable_by(TURNS / 2, f64::total_cmp).1).collect()
}

fn readable(seconds: f64) -> String {
    let (scale, unit) =
        [(1e-3, "ms"), (1e-6, "us")].into_iter().find(|&(scale, _)| seconds >= scale).unwrap_or((1e-9, "ns"));
    format!("{:.2} {unit}", seconds / scale)
}
