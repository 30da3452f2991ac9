//! A Kalman filter for many tracks at once, as one fused kernel.
#![forbid(unsafe_code)]

use opsmith::body::*;
use opsmith::law::Grid;

/// Moves each track's state `x` and covariance `p` on by the model `f` with noise `q`, and corrects them by the
/// measurement `z`, which is `h * x` with noise `r`.
#[op(name = "step", outputs(state, covariance), cost = 1000)]
pub fn step<T: Float>(
    x: Vector<T, 6>,
    #[sample(covariance)] p: Mat<T, 6, 6>,
    z: Vector<T, 3>,
    f: Mat<T, 6, 6>,
    #[sample(covariance)] q: Mat<T, 6, 6>,
    h: Mat<T, 3, 6>,
    #[sample(covariance)] r: Mat<T, 3, 3>,
) -> Checked<(Vector<T, 6>, Mat<T, 6, 6>)> {
    #[once]
    let (f, q, h, r) = (&f, &q, &h, &r);
    let (x, p) = (f * x, f * p * f.t() + q);
    let hp = h * &p;
    let s = &hp * h.t() + r;
    let k = s.cholesky()?.solve(hp.clone()).t();
    (&x + &k * (z - h * &x), p - k * hp)
}

/// Makes a covariance for the property tests.
fn covariance(random: Grid) -> Grid {
    &(&random * &random.adjoint()) + &Grid::identity(random.rows())
}

#[cfg(feature = "python")]
opsmith_python::module! {
    /// A Kalman filter for many tracks at once.
    kalman: Step
}
