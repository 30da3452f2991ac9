//! Polar and NearestRotation.

use super::prelude::*;
use opsmith_kernels::__private::{Convert, Value};

const THRESHOLD: Threshold = Threshold([80, 60, 72, 56]);

/// The polar decomposition of a matrix of any shape and rank: `input = u * p`.
///
/// `u` is the nearest matrix with orthonormal columns, or rows if it is wide, and `p` is Hermitian and positive
/// semidefinite. Both have derivatives where singular values are equal. A matrix that is not finite fails.
///
/// ```
/// let (u, p) = opsmith::linalg::polar(&[[0.0, -2.0], [3.0, 0.0]])?;
/// assert_eq!((u.as_slice(), p.as_slice()), (&[0.0, -1.0, 1.0, 0.0][..], &[3.0, 0.0, 0.0, 2.0][..]));
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "Polar",
    outputs(u, p),
    cost = M.min(N) * (14 * M * N + 60 * M.min(N)),
    last_fixed = 3,
    large(when = THRESHOLD.is_past_shape::<T>(M.max(N), N), run = one_at_a_time),
    __formula = formula!(|_, [a]| {
        let u = a.rotation(false);
        [u, (u.adjoint() * a).hermitian_part()]
    }),
    law = multiplies_back
)]
pub fn polar<T: Field>(input: Mat<T, M, N>) -> Checked<(Mat<T, M, N>, Mat<T, N, N>)> {
    let factors = input.polar()?;
    (factors.u, factors.p)
}

/// The nearest orthogonal matrix with the determinant +1, in the Frobenius norm.
///
/// It has derivatives where singular values are equal, as at any multiple of a rotation. A matrix that is not finite
/// fails.
///
/// ```
/// assert_eq!(opsmith::linalg::nearest_rotation(&[[3.0, 0.0], [0.0, -2.0]])?.as_slice(), [1.0, 0.0, 0.0, 1.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "NearestRotation",
    cost = N * N * (14 * N + 60),
    last_fixed = 3,
    large(when = THRESHOLD.is_past::<T>(N), run = rotation_one_at_a_time),
    __formula = formula!(|_, [a]| [a.rotation(true)]),
    law = is_the_nearest_rotation
)]
pub fn nearest_rotation<T: Float>(input: Mat<T, N, N>) -> Checked<Mat<T, N, N>> {
    input.nearest_rotation()?
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    mut u: Out<'_, T>,
    mut p: Out<'_, T>,
) -> Result<Status> {
    let (rows, cols) = (input.shape()[0], input.shape()[1]);
    let shapes = [[rows.min(cols), 1], [rows, rows.min(cols)], [cols, rows.min(cols)], [rows, cols]];
    with_matrices::<T, 4>(large, shapes, |large, [values, left, right, copy]| {
        // A product's rounding depends on the strides of its factors.
        copy.as_mut_slice().iter_mut().zip(input.iter()).for_each(|(copy, entry)| *copy = entry);
        let status = run(large, |scratch, par| {
            let vectors = (write(left.view_mut()), write(right.view_mut()));
            Dense::svd(scratch, par, read(input), write(values.view_mut()), Some(vectors))?;
            Product::matmul(scratch, par, read(left.view()), false, read(right.view()), true, write(u.view_mut()))?;
            Product::matmul(scratch, par, read(u.view()), true, read(copy.view()), false, write(p.view_mut()))
        })?;
        make_hermitian(p);
        Ok(status)
    })
}

fn rotation_one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    mut output: Out<'_, T>,
) -> Result<Status> {
    let n = input.shape()[0];
    with_matrices::<T, 3>(large, [[n, 1], [n, n], [n, n]], |large, [s, u, v]| {
        run(large, |scratch, par| {
            Dense::svd(
                scratch,
                par,
                read(input),
                write(s.view_mut()),
                Some((write(u.view_mut()), write(v.view_mut()))),
            )?;
            Product::matmul(scratch, par, read(u.view()), false, read(v.view()), true, write(output.view_mut()))?;
            if Dense::log_determinant(scratch, par, read(output.view()))?.0.to_value().re() > 0.0 {
                return Ok(());
            }
            for entry in u.as_mut_slice().iter_mut().skip(n - 1).step_by(n) {
                *entry = T::from_value(Value::Float(-entry.to_value().re()));
            }
            Product::matmul(scratch, par, read(u.view()), false, read(v.view()), true, write(output))
        })
    })
}

fn multiplies_back(trial: &Trial) -> bool {
    let (u, p, input) = (&trial["u"], &trial["p"], &trial["input"]);
    let columns = if u.rows() >= u.cols() { u.clone() } else { u.adjoint() };
    let order = u.rows().max(u.cols()) as f64;
    *p == p.adjoint()
        && trial.is_near(&(&columns.adjoint() * &columns), &Grid::identity(columns.cols()), 2.0 * order.sqrt())
        && trial.is_near(&(u * p), input, 2.0 * order.sqrt() * input.norm())
        && (0..p.rows()).all(|i| {
            p[(i, i)].re >= 0.0 || trial.is_near(&p.only(|j, k| (j, k) == (i, i)), &p.only(|_, _| false), p.norm())
        })
}

/// No small turn brings it nearer, so what is left of the input is symmetric, and no large one in a coordinate plane does.
fn is_the_nearest_rotation(trial: &Trial) -> bool {
    let (rotation, input, n) = (&trial["output"], &trial["input"], trial["input"].rows());
    let (rest, scale) = (&rotation.adjoint() * input, 2.0 * (n as f64).sqrt());
    let deficits = Grid::from_fn(n, n, |i, j| if i == j { 0.0 } else { (rest[(i, i)].re + rest[(j, j)].re).min(0.0) });
    trial.is_near(&(&rotation.adjoint() * rotation), &Grid::identity(n), scale)
        && trial.is_near(&rest, &rest.adjoint(), scale * input.norm())
        && trial.is_near(&deficits, &deficits.only(|_, _| false), scale * input.norm())
}
