//! `ln(Σ exp(x))` along any axis, in one pass and without overflow.
//!
//!     cargo run --release --example logsumexp

use opsmith::body::*;

/// The logarithm of the sum of the exponentials along `axis`.
#[op]
fn logsumexp<T: Float>(#[along(axis)] x: Row<T, N>, #[host] axis: i64) -> T {
    // The pair `(top, sum)` stands for `exp(top) * sum`.
    x.reduce(
        (T::from(f64::NEG_INFINITY), T::zero()),
        |x| (x, T::one()),
        |a, b| {
            let ((top, sum), (lower, lower_sum)) = select(a.0.lt(b.0), (b, a), (a, b));
            // Equal infinities have no difference. Equal numbers must take the branch that has a derivative.
            (top, sum + lower_sum * select(lower.eq(top) & !top.is_finite(), 1.0, (lower - top).exp()))
        },
        |(top, sum)| top + sum.ln(),
    )
}

fn main() -> opsmith::Result<()> {
    let logits = [[1000.0, 1000.0, 0.0], [-1.0, 0.0, 1.0]];
    println!("of each row: {:?}", logsumexp(&logits, -1)?.as_slice());
    println!("of each column: {:?}", logsumexp(&logits, 0)?.as_slice());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Logsumexp, logsumexp};
    use nalgebra::DVector;
    use opsmith::Tensor;
    use opsmith::law::{Grid, Trial};

    fn in_two_passes(row: Vec<f64>) -> f64 {
        let row = DVector::from_vec(row);
        let terms = row.add_scalar(-row.max()).map(f64::exp);
        // A single running sum of thousands of terms would be less accurate than the op.
        terms.as_slice().chunks(32).map(|chunk| chunk.iter().sum::<f64>()).sum::<f64>().ln() + row.max()
    }

    #[test]
    fn it_agrees_with_nalgebra_along_every_axis() {
        let shape = [3, 2100, 5];
        let x = Tensor::from_fn(shape, |[i, j, k]| 900.0 + 3.0 * ((7 * i + 11 * j + 13 * k) as f64).sin()).unwrap();
        for axis in 0..3 {
            let (got, cols) = (logsumexp(&x, axis).unwrap(), shape[if axis == 2 { 1 } else { 2 }]);
            for (flat, got) in got.as_slice().iter().enumerate() {
                let (i, j) = (flat / cols, flat % cols);
                let row = (0..shape[axis]).map(|at| x[[[at, i, j], [i, at, j], [i, j, at]][axis]]);
                assert!((got - in_two_passes(row.collect())).abs() < 1e-12, "axis {axis}, row {flat}");
            }
        }
    }

    #[test]
    fn it_knows_its_limits() {
        let (inf, nan) = (f32::INFINITY, f32::NAN);
        let got = logsumexp(&[[-inf, -inf], [-inf, 2.0], [inf, inf], [3e38, 3e38], [nan, inf], [1.0, nan]], 1).unwrap();
        assert_eq!(got.as_slice()[..4], [-inf, 2.0, inf, 3e38]);
        assert!(got[[4]].is_nan() && got[[5]].is_nan());
        assert_eq!(logsumexp(Tensor::<f32, _>::zeros([0]).unwrap(), 0).unwrap().as_slice(), [-inf]);
    }

    #[test]
    fn it_conforms() {
        let law = |trial: &Trial| {
            let row = trial["x"].reals();
            row.is_empty() || {
                let wanted = in_two_passes(row);
                trial.is_near(&trial["output"], &Grid::from_fn(1, 1, |_, _| wanted), 1.0 + wanted.abs())
            }
        };
        opsmith::conformance::check_with(Logsumexp::op(), law).unwrap();
    }
}
