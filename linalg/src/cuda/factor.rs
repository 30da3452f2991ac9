//! The factorisations and solvers: each one's sources, and the arrays that its kernel takes.

use super::team::{Task, padded};
use super::template;
use opsmith_kernels::__private::gpu::WARP;
use opsmith_kernels::__private::{Job, Template};
use opsmith_kernels::Result;

/// A kernel whose last file defines `run_task`.
macro_rules! for_teams {
    ($name:literal: $($file:literal),+) => {
        template!($name: "scalar.cuh", "field.cuh", "team.cuh", "matrix.cuh", $($file),+)
    };
}

fn square(n: usize, arrays: &[usize]) -> Task<'_> {
    Task { sides: [n, n], arrays, parts: 1 }
}

pub(crate) fn cholesky(job: Job<'_>, n: usize) -> Result<()> {
    let template = for_teams!("cholesky": "update.cuh", "cholesky.cu");
    square(n, &[padded(n, n)]).run(job, template, &[], &[])
}

pub(crate) fn lu(job: Job<'_>, n: usize) -> Result<()> {
    let template = for_teams!("lu": "update.cuh", "elimination.cuh", "lu.cu");
    square(n, &[padded(n, n), n]).run(job, template, &[], &[])
}

pub(crate) fn determinant(job: Job<'_>, n: usize, as_logarithm: bool) -> Result<()> {
    let template = for_teams!("determinant": "update.cuh", "elimination.cuh", "determinant.cu");
    square(n, &[padded(n, n)]).run(job, template, &[("AS_LOGARITHM", as_logarithm.into())], &[])
}

pub(crate) fn inverse(job: Job<'_>, n: usize) -> Result<()> {
    let template = for_teams!("inverse": "update.cuh", "elimination.cuh", "solve.cu");
    system(job, template, n, n, false)
}

pub(crate) fn solve(job: Job<'_>, n: usize, columns: usize) -> Result<()> {
    let template = for_teams!("solve": "update.cuh", "elimination.cuh", "solve.cu");
    system(job, template, n, columns, false)
}

pub(crate) fn triangular_solve(job: Job<'_>, n: usize, columns: usize, is_upper: bool) -> Result<()> {
    let template = for_teams!("triangular": "update.cuh", "elimination.cuh", "triangular.cu");
    system(job, template, n, columns, is_upper)
}

/// A task takes the matrix and some of the columns: so many that factoring it again costs less than solving for them.
fn system(job: Job<'_>, template: &'static Template, n: usize, columns: usize, is_upper: bool) -> Result<()> {
    let width = columns.min(n.max(WARP));
    let task = Task { sides: [n, n.max(width)], arrays: &[padded(n, n + width)], parts: columns.div_ceil(width) };
    task.run(job, template, &[], &[task.parts, width, is_upper.into()])
}

/// `q` has `p` columns.
pub(crate) fn qr(job: Job<'_>, [m, n, p]: [usize; 3]) -> Result<()> {
    let template = for_teams!("qr": "reflector.cuh", "qr.cu");
    let task = Task { sides: [m, n.max(p)], arrays: &[padded(n.max(p), m), m.min(n), m.min(n)], parts: 1 };
    task.run(job, template, &[], &[])
}

pub(crate) fn eigh(job: Job<'_>, n: usize, with_vectors: bool) -> Result<()> {
    let template = for_teams!("eigh": "reflector.cuh", "sweeps.cuh", "jacobi.cuh", "eigh.cu");
    let product = if with_vectors { padded(n, n) } else { 0 };
    square(n, &[padded(n + 1, n), product, n, n, n, 2 * n]).run(
        job,
        template,
        &[("WITH_VECTORS", with_vectors.into())],
        &[],
    )
}

/// `columns` is the most that `u` or `v` has.
pub(crate) fn svd(job: Job<'_>, [m, n, columns]: [usize; 3], with_vectors: bool) -> Result<()> {
    let template = for_teams!("svd": "reflector.cuh", "sweeps.cuh", "jacobi.cuh", "svd.cu");
    let (long, short) = (m.max(n), m.min(n));
    let right = if with_vectors { padded(short, short) } else { 0 };
    let arrays = &[padded(columns, long), right, right, short, short, 2 * short, 2 * short];
    Task { sides: [long, columns], arrays, parts: 1 }.run(job, template, &[("WITH_VECTORS", with_vectors.into())], &[])
}
