//! Finds the noise of simulated tracks by gradient descent through the filter, and draws the loss.
//!
//!     cargo run --example fit -- loss.svg

use kalman::{Step, step};
use opsmith::body::*;
use opsmith::rank::Rank;
use opsmith::{Result, Tensor};
use std::error::Error;

const TRACKS: usize = 2000;
const STEPS: usize = 16;
const ROUNDS: usize = 40;
/// The variances of the motion and of the measurements.
const TRUTH: [f64; 2] = [0.04, 0.25];
/// The loss bends less along the first.
const RATES: [f64; 2] = [3.0, 0.8];

type Vectors = Tensor<f64, Rank<2>>;
type Matrix = Tensor<f64, Rank<2>>;

/// The negative log-likelihood of the measurement `z`, but for a constant.
#[op(cost = 800)]
fn surprise<T: Float>(
    x: Vector<T, 6>,
    p: Mat<T, 6, 6>,
    z: Vector<T, 3>,
    f: Mat<T, 6, 6>,
    q: Mat<T, 6, 6>,
    h: Mat<T, 3, 6>,
    r: Mat<T, 3, 3>,
) -> Checked<T> {
    let factor = (&h * (&f * p * f.t() + q) * h.t() + r).cholesky()?;
    let miss = z - h * (f * x);
    0.5 * miss.dot(factor.solve(miss.clone())) + factor.lower().diagonal().map(|root| root.ln()).sum()
}

/// Ones on the diagonal times `scale`, and a tenth three places to its right if it `moves`.
fn matrix(shape: [usize; 2], scale: f64, moves: bool) -> Result<Matrix> {
    Tensor::from_fn(shape, |[i, j]| scale * f64::from(i == j) + 0.1 * f64::from(moves && i + 3 == j))
}

/// The measurements of each step.
fn simulate() -> Result<Vec<Vectors>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut normal = |variance: f64| {
        (-2.0 * variance * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
    };
    let mut x = Tensor::from_fn([TRACKS, 6], |_| normal(1.0))?;
    let measurements = (0..STEPS).map(|_| {
        let moved = |track, i| x[[track, i]] + if i < 3 { 0.1 * x[[track, i + 3]] } else { 0.0 };
        x = Tensor::from_fn([TRACKS, 6], |[track, i]| moved(track, i) + normal(TRUTH[0]))?;
        Tensor::from_fn([TRACKS, 3], |[track, i]| x[[track, i]] + normal(TRUTH[1]))
    });
    measurements.collect()
}

fn add(sum: &mut [f64], terms: &[f64]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// The mean surprise, and its gradient by the logarithms of the variances.
fn loss(measurements: &[Vectors], variances: [f64; 2]) -> Result<(f64, [f64; 2])> {
    let (f, h) = (matrix([6, 6], 1.0, true)?, matrix([3, 6], 1.0, false)?);
    let (q, r) = (matrix([6, 6], variances[0], false)?, matrix([3, 3], variances[1], false)?);
    let weight = 1.0 / (TRACKS * STEPS) as f64;
    let start = Tensor::from_fn([TRACKS, 6, 6], |[_, i, j]| f64::from(i == j))?;
    let (mut states, mut loss) = (vec![(Tensor::zeros([TRACKS, 6])?, start)], 0.0);
    for z in measurements {
        let (x, p) = &states[states.len() - 1];
        loss += weight * surprise(x, p, z, &f, &q, &h, &r)?.as_slice().iter().sum::<f64>();
        states.push(step(x, p, z, &f, &q, &h, &r)?);
    }

    // Each step hands the gradients of its inputs to the one before, as cotangents.
    let (mut x_bar, mut p_bar) = (Tensor::zeros([TRACKS, 6])?, Tensor::zeros([TRACKS, 6, 6])?);
    let (weights, mut gradient) = (vec![weight; TRACKS], [0.0; 2]);
    for ((x, p), z) in states.iter().zip(measurements).rev() {
        let inputs = (x, p, z, &f, &q, &h, &r);
        let (later, own) =
            (Step::new().pull_back(inputs, (&x_bar, &p_bar))?, Surprise::new().pull_back(inputs, &weights)?);
        for (q_bar, r_bar) in [(&later.4, &later.6), (&own.4, &own.6)] {
            let (by_q, by_r): (f64, f64) = ((0..6).map(|i| q_bar[[i, i]]).sum(), (0..3).map(|i| r_bar[[i, i]]).sum());
            add(&mut gradient, &[by_q * variances[0], by_r * variances[1]]);
        }
        (x_bar, p_bar) = (later.0, later.1);
        add(x_bar.as_mut_slice(), own.0.as_slice());
        add(p_bar.as_mut_slice(), own.1.as_slice());
    }
    Ok((loss, gradient))
}

fn drawing(losses: &[f64]) -> String {
    let (first, last) = (losses[0], losses[losses.len() - 1]);
    let point = |(round, loss): (usize, &f64)| {
        format!("{},{:.1} ", 60 + 10 * round, 20.0 + 200.0 * (first - loss) / (first - last))
    };
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 480 260" font-family="sans-serif" font-size="12">
<rect width="480" height="260" fill="white"/><path d="M60 15V230H460" fill="none" stroke="gray"/>
<text x="15" y="24">{first:.3}</text><text x="15" y="224">{last:.3}</text><text x="15" y="125">loss</text>
<text x="200" y="250">{ROUNDS} rounds of descent</text>
<polyline points="{}" fill="none" stroke="steelblue" stroke-width="2"/></svg>
"#,
        String::from_iter(losses.iter().enumerate().map(point))
    )
}

fn main() -> std::result::Result<(), Box<dyn Error>> {
    let (measurements, mut variances, mut losses) = (simulate()?, [1.0, 4.0], Vec::new());
    for _ in 0..ROUNDS {
        let (loss, gradient) = loss(&measurements, variances)?;
        variances = [0, 1].map(|at| variances[at] * (-RATES[at] * gradient[at]).exp());
        losses.push(loss);
    }
    println!("variances: {variances:.4?}, truly {TRUTH:?}");
    std::fs::write(std::env::args().nth(1).unwrap_or("loss.svg".into()), drawing(&losses))?;
    let is_found = variances.iter().zip(TRUTH).all(|(found, truth)| (found / truth - 1.0).abs() < 0.05);
    if is_found { Ok(()) } else { Err("the fit is over 5% off".into()) }
}
