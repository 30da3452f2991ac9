//! Classifies handwritten digits with a Gaussian per class, for 32 amounts of regularisation at once.
//!
//!     cargo run --release --example classify [FEATURES.npy LABELS.npy]
//!
//! Even rows train and odd rows test. Every ridge and class is one matrix of a batch.

mod npy;

use opsmith::body::*;
use opsmith::linalg::{Matmul, cholesky, triangular_solve};
use opsmith::{Context, Tensor, arg_max, in_top_k, lin_space};
use std::error::Error;
use std::time::Instant;

/// The log-density of a Gaussian at `K` points, up to a constant, from its Cholesky factor and the whitened points.
#[op(cost = N * K, independent = K)]
fn log_density<T: Float>(factor: Mat<T, N, N>, whitened: Mat<T, N, K>) -> Vector<T, K> {
    #[once]
    let log_scale = factor.diagonal().map(|pivot| pivot.ln()).sum();
    Mat::from_fn(K, Const, |point, _| whitened.column(point).norm_squared() * -0.5 - log_scale)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (features, labels) = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [] => (npy::parse(include_bytes!("digits/features.npy"))?, npy::parse(include_bytes!("digits/labels.npy"))?),
        [features, labels] => (npy::read(features)?, npy::read(labels)?),
        _ => return Err("usage: classify [FEATURES.npy LABELS.npy]".into()),
    };
    let (&[rows @ (2..), d], labels) = (features.shape(), labels.as_slice()) else {
        return Err(format!("the features must be a matrix of 2 rows or more, not {:?}", features.shape()).into());
    };
    if labels.len() != rows || !features.as_slice().iter().chain(labels).all(|x| x.is_finite()) {
        return Err(format!("expected finite numbers, and {rows} labels; there are {}", labels.len()).into());
    }
    let mut names = labels.to_vec();
    names.sort_by(f64::total_cmp);
    names.dedup();
    let class_of = Vec::from_iter(labels.iter().map(|label| names.partition_point(|name| name < label)));
    let (classes, tests, started) = (names.len(), rows / 2, Instant::now());

    // Each class's training rows, centred and scaled so that their product with themselves is its covariance.
    let members =
        Vec::from_iter((0..classes).map(|c| Vec::from_iter((0..rows).step_by(2).filter(|&i| class_of[i] == c))));
    if let Some(c) = members.iter().position(Vec::is_empty) {
        return Err(format!("no training row has the label {}", names[c]).into());
    }
    let mean = |c: usize, j| members[c].iter().map(|&i| features[[i, j]]).sum::<f64>() / members[c].len() as f64;
    let means = Tensor::from_fn([classes, d], |[c, j]| mean(c, j))?;
    let centred = Tensor::from_fn([classes, members.iter().map(Vec::len).max().unwrap_or(0), d], |[c, nth, j]| {
        members[c].get(nth).map_or(0.0, |&i| (features[[i, j]] - means[[c, j]]) / (members[c].len() as f64).sqrt())
    })?;
    let covariances = Matmul::new().adj_x(true).run(&centred, &centred)?;

    let ridges = lin_space(0.5, 16.0, 32)?;
    let ridged = |[r, c, i, j]: [usize; 4]| covariances[[c, i, j]] + if i == j { ridges[[r]] } else { 0.0 };
    let factors = cholesky(Tensor::from_fn([32, classes, d, d], ridged)?)?;
    let offsets = Tensor::from_fn([classes, d, tests], |[c, j, test]| features[[2 * test + 1, j]] - means[[c, j]])?;
    let scores = log_density(&factors, &triangular_solve(&factors, &offsets)?)?; // [ridge, class, test]

    let truth = Vec::from_iter(class_of.iter().skip(1).step_by(2).map(|&c| c as i64));
    let guesses = arg_max(&scores, 1)?;
    for (r, ridge) in ridges.as_slice().iter().enumerate() {
        let top1 = guesses.view().at(0, r)?.iter().zip(&truth).filter(|(guess, right)| guess == *right).count();
        let in_top2 = in_top_k(scores.view().at(0, r)?.transpose(), &truth, 2)?;
        let top2 = in_top2.as_slice().iter().filter(|&&hit| hit).count();
        println!("ridge {ridge:4.1}  top-1 {top1}/{tests}  top-2 {top2}/{tests}");
    }
    let context = Context::new();
    println!("{:.1?} with {} on {} threads", started.elapsed(), context.isa(), context.threads());
    Ok(())
}
