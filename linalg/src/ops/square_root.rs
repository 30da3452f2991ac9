//! MatrixSquareRoot.

use super::prelude::*;

/// The principal square root: its eigenvalues have positive real parts, or lie on the upper imaginary axis.
///
/// A real matrix has a real root, and fails if it has an eigenvalue that is negative by more than rounding explains. A
/// matrix fails as singular if the eigenvalue zero has too few eigenvectors. One that is not finite fails too, as does
/// one whose root would be lost in rounding.
///
/// ```
/// assert_eq!(opsmith::linalg::square_root(&[[4.0, 8.0], [0.0, 4.0]])?.as_slice(), [2.0, 2.0, 0.0, 2.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "MatrixSquareRoot",
    cost = N * N * (100 * N + 500),
    run = one_at_a_time,
    __formula = formula!(|_, [a]| a.call(Routine::SquareRoot, &[])),
    law = squares_back
)]
pub fn square_root<T: Field>(#[sample(dominant)] input: Mat<T, N, N>) -> Checked<Mat<T, N, N>>;

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    output: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::square_root(scratch, par, read(input), write(output)))
}

fn squares_back(trial: &Trial) -> bool {
    let root = &trial["output"];
    multiply_to(trial, root, root, &trial["input"]) && (0..root.rows()).all(|i| root[(i, i)].re > 0.0)
}
