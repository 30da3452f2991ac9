//! Rows in and rows out, along any axis: softmax, layer norm, cumulative sums, and a mean with its variance.
//!
//!     cargo run --release --example rows

use opsmith::body::*;

/// The exponentials along `axis`, over their sum.
#[op]
pub fn softmax<T: Float>(#[along(axis)] x: Line<T, N>, #[host] axis: i64) -> Line<T, N> {
    let top = x.max();
    let grown = x.map(|x| (x - top).exp());
    let scale = grown.sum().recip();
    grown.map(|grown| grown * scale)
}

/// The mean along `axis`, and the mean square of the distances from it.
#[op(outputs(mean, variance))]
pub fn moments<T: Float>(#[along(axis)] x: Line<T, N>, #[host] axis: i64) -> (T, T) {
    let mean = x.mean();
    (mean, x.reduce(T::zero(), |x| (x - mean).powi(2), |a, b| a + b) / x.count() as T)
}

/// Gives each row the mean 0 and the variance 1, and then scales and shifts each position.
#[op]
pub fn layer_norm<T: Float>(
    #[along(axis)] x: Line<T, N>,
    weight: Line<T, N>,
    bias: Line<T, N>,
    #[host] axis: i64,
    #[attr(default = 1e-5)] epsilon: T,
) -> Line<T, N> {
    let mean = x.mean();
    let variance = x.reduce(T::zero(), |x| (x - mean).powi(2), |a, b| a + b) / x.count() as T;
    let scale = (variance + epsilon).sqrt().recip();
    (&x, &weight, &bias).map(|(x, weight, bias)| ((x - mean) * scale).mul_add(weight, bias))
}

/// The sums up to each position along `axis`, that included.
#[op]
pub fn cumsum<T: Signed>(#[along(axis)] x: Line<T, N>, #[host] axis: i64) -> Line<T, N> {
    x.scan(T::zero(), |x| x, |a, b| a + b)
}

fn main() -> opsmith::Result<()> {
    let x = [[1.0, 2.0, 6.0], [1.0, 1.0, 1.0]];
    println!("softmax of each row: {:.3?}", softmax(&x, -1)?.as_slice());
    println!("layer norm of each row: {:.3?}", layer_norm(&x, &[1.0; 3], &[0.0; 3], -1)?.as_slice());
    println!("sums down each column: {:?}", cumsum(&x, 0)?.as_slice());
    println!("variance of each column: {:?}", moments(&x, 0)?.1.as_slice());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Cumsum, LayerNorm, Moments, Softmax, cumsum, layer_norm, moments, softmax};
    use nalgebra::DVector;
    use opsmith::Tensor;

    #[test]
    fn they_agree_with_nalgebra_along_every_axis() {
        let shape = [3, 2100, 70];
        let x = Tensor::from_fn(shape, |[i, j, k]| 900.0 + 3.0 * ((7 * i + 11 * j + 13 * k) as f64).sin()).unwrap();
        for axis in 0..3 {
            let [weight, bias] = [1.0, 2.0].map(|step| DVector::from_fn(shape[axis], |at, _| (step * at as f64).cos()));
            let normed = layer_norm(&x, weight.as_slice(), bias.as_slice(), axis).unwrap();
            let lines = [softmax(&x, axis).unwrap(), normed, cumsum(&x, axis).unwrap()];
            let (means, variances) = moments(&x, axis).unwrap();
            let cols = means.shape()[1];
            for (i, j) in (0..means.as_slice().len()).step_by(41).map(|flat| (flat / cols, flat % cols)) {
                let place = |at| [[at, i, j], [i, at, j], [i, j, at]][axis];
                let row = DVector::from_fn(shape[axis], |at, _| x[place(at)]);
                let (grown, centred) = (row.add_scalar(-row.max()).map(f64::exp), row.add_scalar(-row.mean()));
                let variance = centred.norm_squared() / row.len() as f64;
                let wanted = [
                    &grown / grown.sum(),
                    centred.component_mul(&weight) / (variance + 1e-5).sqrt() + &bias,
                    DVector::from_fn(row.len(), |at, _| row.rows(0, at + 1).sum()),
                ];
                for (got, wanted) in lines.iter().zip(wanted) {
                    let got = DVector::from_fn(row.len(), |at, _| got[place(at)]);
                    assert!((got - &wanted).amax() < 1e-10 * wanted.amax(), "axis {axis}, row {i}, {j}");
                }
                assert!((means[[i, j]] - row.mean()).abs() < 1e-10 && (variances[[i, j]] - variance).abs() < 1e-10);
            }
        }
    }

    #[test]
    fn a_softmax_has_its_textbook_gradient() {
        let (x, cotangent) = ([1.0, -2.0, 0.5, 1.0], [0.3, 1.0, -1.0, 2.0]);
        let y = DVector::from_column_slice(softmax(&x, 0).unwrap().as_slice());
        let pull = DVector::from_column_slice(&cotangent);
        let wanted = y.component_mul(&pull.add_scalar(-y.dot(&pull)));
        let got = Softmax::new().pull_back((&x, 0), &cotangent).unwrap();
        assert!((DVector::from_column_slice(got.as_slice()) - wanted).amax() < 1e-15);
    }

    #[test]
    fn they_conform() {
        for op in [Softmax::op(), Moments::op(), LayerNorm::op(), Cumsum::op()] {
            opsmith::conformance::check(op).unwrap();
        }
    }
}
