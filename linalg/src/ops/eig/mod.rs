//! Eig.

mod hand_over;
mod lanes;
mod schur;

use super::prelude::*;

const THRESHOLD: Threshold = Threshold([48, 40, 40, 32]);

/// The eigenvalues `e` of a general matrix, ascending by modulus, and its right eigenvectors as the columns of `v`.
///
/// Both are complex. Each vector has length 1, and those of a defective eigenvalue are nearly parallel. A real matrix
/// gives real pairs and exact conjugates. Without `compute_v`, `v` is empty. A matrix that is not finite fails.
///
/// ```
/// use opsmith::dtype::c128;
///
/// let (e, _) = opsmith::linalg::eig(&[[0.0, -2.0], [2.0, 0.0]])?;
/// assert_eq!(e.as_slice(), [c128::new(0.0, 2.0), c128::new(0.0, -2.0)]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "Eig",
    outputs(e, v if compute_v),
    complex_attr = Tout,
    cost = N * N * (30 * N + 100),
    devices(cpu),
    large(when = THRESHOLD.is_past::<T>(N), run = one_at_a_time),
    __formula = formula!(|_, [a]| a.call(Routine::Eig, &[])),
    law = has_eigenpairs
)]
pub fn eig<T: Field>(
    input: Mat<T, N, N>,
    #[attr(default = true)] compute_v: bool,
) -> Checked<(Vector<Complex<T>, N>, Option<Mat<Complex<T>, N, N>>)> {
    input.eig(compute_v)?
}

fn one_at_a_time<T: Faer<Entry: Dense<Complex = C::Entry>>, C: Faer>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    _compute_v: bool,
    e: Out<'_, C>,
    v: Option<Out<'_, C>>,
) -> Result<Status> {
    run(large, |scratch, par| Dense::eig(scratch, par, read(input), write(e), v.map(write)))
}

fn has_eigenpairs(trial: &Trial) -> bool {
    let (input, e, n) = (&trial["input"], &trial["e"], trial["input"].rows());
    let moduli = Vec::from_iter((0..n).map(|k| e[(k, 0)].re.hypot(e[(k, 0)].im)));
    let mut sorted = moduli.clone();
    sorted.sort_by(f64::total_cmp);
    let [moduli, sorted] = [moduli, sorted].map(|all| Grid::from_fn(n, 1, |k, _| all[k]));
    let ones = Grid::from_fn(1, n, |_, _| 1.0);
    let [sum, trace] = [e, &e.map(|k, _, _| input[(k, k)])].map(|column| &ones * column);

    let vectors_fit = !trial.flag("compute_v") || {
        let v = &trial["v"];
        trial.is_near(&(input * v), &scaled_columns(v, e, n), input.norm() * v.norm())
            && trial.is_near(&(&ones * &v.map(|_, _, entry| entry * entry.conj())), &ones, 1.0)
    };
    vectors_fit && trial.is_near(&moduli, &sorted, e.norm()) && trial.is_near(&sum, &trace, n as f64 * input.norm())
}
