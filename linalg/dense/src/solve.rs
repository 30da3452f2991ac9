//! General systems and inverses, from LU factors.

use std::any::TypeId;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_upper_triangular_in_place_with_conj;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::one;
use faer::{Accum, Conj, MatMut, MatRef, Par};

use crate::copy::copy;
use crate::fault::Fault;
use crate::lu::Lu;
use crate::lu::elimination::{swap_rows, update};
use crate::lu::panels::Panels;
use crate::number::Number;
use crate::pipeline::panel_width;
use crate::pool::Pool;
use crate::product::{adjoint_if, subtract_product};
use crate::scaling::{apply_shift, make_safe};
use crate::scratch::{Scratch, Solved};
use crate::threads::share;
use crate::triangular::{solve_lower, solve_upper};
use crate::views::{clear, column, column_blocks};

/// A strip of right-hand sides should stay in the second-level cache.
const STRIP_BYTES: usize = 384 << 10;
/// faer's substitution vectorises along the rows of the right-hand sides, so from this many they are row-major.
const LEAST_FOR_ROWS: usize = 8;

pub(crate) fn solve<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    rhs: MatRef<T>,
    adjoint: bool,
    same_matrix: bool,
    x: MatMut<T>,
) -> Result<(), Fault> {
    let problem = (TypeId::of::<T>(), a.nrows());
    let previous = s.lu.solved.take().filter(|solved| same_matrix && solved.problem == problem);
    let mut lu = Lu::new(&mut s.lu, a.nrows())?;
    let solved = previous.unwrap_or_else(|| Solved { problem, of_adjoint: adjoint, shift: lu.factor(par, a, adjoint) });
    let is_mirrored = adjoint != solved.of_adjoint;
    let result = solved.shift.and_then(|shift| solve_in_strips(&mut s.pool, par, &lu, shift, is_mirrored, rhs, x));
    if solved.shift != Err(Fault::OutOfMemory) {
        s.lu.solved = Some(solved);
    }
    result
}

/// Each thread takes a strip of right-hand sides at a time, so that scratch does not grow with their count.
fn solve_in_strips<T: Number>(
    pool: &mut Pool,
    par: Par,
    lu: &Lu<T>,
    matrix_shift: i32,
    adjoint: bool,
    rhs: MatRef<T>,
    x: MatMut<T>,
) -> Result<(), Fault> {
    let (n, (width, threads)) = (rhs.nrows(), strips::<T>(par, rhs.shape()));
    let (by_rows, shape) = if width >= LEAST_FOR_ROWS { (true, (width, n)) } else { (false, (n, width)) };
    let [memory] = pool.matrices([(shape.0, shape.1.saturating_mul(threads))])?;
    let own = column_blocks(memory, shape.1.max(1)).map(|(_, own)| if by_rows { own.transpose_mut() } else { own });
    share(own, column_blocks(x, width), |own, (cols, x)| {
        let mut strip = own.rb_mut().subcols_mut(0, cols.len());
        copy(strip.rb_mut(), rhs.get(.., cols));
        let rhs_shift = make_safe(strip.rb_mut());
        if adjoint {
            substitute_adjoint(lu, strip.rb_mut());
        } else {
            substitute(lu, strip.rb_mut(), |_| usize::MAX);
        }
        apply_shift(strip.rb_mut(), matrix_shift - rhs_shift);
        copy(x, strip.rb());
    });
    Ok(())
}

pub(crate) fn inverse<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    adjoint: bool,
    out: MatMut<T>,
) -> Result<(), Fault> {
    let mut lu = Lu::new(&mut s.lu, a.nrows())?;
    let shift = lu.factor(par, a, adjoint)?;
    invert(&mut s.pool, par, &lu, shift, out)
}

