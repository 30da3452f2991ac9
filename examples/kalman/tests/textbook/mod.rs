//! The same filter for one track in nalgebra, and tracks to try both on.

use nalgebra::{Matrix3, Matrix3x6, Matrix6, RealField, SMatrix, Vector3, Vector6, convert};

pub const TRACKS: usize = 200_000;

pub struct Model<T> {
    pub f: Matrix6<T>,
    pub q: Matrix6<T>,
    pub h: Matrix3x6<T>,
    pub r: Matrix3<T>,
}

impl<T: RealField + Copy> Model<T> {
    /// Constant velocity in three dimensions, of which the position is measured.
    pub fn new() -> Self {
        let f = Matrix6::from_fn(|i, j| convert(f64::from(i == j) + 0.1 * f64::from(i + 3 == j)));
        let (q, r) = (Matrix6::from_diagonal_element(convert(0.01)), Matrix3::from_diagonal_element(convert(0.25)));
        Self { f, q, h: Matrix3x6::identity(), r }
    }

    pub fn step(&self, x: &Vector6<T>, p: &Matrix6<T>, z: &Vector3<T>) -> (Vector6<T>, Matrix6<T>) {
        let Self { f, q, h, r } = self;
        let (x, p) = (f * x, f * p * f.transpose() + q);
        let hp = h * p;
        let k = (hp * h.transpose() + r).cholesky().expect("it is a covariance").solve(&hp).transpose();
        (x + k * (z - h * x), p - k * hp)
    }
}

/// States, their covariances, and measurements.
pub type Tracks<T> = (Vec<Vector6<T>>, Vec<Matrix6<T>>, Vec<Vector3<T>>);

pub fn tracks<T: RealField + Copy>() -> Tracks<T> {
    fn noise<T: RealField, const R: usize, const C: usize>(seed: usize) -> SMatrix<T, R, C> {
        SMatrix::from_fn(|i, j| convert((((64 * seed + C * i + j).pow(2) % 100_003) as f64).sin()))
    }
    let track = |at: usize| {
        let root: Matrix6<T> = noise(3 * at);
        (noise(3 * at + 1), root * root.transpose() + Matrix6::identity(), noise(3 * at + 2))
    };
    (0..TRACKS).map(track).collect()
}
