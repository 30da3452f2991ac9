//! The rigid motion that best lays one set of points on another (Kabsch, *Acta Crystallographica* A32, 1976).
//!
//!     cargo run --release --example kabsch

use opsmith::body::*;

/// The proper rotation and the shift that bring each `rotation * from + shift` nearest to its `to`, in least squares.
#[op(outputs(rotation, shift), cost = 30 * N + 800)]
fn kabsch<T: Float>(from: Rows<T, N, 3>, to: Rows<T, N, 3>) -> Checked<(Mat<T, 3, 3>, Vector<T, 3>)> {
    let (start, end) = (centroid(&from), centroid(&to));
    let spread = (&from, &to).sum(Mat::zeros(Const, Const), |(p, q)| (q - &end).outer(p - &start));
    let SvdFactors { u, v, .. } = spread.svd()?;
    // If the best fit is a reflection, turning the weakest direction round costs least.
    let is_reflection = (&u * v.t()).determinant().lt(0.0);
    let rotation = &u * v.t() - u.column(2).outer(v.column(2)) * (2.0 * is_reflection as T);
    let shift = end - &rotation * start;
    (rotation, shift)
}

#[lanewise]
fn centroid<T: Float, N: Dim>(points: &Rows<T, N, 3>) -> Vector<T, 3> {
    points.sum(Mat::zeros(Const, Const), |point| point) / points.count() as T
}

fn main() -> opsmith::Result<()> {
    let triangle = [[0.0, 0.0, 0.0], [2.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    let (rotation, shift) = kabsch(&triangle, &triangle.map(|[x, y, z]| [5.0 - y, x, z]))?;
    println!("rotation {:.3?}\nshift {:.3?}", rotation.as_slice(), shift.as_slice());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Kabsch, kabsch};
    use nalgebra::{Matrix3, Matrix3xX, Matrix4, Quaternion, Rotation3, UnitQuaternion, Vector3};
    use opsmith::{Context, Cpu, Cuda, Failure, Tensor};
    use std::io::Write;

    const SETS: usize = 11;
    const SIZES: [usize; 6] = [3, 4, 9, 100, 1023, 5000];

    /// Moved and jittered copies of random sets. Every third is also mirrored.
    fn point_sets(points: usize) -> [Tensor<f64, opsmith::rank::Rank<3>>; 2] {
        let noise = |seed: usize| Vector3::from_fn(|k, _| (((3 * seed + k + 1) as f64).powi(2) % 1e6).sin());
        let from = |set, point| noise(set * points + point).component_mul(&Vector3::new(3.0, 2.0, 1.0));
        let to = |set: usize, point| {
            let moved = Rotation3::new(noise(set) * 2.0) * from(set, point) + noise(set + 99) * 10.0;
            moved * if set % 3 == 2 { -1.0 } else { 1.0 } + noise(7 * point + set) * 0.05
        };
        let tensor = |at: &dyn Fn(usize, usize) -> Vector3<f64>| {
            Tensor::from_fn([SETS, points, 3], |[set, point, k]| at(set, point)[k]).unwrap()
        };
        [tensor(&from), tensor(&to)]
    }

    /// Another way to the same answer: the leading eigenvector of a 4 x 4 matrix is its quaternion (Horn, 1987).
    fn by_quaternions(from: &[f64], to: &[f64]) -> (Matrix3<f64>, Vector3<f64>) {
        let (from, to) = (Matrix3xX::from_column_slice(from), Matrix3xX::from_column_slice(to));
        let (start, end) = (from.column_mean(), to.column_mean());
        let m: Matrix3<f64> =
            from.column_iter().zip(to.column_iter()).map(|(p, q)| (p - start) * (q - end).transpose()).sum();
        let (twist, corner) = (m - m.transpose(), m + m.transpose() - Matrix3::identity() * m.trace());
        let edge = [m.trace(), twist.m23, twist.m31, twist.m12];
        let eigen =
            Matrix4::from_fn(|i, j| if i * j == 0 { edge[i + j] } else { corner[(i - 1, j - 1)] }).symmetric_eigen();
        let q = eigen.eigenvectors.column(eigen.eigenvalues.imax());
        let rotation = UnitQuaternion::from_quaternion(Quaternion::new(q[0], q[1], q[2], q[3])).to_rotation_matrix();
        (rotation.into_inner(), end - rotation * start)
    }

    #[test]
    fn it_agrees_with_nalgebra() {
        for points in SIZES {
            let [from, to] = point_sets(points);
            let (rotations, shifts): (Vec<Matrix3<f64>>, Vec<Vector3<f64>>) =
                Kabsch::new().collect(&from, &to).unwrap();
            let sets = from.as_slice().chunks(3 * points).zip(to.as_slice().chunks(3 * points));
            for (set, (from, to)) in sets.enumerate() {
                let (rotation, shift) = by_quaternions(from, to);
                let error = (rotations[set] - rotation).norm() + (shifts[set] - shift).norm();
                assert!(error < 1e-10, "set {set} of {points} points is off by {error:e}");
            }
        }
    }

    #[test]
    fn a_gpu_gives_the_same_bits() {
        if let Err(why) = opsmith::cuda::device_count() {
            // Written directly, since the test harness hides `eprintln!`.
            return writeln!(std::io::stderr(), "skipped: kabsch on CUDA, as {why}").unwrap();
        }
        let strict = Context::new().with_strict(true);
        for [from, to] in SIZES.map(point_sets) {
            let (on_gpu, op) = ([&from, &to].map(|set| set.to(Cuda(0)).unwrap()), Kabsch::new().context(&strict));
            let (rotations, shifts) = op.run(&on_gpu[0], &on_gpu[1]).unwrap();
            assert_eq!((rotations.to(Cpu).unwrap(), shifts.to(Cpu).unwrap()), kabsch(&from, &to).unwrap());
        }
    }

    #[test]
    fn a_point_that_is_not_finite_fails() {
        let error = kabsch(&[[1.0, 2.0, f32::NAN]], &[[0.0_f32; 3]]).unwrap_err();
        assert_eq!(error.failure(), Some(Failure::NotFinite));
    }

    #[test]
    fn it_conforms() {
        opsmith::conformance::check(Kabsch::op()).unwrap();
    }
}
