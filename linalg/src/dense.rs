//! The `large` functions of our ops, which hand one matrix to `opsmith-dense`.

use crate::Large;
use faer::{MatMut, MatRef, Par};
use opsmith_dense::{Dense, Fault, Product, Scratch};
use opsmith_kernels::dtype::{Element, c64, c128};
use opsmith_kernels::rank::Rank;
use opsmith_kernels::{AnyView, AnyViewMut, Error, Failure, Result, Status, View, ViewMut};

type In<'a, T> = View<'a, T, Rank<2>>;
type Out<'a, T> = ViewMut<'a, T, Rank<2>>;
type Job<'a> = Large<'a, Scratch>;

/// A dtype, and faer's name for it.
pub(crate) trait Faer: Element {
    type Entry: Element;
}

macro_rules! entries {
    ($($ours:ty => $theirs:ty),*) => {
        $(impl Faer for $ours { type Entry = $theirs; })*
    };
}
entries!(i32 => i32, i64 => i64, f32 => f32, f64 => f64, c64 => faer::c32, c128 => faer::c64);

#[inline(always)]
fn read<T: Faer>(view: In<'_, T>) -> MatRef<'_, T::Entry> {
    In::<T::Entry>::try_from(AnyView::from(view)).expect("it is the same dtype").into()
}

#[inline(always)]
fn write<T: Faer>(view: Out<'_, T>) -> MatMut<'_, T::Entry> {
    Out::<T::Entry>::try_from(AnyViewMut::from(view)).expect("it is the same dtype").into()
}

fn run(job: &mut Job<'_>, work: impl FnOnce(&mut Scratch, Par) -> Result<(), Fault>) -> Result<Status> {
    let par = if job.threads() > 1 { Par::rayon(job.threads()) } else { Par::Seq };
    Ok(match work(job.state(), par) {
        Ok(()) => Status::OK,
        Err(Fault::Singular) => Failure::Singular.into(),
        Err(Fault::NotPositiveDefinite) => Failure::NotPositiveDefinite.into(),
        Err(Fault::NotFinite) => Failure::NotFinite.into(),
        Err(Fault::NotConverged) => Failure::NotConverged.into(),
        Err(Fault::NegativeEigenvalue) => Failure::NegativeEigenvalue.into(),
        Err(Fault::OutOfMemory) => return Err(Error::exhausted("cannot allocate scratch for a matrix")),
    })
}

#[inline]
pub(crate) fn matmul<T: Faer<Entry: Product>>(
    job: &mut Job<'_>,
    x: In<'_, T>,
    y: In<'_, T>,
    adj_x: bool,
    adj_y: bool,
    output: Out<'_, T>,
) -> Result<Status> {
    run(job, |scratch, par| Product::matmul(scratch, par, read(x), adj_x, read(y), adj_y, write(output)))
}

#[inline]
pub(crate) fn cholesky<T: Faer<Entry: Dense>>(job: &mut Job<'_>, input: In<'_, T>, l: Out<'_, T>) -> Result<Status> {
    run(job, |scratch, par| Dense::cholesky(scratch, par, read(input), write(l)))
}

#[inline]
pub(crate) fn triangular_solve<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    matrix: In<'_, T>,
    rhs: In<'_, T>,
    lower: bool,
    adjoint: bool,
    x: Out<'_, T>,
) -> Result<Status> {
    run(job, |scratch, par| Dense::triangular_solve(scratch, par, read(matrix), read(rhs), lower, adjoint, write(x)))
}

#[inline]
pub(crate) fn lu<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    input: In<'_, T>,
    lu: Out<'_, T>,
    p: Out<'_, i64>,
) -> Result<Status> {
    run(job, |scratch, par| Dense::lu(scratch, par, read(input), write(lu), write(p)))
}

#[inline]
pub(crate) fn determinant<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    input: In<'_, T>,
    output: Out<'_, T>,
) -> Result<Status> {
    run(job, |scratch, par| Dense::determinant(scratch, par, read(input)).map(|value| write(output).fill(value)))
}

