//! Large matrices beside calling faer directly, or with `-- sweep` a search for cliffs over the order.

mod faer_loop;
#[expect(dead_code, reason = "arithmetic bounds this work, so it has no use for the read floor")]
mod support;

use faer::Par;
use faer_loop::{Faer, Op};
use opsmith::dtype::{Field, c64, c128};
use opsmith::linalg::*;
use opsmith::rank::Rank;
use opsmith::{Context, Tensor};
use std::time::Instant;
use support::{Bench, random};

const OPS: [Op; 10] = [
    Op::Cholesky,
    Op::TriangularSolve,
    Op::Matmul,
    Op::Lu,
    Op::Determinant,
    Op::Solve,
    Op::Inverse,
    Op::Qr,
    Op::Eigh,
    Op::Svd,
];

/// Random matrices, made symmetric and dominant for the ops that need it. Faer reads them as their transposes.
fn matrices<T: Field>(op: Op, count: usize, n: usize) -> Tensor<T, Rank<3>> {
    let numbers = Vec::from_iter(random(2).take(2 * count * n * n));
    let at = |item: usize, i: usize, j: usize| {
        c128::new(numbers[2 * ((item * n + i) * n + j)], numbers[2 * ((item * n + i) * n + j) + 1])
    };
    let entry = |[item, i, j]: [usize; 3]| match op {
        Op::Cholesky | Op::TriangularSolve | Op::Eigh if i == j => (2.0 * n as f64).into(),
        Op::Cholesky | Op::TriangularSolve | Op::Eigh => at(item, i.max(j), i.min(j)),
        _ => at(item, i, j),
    };
    Tensor::from_fn([count, n, n], entry).unwrap().view().cast().unwrap()
}

/// A call of `op` on `a`, into outputs that already exist.
fn ours<'a, T: Field>(op: Op, a: &'a Tensor<T, Rank<3>>, context: &'a Context) -> impl FnMut() + 'a {
    let (count, n) = (a.shape()[0], a.shape()[1]);
    let (mut x, mut y, b) = (a.clone(), a.clone(), a.view().slice(2, ..1, 1).unwrap().cast::<T>().unwrap());
    let (mut column, mut numbers) = (b.clone(), vec![T::default(); count]);
    let (mut values, mut order) = (Tensor::zeros([count, n]).unwrap(), Tensor::zeros([count, n]).unwrap());
    move || {
        let outcome = match op {
            Op::Cholesky => Cholesky::new().context(context).run_into(a, &mut x),
            Op::TriangularSolve => TriangularSolve::new().context(context).run_into(a, &b, &mut column),
            Op::Matmul => Matmul::new().context(context).run_into(a, a, &mut x),
            Op::Lu => Lu::new().context(context).run_into(a, &mut x, &mut order),
            Op::Determinant => Determinant::new().context(context).run_into(a, &mut numbers),
            Op::Solve => Solve::new().context(context).run_into(a, &b, &mut column),
            Op::Inverse => Inverse::new().context(context).run_into(a, &mut x),
            Op::Qr => Qr::new().context(context).run_into(a, &mut x, &mut y),
            Op::Eigh => Eigh::new().context(context).run_into(a, &mut values, &mut x),
            Op::Svd => Svd::new().context(context).run_into(a, &mut values, &mut x, &mut y),
        };
        outcome.unwrap();
    }
}

fn beside_faer(bench: &mut Bench) {
    let threaded = (Context::new(), Par::rayon(0));
    for (count, n, (context, par)) in [(8, 128, (Context::serial(), Par::Seq)), (1, 768, threaded)] {
        for op in OPS {
            let (a, rhs, mut results) = (matrices::<f64>(op, count, n), vec![1.0; n], vec![0.0; count * 2 * n * n]);
            let mut faer = Faer::new(op, n, par);
            let mut theirs = || {
                a.as_slice()
                    .chunks(n * n)
                    .zip(results.chunks_mut(2 * n * n))
                    .for_each(|(a, results)| faer.run(a, &rhs, results))
            };
            bench.row(
                &format!("large/{op:?}/{count} x {n}"),
                count,
                &mut [("faer", &mut theirs), ("opsmith", &mut ours(op, &a, &context))],
            );
        }
    }
}

/// The steepest rise and fall from one order to the next, beyond what the growth in arithmetic explains.
fn sweep<T: Field>(op: Op) -> String {
    let (serial, power) = (Context::serial(), if op == Op::TriangularSolve { 2 } else { 3 });
    let cost = |n: usize| {
        let count = (4096 / (n * n)).next_multiple_of(16).max(16);
        let a = matrices::<T>(op, count, n);
        let mut call = ours(op, &a, &serial);
        let once = |_| {
            let started = Instant::now();
            call();
            started.elapsed().as_secs_f64()
        };
        (0..4).map(once).fold(f64::MAX, f64::min) / count as f64 / (n as f64).powi(power)
    };
    let costs = Vec::from_iter((8..=130).map(|n| (n, cost(n))));
    let steps = Vec::from_iter(costs.windows(2).map(|pair| (pair[1].1 / pair[0].1, pair[1].0)));
    let [rise, fall] =
        [1.0, -1.0].map(|sign| steps.iter().max_by(|a, b| (sign * a.0).total_cmp(&(sign * b.0))).unwrap());
    format!("{:.2} at {}, {:.2} at {}", rise.0, rise.1, fall.0, fall.1)
}

fn main() {
    if std::env::args().any(|argument| argument == "sweep") {
        println!(
            "| Op | f32 | f64 | c64 | c128 |
|---|---|---|---|---|"
        );
        for op in OPS {
            println!(
                "| {op:?} | {} |",
                [sweep::<f32>, sweep::<f64>, sweep::<c64>, sweep::<c128>].map(|sweep| sweep(op)).join(" | ")
            );
        }
        return;
    }
    let mut bench = Bench::new();
    beside_faer(&mut bench);
    bench.finish();
}
