//! Lines, tables, totals and integers in `f32`, beside PyTorch and plain loops on the same threads.
//!
//!     cargo bench -p opsmith-benches --bench forms
//!
//! It needs a `python3` with PyTorch.
#![allow(dead_code, missing_docs, unused_imports, reason = "it takes in whole examples")]

#[path = "../examples/mesh/bar.rs"]
mod bar;
#[path = "../examples/mesh/energy.rs"]
mod energy;
#[path = "../examples/morton.rs"]
mod morton;
#[path = "../examples/rows.rs"]
mod rows;

use nalgebra::{SMatrix, SVector, Vector3};
use opsmith::Tensor;
use opsmith::body::*;
use rayon::prelude::*;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Lines as Answers, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

const MILLION: usize = 1_000_000;

#[op]
fn gather<T: Float>(table: Table<T, N>, index: Int<T>) -> Checked<T> {
    table.get(index)?
}

#[op(dims(N = len))]
fn scatter_add<T: Float>(index: Int<T>, term: T, #[host] len: Int<T>) -> Checked<Scatter<T, N>> {
    let mut table = Scatter::new(N);
    table.add(index, term)?;
    table
}

#[op(outputs(normal, pull), cost = 50)]
fn normal_equations<T: Float>(row: Vector<T, 6>, target: T) -> (Sum<Mat<T, 6, 6>>, Sum<Vector<T, 6>>) {
    (row.outer(&row), target * row)
}

struct PyTorch(ChildStdin, Answers<BufReader<ChildStdout>>);

impl PyTorch {
    #[expect(clippy::zombie_processes, reason = "it ends with its input")]
    fn start() -> Self {
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("forms.py")]).env("OMP_NUM_THREADS", rayon::current_num_threads().to_string());
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("there is a `python3`");
        Self(child.stdin.unwrap(), BufReader::new(child.stdout.unwrap()).lines())
    }

    fn seconds(&mut self, workload: &str) -> f64 {
        writeln!(self.0, "{workload}").unwrap();
        let seconds = self.1.next().expect("PyTorch is installed").unwrap().parse().unwrap();
        // Its threads spin for a while.
        std::thread::sleep(Duration::from_millis(300));
        seconds
    }
}

/// The median for a call, measured as `forms.py` does.
fn seconds<X>(mut work: impl FnMut() -> X) -> f64 {
    let mut samples = [0.0; 9].map(|_| {
        let (started, mut calls) = (Instant::now(), 0);
        while started.elapsed() < Duration::from_millis(20) {
            (_, calls) = (black_box(work()), calls + 1);
        }
        started.elapsed().as_secs_f64() / f64::from(calls)
    });
    *samples.select_nth_unstable_by(4, f64::total_cmp).1
}

fn report(name: &str, ours: f64, peer: &str, theirs: f64) -> f64 {
    println!("{name:42} {:9.3} ms   {peer:10} {:9.3} ms {:6.2}x", ours * 1e3, theirs * 1e3, theirs / ours);
    theirs / ours
}

fn random(mut state: u64) -> impl Iterator<Item = u32> {
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 32) as u32
    })
}

fn fractions(count: usize) -> Vec<f32> {
    random(1).map(|bits| bits as f32 / u32::MAX as f32).take(count).collect()
}

/// A range for each thread.
fn shares(count: usize) -> impl IndexedParallelIterator<Item = std::ops::Range<usize>> {
    let threads = rayon::current_num_threads();
    (0..threads).into_par_iter().map(move |thread| count * thread / threads..count * (thread + 1) / threads)
}

