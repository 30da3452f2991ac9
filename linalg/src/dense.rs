//! The `large` functions of our ops, which hand one matrix to `opsmith-dense`.

use crate::Large;
use faer::{MatMut, MatRef, Par};
use opsmith_dense::{Dense, Fault, Product, Scratch};
use opsmith_kernels::__private::out_of_scratch;
use opsmith_kernels::dtype::{Complex, Element, c64, c128};
use opsmith_kernels::lane::Float;
use opsmith_kernels::rank::Rank;
use opsmith_kernels::{AnyView, AnyViewMut, Error, Failure, Result, Status, View, ViewMut};
use std::cell::Cell;

type In<'a, T> = View<'a, T, Rank<2>>;
type Out<'a, T> = ViewMut<'a, T, Rank<2>>;
type Job<'a> = Large<'a, Borrowed>;

/// Fresh memory costs a lone matrix a tenth of its time, so a thread keeps up to this much for its next call.
const MOST_KEPT_BYTES: usize = 32 << 20;

#[derive(Default)]
struct Memory {
    scratch: Scratch,
    /// A matrix that was taken out of its lane, and its results, in either precision.
    single: Vec<faer::c32>,
    double: Vec<faer::c64>,
}

thread_local!(static KEPT: Cell<Option<Memory>> = const { Cell::new(None) });

/// The thread's scratch, for the length of a call.
pub(crate) struct Borrowed(Memory);

impl Default for Borrowed {
    fn default() -> Self {
        Self(KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default())
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        if self.0.scratch.bytes() <= MOST_KEPT_BYTES && !std::thread::panicking() {
            // A thread that is ending keeps nothing.
            _ = KEPT.try_with(|kept| kept.set(Some(std::mem::take(&mut self.0))));
        }
    }
}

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

#[inline(always)]
fn run(job: &mut Job<'_>, work: impl FnOnce(&mut Scratch, Par) -> Result<(), Fault>) -> Result<Status> {
    let par = if job.threads() > 1 { Par::rayon(job.threads()) } else { Par::Seq };
    status(work(&mut job.state().0.scratch, par))
}

#[inline]
fn status(outcome: Result<(), Fault>) -> Result<Status> {
    Ok(match outcome {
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

/// Solves the eigenproblems of the items in which `pending` is 1, and clears it in those that converge.
///
/// `input` has the parts of each entry, by rows. `vectors` is empty if they are not wanted.
#[inline(never)]
pub(crate) fn eig_in_lanes<R: Float>(
    pending: &mut R,
    input: &[R],
    values: &mut [Complex<R>],
    vectors: &mut [Complex<R>],
) {
    let (mut memory, lanes) = (Borrowed::default(), (pending, input, values, vectors));
    let Memory { scratch, single, double } = &mut memory.0;
    // The solver must know the precision of its results, in which a conjugate pair may come out real.
    if R::EPSILON > f64::EPSILON {
        let narrow = |[re, im]: [f64; 2]| faer::c32::new(re as f32, im as f32);
        eig_of_items(scratch, single, narrow, |z| [z.re.into(), z.im.into()], lanes);
    } else {
        eig_of_items(scratch, double, |[re, im]| faer::c64::new(re, im), |z| [z.re, z.im], lanes);
    }
}

/// The arguments of [`eig_in_lanes`].
type EigLanes<'a, R> = (&'a mut R, &'a [R], &'a mut [Complex<R>], &'a mut [Complex<R>]);

fn eig_of_items<R: Float, E: Dense<Complex = E>>(
    scratch: &mut Scratch,
    item: &mut Vec<E>,
    join: fn([f64; 2]) -> E,
    split: fn(E) -> [f64; 2],
    (pending, input, values, vectors): EigLanes<'_, R>,
) {
    let n = values.len();
    let len = (2 * n + 1) * n;
    if item.try_reserve(len.saturating_sub(item.len())).is_err() {
        out_of_scratch(len * size_of::<E>());
    }
    item.resize(len, join([0.0; 2]));
    let ((a, results), mut last) = (item.split_at_mut(n * n), None);
    for lane in 0..R::ITEMS {
        if pending.item(lane) == 0.0 {
            continue;
        }
        // The spare lanes of a short batch repeat its last item.
        let is_same = |other| input.iter().all(|part| part.item(lane).to_bits() == part.item(other).to_bits());
        let outcome = last.filter(|&(other, _)| is_same(other)).map(|(_, outcome)| outcome).unwrap_or_else(|| {
            for (entry, parts) in a.iter_mut().zip(input.chunks_exact(input.len() / (n * n))) {
                *entry = join([parts[0].item(lane), parts.get(1).map_or(0.0, |im| im.item(lane))]);
            }
            let (e, v) = results.split_at_mut(n);
            let (a, e) = (MatRef::from_row_major_slice(a, n, n), MatMut::from_row_major_slice_mut(e, n, 1));
            let v = (!vectors.is_empty()).then(|| MatMut::from_row_major_slice_mut(v, n, n));
            Dense::eig(scratch, Par::Seq, a, e, v)
        });
        last = Some((lane, outcome));
        match outcome {
            Ok(()) => pending.set_item(lane, 0.0),
            Err(Fault::OutOfMemory) => out_of_scratch(3 * n * n * size_of::<faer::c64>()),
            Err(_) => {}
        }
        for (place, &result) in values.iter_mut().chain(&mut *vectors).zip(&*results) {
            let [re, im] = split(result);
            place.re.set_item(lane, re);
            place.im.set_item(lane, im);
        }
    }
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