#[inline]
pub(crate) fn log_determinant<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    input: In<'_, T>,
    sign: Out<'_, T>,
    log: Out<'_, T>,
) -> Result<Status> {
    run(job, |scratch, par| {
        (write(sign)[(0, 0)], write(log)[(0, 0)]) = Dense::log_determinant(scratch, par, read(input))?;
        Ok(())
    })
}

#[inline]
pub(crate) fn inverse<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    input: In<'_, T>,
    adjoint: bool,
    output: Out<'_, T>,
) -> Result<Status> {
    run(job, |scratch, par| Dense::inverse(scratch, par, read(input), adjoint, write(output)))
}

#[inline]
pub(crate) fn solve<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    matrix: In<'_, T>,
    rhs: In<'_, T>,
    adjoint: bool,
    x: Out<'_, T>,
) -> Result<Status> {
    let same_matrix = job.repeats();
    run(job, |scratch, par| Dense::solve(scratch, par, read(matrix), read(rhs), adjoint, same_matrix, write(x)))
}

#[inline]
pub(crate) fn qr<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    input: In<'_, T>,
    _full_matrices: bool,
    q: Out<'_, T>,
    r: Out<'_, T>,
) -> Result<Status> {
    run(job, |scratch, par| Dense::qr(scratch, par, read(input), write(q), write(r)))
}

#[inline]
pub(crate) fn eigh<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    input: In<'_, T>,
    _compute_v: bool,
    e: Out<'_, T>,
    v: Option<Out<'_, T>>,
) -> Result<Status> {
    run(job, |scratch, par| Dense::eigh(scratch, par, read(input), write(e), v.map(write)))
}

#[inline]
pub(crate) fn svd<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    input: In<'_, T>,
    _compute_uv: bool,
    _full_matrices: bool,
    s: Out<'_, T>,
    u: Option<Out<'_, T>>,
    v: Option<Out<'_, T>>,
) -> Result<Status> {
    run(job, |scratch, par| Dense::svd(scratch, par, read(input), write(s), u.map(write).zip(v.map(write))))
}

#[inline]
pub(crate) fn eig<T: Faer<Entry: Dense<Complex = C::Entry>>, C: Faer>(
    job: &mut Job<'_>,
    input: In<'_, T>,
    _compute_v: bool,
    e: Out<'_, C>,
    v: Option<Out<'_, C>>,
) -> Result<Status> {
    run(job, |scratch, par| Dense::eig(scratch, par, read(input), write(e), v.map(write)))
}

#[inline]
pub(crate) fn cholesky_grad<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    l: In<'_, T>,
    grad: In<'_, T>,
    output: Out<'_, T>,
) -> Result<Status> {
    run(job, |scratch, par| Dense::cholesky_grad(scratch, par, read(l), read(grad), write(output)))
}

#[inline]
pub(crate) fn solve_least_squares<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    matrix: In<'_, T>,
    rhs: In<'_, T>,
    l2_regularizer: f64,
    fast: bool,
    x: Out<'_, T>,
) -> Result<Status> {
    run(job, |scratch, par| match fast {
        true => Dense::normal_equations(scratch, par, read(matrix), read(rhs), l2_regularizer, write(x)),
        false => Dense::least_norm(scratch, par, read(matrix), Some(read(rhs)), None, write(x)),
    })
}

#[inline]
pub(crate) fn pseudo_inverse<T: Faer<Entry: Dense>>(
    job: &mut Job<'_>,
    input: In<'_, T>,
    rcond: f64,
    output: Out<'_, T>,
) -> Result<Status> {
    let cutoff = (rcond >= 0.0).then_some(rcond);
    run(job, |scratch, par| Dense::least_norm(scratch, par, read(input), None, cutoff, write(output)))
}

macro_rules! functions {
    ($($name:ident)*) => {$(
        #[inline]
        pub(crate) fn $name<T: Faer<Entry: Dense>>(job: &mut Job<'_>, x: In<'_, T>, y: Out<'_, T>) -> Result<Status> {
            run(job, |scratch, par| Dense::$name(scratch, par, read(x), write(y)))
        }
    )*};
}
functions!(exponential logarithm square_root);