/// Solves `U X = L⁻¹`, which costs the same as multiplying two inverses and has the smaller residual.
pub(crate) fn invert<T: Number>(
    pool: &mut Pool,
    par: Par,
    lu: &Lu<T>,
    shift: i32,
    out: MatMut<T>,
) -> Result<(), Fault> {
    let (n, (width, threads)) = (out.nrows(), strips::<T>(par, out.shape()));
    let [memory] = pool.matrices([Panels::<T>::shape(n, width)])?;
    let mut x = Panels::new(memory, n, width);
    // In the order of the pivots, a column of the identity meets no multiplier before its own step.
    share(0..threads, x.blocks_mut(), |_, (cols, mut strip)| {
        clear(strip.rb_mut());
        lu.rows[cols.clone()].iter().enumerate().for_each(|(j, &row)| strip[(row, j)] = one());
        substitute(lu, strip.rb_mut(), |steps| steps.saturating_sub(cols.start));
        apply_shift(strip, shift);
    });
    share(0..threads, column_blocks(out.transpose_mut(), 8), |_, (rows, mut out)| {
        for (cols, strip) in x.blocks() {
            for (i, mut out) in rows.clone().zip(out.rb_mut().col_iter_mut()) {
                lu.rows[cols.clone()].iter().zip(column(strip.transpose(), i)).for_each(|(&j, &x)| out[j] = x);
            }
        }
    });
    Ok(())
}

/// How wide the strips of right-hand sides are, and how many threads get some.
fn strips<T>(par: Par, (n, sides): (usize, usize)) -> (usize, usize) {
    let panel = panel_width::<T>(n);
    let widest = (STRIP_BYTES / size_of::<T>() / n.max(1)).min(n).max(2 * panel);
    let count = sides.div_ceil(widest).max(1).next_multiple_of(par.degree());
    let width = sides.div_ceil(count).next_multiple_of(panel).min(sides).max(1);
    (width, par.degree().min(sides.div_ceil(width)))
}

/// Solves in place. `reached` says how many columns of `x` so many steps of the elimination can change.
fn substitute<T: Number>(lu: &Lu<T>, mut x: MatMut<T>, reached: impl Fn(usize) -> usize) {
    for (steps, panel) in lu.panels.blocks() {
        swap_rows(x.rb_mut(), steps.start, &lu.swaps[steps.clone()]);
        let cols = reached(steps.end).min(x.ncols());
        update(panel.get(steps.start.., ..), x.rb_mut().get_mut(steps.start.., ..cols));
    }
    for (steps, panel) in lu.panels.blocks().rev() {
        let (above, mut own) = x.rb_mut().get_mut(..steps.end, ..).split_at_row_mut(steps.start);
        solve_upper(Par::Seq, panel.get(steps.clone(), ..), Conj::No, own.rb_mut());
        matmul(above, Accum::Add, panel.get(..steps.start, ..), own.rb(), -one::<T>(), Par::Seq);
    }
}

/// The same for the adjoint of the matrix: the adjoints of those steps, from the last to the first.
fn substitute_adjoint<T: Number>(lu: &Lu<T>, mut x: MatMut<T>) {
    for (steps, panel) in lu.panels.blocks() {
        let (above, mut own) = x.rb_mut().get_mut(..steps.end, ..).split_at_row_mut(steps.start);
        subtract_product(Par::Seq, own.rb_mut(), adjoint_if(true, panel.get(..steps.start, ..)), above.rb());
        solve_lower(Par::Seq, panel.get(steps, ..).transpose(), Conj::Yes, own);
    }
    for (steps, panel) in lu.panels.blocks().rev() {
        let (mut own, below) = x.rb_mut().get_mut(steps.start.., ..).split_at_row_mut(steps.len());
        subtract_product(Par::Seq, own.rb_mut(), adjoint_if(true, panel.get(steps.end.., ..)), below.rb());
        let triangle = panel.get(steps.clone(), ..).transpose();
        solve_unit_upper_triangular_in_place_with_conj(triangle, Conj::Yes, own, Par::Seq);
        steps.rev().for_each(|step| swap_rows(x.rb_mut(), step, &lu.swaps[step..=step]));
    }
}