fn lines(pytorch: &mut PyTorch) {
    let mut ratios = Vec::new();
    for ([height, width], axis) in
        [[1, 131_072], [1024, 1024], [65_536, 16]].into_iter().flat_map(|it| [(it, 1), (it, 0)])
    {
        let x = Tensor::from_vec(fractions(height * width), [height, width]).unwrap();
        let weight = fractions(x.shape()[axis]);
        let ours: [(_, &dyn Fn() -> _); 3] = [
            ("softmax", &|| rows::softmax(&x, axis).unwrap()),
            ("layer_norm", &|| rows::layer_norm(&x, &weight, &weight, axis).unwrap()),
            ("cumsum", &|| rows::cumsum(&x, axis).unwrap()),
        ];
        for (name, work) in ours {
            let theirs = pytorch.seconds(&format!("{name} {height} {width} {axis}"));
            ratios.push(report(&format!("{name} {height} x {width}, axis {axis}"), seconds(work), "PyTorch", theirs));
        }
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("rows: geometric mean {mean:.2}x, worst {:.2}x", ratios.into_iter().fold(f64::INFINITY, f64::min));
}

fn mesh(pytorch: &mut PyTorch) {
    let bar = bar::Bar::<f32>::new([187, 30, 30]);
    let (positions, count, op) = (bar.bent(200.0), bar.corners.len(), energy::Energy::new());
    let inputs = (&positions, &bar.corners, &bar.rests, &bar.volumes);
    let ours = seconds(|| {
        let mut gradient = vec![[0.0_f32; 3]; positions.len()];
        op.pull_back_into(inputs, &1.0_f32, (&mut gradient, (), ())).unwrap();
        (op.run(inputs.0, inputs.1, inputs.2, inputs.3).unwrap(), gradient)
    });
    let by_hand = seconds(|| {
        let parts = shares(count).map(|which| {
            let mut gradient = vec![Vector3::zeros(); positions.len()];
            (bar.by_hand(&positions, which, &mut gradient), gradient)
        });
        parts.reduce_with(|a, b| (a.0 + b.0, a.1.into_iter().zip(b.1).map(|(a, b)| a + b).collect()))
    });
    report("mesh: energy and forces", ours, "nalgebra", by_hand);
    report("mesh: energy and forces", ours, "PyTorch", pytorch.seconds(&format!("mesh {} {count}", positions.len())));
    report("mesh: the energy alone", seconds(|| op.run(inputs.0, inputs.1, inputs.2, inputs.3)), "with forces", ours);
}

fn tables() {
    for len in [1000, MILLION] {
        let (table, terms) = (fractions(len), fractions(MILLION));
        let indices = Vec::from_iter(random(2).map(|bits| (bits as usize % len) as i32).take(MILLION));
        let plain = seconds(|| indices.par_iter().map(|&index| table[index as usize]).collect::<Vec<_>>());
        report(&format!("gather from {len}"), seconds(|| gather(&table, &indices).unwrap()), "loop", plain);
        let plain = seconds(|| {
            let mut sums = vec![0.0; len];
            indices.iter().zip(&terms).for_each(|(&index, term)| sums[index as usize] += term);
            sums
        });
        report(
            &format!("scatter-add into {len}"),
            seconds(|| scatter_add(&indices, &terms, len).unwrap()),
            "loop",
            plain,
        );
    }
}

fn sums() {
    let (entries, targets) = (fractions(6 * MILLION), fractions(MILLION));
    let rows = entries.as_chunks::<6>().0;
    let plain = seconds(|| {
        let parts = shares(MILLION).map(|which| {
            let (mut normal, mut pull) = (SMatrix::<f32, 6, 6>::zeros(), SVector::<f32, 6>::zeros());
            for (&row, &target) in rows[which.clone()].iter().zip(&targets[which]) {
                let row = SVector::from(row);
                normal += row * row.transpose();
                pull += row * target;
            }
            (normal, pull)
        });
        parts.reduce_with(|a, b| (a.0 + b.0, a.1 + b.1))
    });
    report("normal equations, 6 columns", seconds(|| normal_equations(rows, &targets).unwrap()), "loop", plain);
}

fn integers() {
    let [x, y, z] = [1, 2, 3].map(|seed| Vec::from_iter(random(seed).take(MILLION)));
    let steps = [(16, 0x0300_00FF), (8, 0x0300_F00F), (4, 0x030C_30C3), (2, 0x0924_9249)];
    let spread = |bits: u32| steps.iter().fold(bits & 0x3FF, |bits, (shift, mask)| (bits | bits << shift) & mask);
    let code = |(&x, &y, &z): (&u32, &u32, &u32)| spread(x) | spread(y) << 1 | spread(z) << 2;
    let plain = seconds(|| (&x, &y, &z).into_par_iter().map(code).collect::<Vec<_>>());
    report("Morton codes", seconds(|| morton::morton(&x, &y, &z).unwrap()), "loop", plain);
    let mix = |&key: &u32| {
        let key = (key ^ key >> 16).wrapping_mul(0x85EB_CA6B);
        let key = (key ^ key >> 13).wrapping_mul(0xC2B2_AE35);
        key ^ key >> 16
    };
    report(
        "hash",
        seconds(|| morton::hash(&x).unwrap()),
        "loop",
        seconds(|| x.par_iter().map(mix).collect::<Vec<_>>()),
    );
}

fn main() {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let groups: [(_, fn()); 5] = [
        ("lines", || lines(&mut PyTorch::start())),
        ("mesh", || mesh(&mut PyTorch::start())),
        ("tables", tables),
        ("sums", sums),
        ("integers", integers),
    ];
    groups.into_iter().filter(|(name, _)| name.contains(&wanted)).for_each(|(_, group)| group());
}
