//! Householder QR.
//!
//! faer's own driver takes a column for dependent, and drops its remainder, when that is under `16 m ε` of its norm.
//! This one keeps remainders until they are [`NEGLIGIBLE`] beside the top of their column.

use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use crate::copy::{copy, set_identity_columns};
use crate::fault::Fault;
use crate::number::Number;
use crate::pipeline::pipeline;
use crate::reflectors::{BlockReflector, NEGLIGIBLE, Reflector, Reflectors, Workspaces, reflect};
use crate::scaling::{apply_shift, make_safe};
use crate::scratch::Scratch;
use crate::threads::share;
use crate::views::{blocks, clear, column, column_blocks, column_mut};

/// Within a panel, this many columns are factored one at a time, and then applied to the rest as a block.
const LEAF_WIDTH: usize = 8;

pub(crate) fn qr<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    mut q: Option<MatMut<T>>,
    mut r: MatMut<T>,
) -> Result<(), Fault> {
    let ((m, n), size) = (a.shape(), a.nrows().min(a.ncols()));
    if size == 0 {
        q.into_iter().for_each(|q| set_identity_columns(q, 0));
        return Ok(());
    }
    // `r` has as many rows as `q` would have columns.
    let cols = r.nrows().max(n);
    let [(rows, width), spare] = Workspaces::<T>::shapes(par, size, m, cols);
    let columns = (if q.is_some() { rows } else { 0 }, width);
    let [mut work, factors, columns, spare] =
        s.pool.matrices([(m, n), Reflectors::<T>::factors_shape(size), columns, spare])?;
    let mut workspaces = Workspaces::new(par, size, cols, [columns, spare]);

    copy(work.rb_mut(), a);
    let shift = make_safe(work.rb_mut());
    let reflectors = factor(work, factors, &mut workspaces, r.rb_mut())?;
    if let Some(q) = &mut q {
        reflectors.write(None, &mut workspaces, q.rb_mut());
    }
    make_diagonal_real(q, r.rb_mut());
    apply_shift(r, -shift);
    Ok(())
}

/// These reflectors leave a phase on each row of `r`. It moves to `q`, as the derivative holds only without it.
fn make_diagonal_real<T: Number>(mut q: Option<MatMut<T>>, mut r: MatMut<T>) {
    for k in 0..r.nrows().min(r.ncols()) {
        let pivot = r[(k, k)];
        if pivot.widen().im != 0.0 {
            let scaled = pivot.widen() / pivot.magnitude();
            let length = scaled.re.hypot(scaled.im).copysign(scaled.re);
            let phase = T::narrow(scaled / length);
            if let Some(q) = &mut q {
                q.rb_mut().col_mut(k).iter_mut().for_each(|x| *x *= phase);
            }
            r.rb_mut().row_mut(k).iter_mut().skip(k).for_each(|x| *x *= faer::traits::math_utils::conj(&phase));
            r[(k, k)] = T::from_real(length * pivot.magnitude());
        }
    }
}

/// Turns `a` into reflectors, and writes all of `r`.
pub(crate) fn factor<'a, T: Number>(
    a: MatMut<'a, T>,
    mut factors: MatMut<'a, T>,
    workspaces: &mut Workspaces<T>,
    r: MatMut<T>,
) -> Result<Reflectors<'a, T>, Fault> {
    let (width, size) = factors.shape();
    let ((mut v, beyond), (r, r_beyond)) = (a.split_at_col_mut(size), r.split_at_col_mut(size));
    let panels =
        column_blocks(v.rb_mut(), width).zip(column_blocks(factors.rb_mut(), width)).zip(column_blocks(r, width));
    pipeline(
        workspaces.each(),
        panels,
        |(_, (cols, r))| clear(r.rb_mut().get_mut(cols.start.., ..)),
        |workspace, (((_, panel), _), _), k, &block| {
            BlockReflector::apply(block, true, panel.rb_mut().get_mut(k * width.., ..), workspace.spare.rb_mut());
        },
        |workspace, (((cols, panel), (_, s)), (_, mut r))| {
            let (above, mut own) = panel.split_at_row_mut(cols.start);
            copy(r.rb_mut().get_mut(..cols.start, ..), above.rb());
            let mut s = s.subrows_mut(0, cols.len());
            factor_panel(above.rb(), own.rb_mut(), s.rb_mut(), workspace.spare.rb_mut(), r.get_mut(cols, ..));
            Ok(BlockReflector::new(own.into_const(), s, workspace.spare.rb_mut()))
        },
    )?;

    let reflectors = Reflectors { v: v.into_const(), s: factors.into_const() };
    if beyond.ncols() > 0 {
        let width = workspaces.width_for(beyond.ncols());
        let jobs = column_blocks(beyond, width).zip(column_blocks(r_beyond, width));
        share(workspaces.each(), jobs, |workspace, ((_, mut own), (_, r))| {
            for (first, block) in reflectors.blocks() {
                block.apply(true, own.rb_mut().get_mut(first.., ..), workspace.spare.rb_mut());
            }
            copy(r, own.rb());
        });
    }
    Ok(reflectors)
}

/// Leaves reflectors in `a`, their weights in the first row of `s`, and the upper triangle in `r`. `top` has
/// the rows that earlier panels have finished.
fn factor_panel<T: Number>(top: MatRef<T>, mut a: MatMut<T>, mut s: MatMut<T>, mut spare: MatMut<T>, mut r: MatMut<T>) {
    for leaf in blocks(a.ncols(), LEAF_WIDTH) {
        for j in leaf.clone() {
            let (mut own, rest) = a.rb_mut().get_mut(.., j..leaf.end).split_at_col_mut(1);
            let (above, below) = column_mut(own.rb_mut(), 0).split_at_mut(j);
            let least = NEGLIGIBLE * column(top, j).first().or(above.first()).map_or(0.0, |x| x.magnitude());
            above.iter_mut().enumerate().for_each(|(i, x)| r[(i, j)] = std::mem::replace(x, T::zeroed()));
            let Reflector { image, weight, .. } = Reflector::new(below, least);
            (r[(j, j)], s[(0, j)]) = (image, T::from_real(weight));
            reflect(own.rb().col(0).get(j..), s[(0, j)], rest.get_mut(j.., ..));
        }
        let (done, rest) = a.rb_mut().get_mut(leaf.start.., leaf.start..).split_at_col_mut(leaf.len());
        if rest.ncols() > 0 {
            let (mut factors, mut spare) = spare.rb_mut().split_at_col_mut(LEAF_WIDTH);
            factors.rb_mut().row_mut(0).copy_from(s.rb().row(0).get(leaf));
            BlockReflector::new(done.rb(), factors.subrows_mut(0, LEAF_WIDTH), spare.rb_mut()).apply(true, rest, spare);
        }
    }
}
