//! The singular value decomposition.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use crate::copy::{copy, copy_adjoint_if, set_identity_columns};
use crate::fault::Fault;
use crate::graded::{grading_of, orders, scatter};
use crate::number::Number;
use crate::pool::at_least;
use crate::qr;
use crate::reflectors::{Corner, NEGLIGIBLE, Reflectors, Workspaces};
use crate::scaling::{apply_shift, normalize};
use crate::scratch::Scratch;
use crate::simd::padded;
use crate::spectrum::bidiagonal::{EXTRA_COLUMNS, Reduction, VECTORS};
use crate::spectrum::bisection::refine_singular_values;
use crate::spectrum::{Diagonals, divide, within_padding};
use crate::views::column_mut;

/// The left and right singular vectors, if they are wanted.
type Vectors<'u, 'v, T> = Option<(MatMut<'u, T>, MatMut<'v, T>)>;

pub(crate) fn svd<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    values: MatMut<T>,
    uv: Vectors<T>,
) -> Result<(), Fault> {
    decompose(s, par, a, values, uv).map(drop)
}

/// The same, and says whether `a` was graded.
pub(crate) fn decompose<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    values: MatMut<T>,
    uv: Vectors<T>,
) -> Result<bool, Fault> {
    let tall = if a.nrows() < a.ncols() { a.transpose() } else { a };
    match if tall.ncols() > 1 { grading_of(&mut s.pool, tall, false)? } else { None } {
        Some(grading) => of_graded(s, par, a, grading, values, uv).map(|()| true),
        None => reduce(s, par, a, None, values, uv).map(|()| false),
    }
}

/// It has a `grading` if `a` is graded.
fn reduce<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    grading: Option<f64>,
    mut values: MatMut<T>,
    mut uv: Vectors<T>,
) -> Result<(), Fault> {
    // The adjoint of a wide matrix is tall, and has the same vectors on the opposite sides.
    let is_wide = a.nrows() < a.ncols();
    let (m, n) = if is_wide { a.transpose().shape() } else { a.shape() };
    let uv = uv.as_mut().map(|(u, v)| if is_wide { (v.rb_mut(), u.rb_mut()) } else { (u.rb_mut(), v.rb_mut()) });
    if n == 0 {
        if let Some((u, _)) = uv {
            set_identity_columns(u, 0);
        }
        return Ok(());
    }
    if m - n <= n / 2 {
        return direct(s, par, a, is_wide, grading, values, uv);
    }

    // Chan, "An improved algorithm for computing the singular value decomposition" (1982): QR first.
    s.with_outer_pool(|s, pool| {
        let (u_cols, left_cols) = uv.as_ref().map_or((0, 0), |(u, _)| (u.ncols(), n));
        let [columns, spare] = Workspaces::<T>::shapes(par, n, m, u_cols);
        let [mut work, factors, mut r, mut left, columns, spare] =
            pool.matrices([(m, n), Reflectors::<T>::factors_shape(n), (n, n), (n, left_cols), columns, spare])?;
        let mut workspaces = Workspaces::new(par, n, u_cols, [columns, spare]);
        copy_adjoint_if(is_wide, work.rb_mut(), a);
        let shift = normalize(work.rb_mut())?;
        let q = qr::factor(work, factors, &mut workspaces, r.rb_mut())?;
        let (u, v) = uv.unzip();
        direct(s, par, r.rb(), false, grading, values.rb_mut(), v.map(|v| (left.rb_mut(), v)))?;
        apply_shift(values, -shift);
        if let Some(u) = u {
            let corner = Corner { order: n, write: &|out, cols| copy(out, left.rb().get(.., cols)) };
            q.write(Some(corner), &mut workspaces, u);
        }
        Ok(())
    })
}

/// Decomposes `a` or its adjoint, whichever is no wider than tall, by making it bidiagonal.
fn direct<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    adjoint: bool,
    grading: Option<f64>,
    mut values: MatMut<T>,
    uv: Vectors<T>,
) -> Result<(), Fault> {
    let (m, n) = if adjoint { a.transpose().shape() } else { a.shape() };
    let (u_cols, right_cols) = uv.as_ref().map_or((0, 0), |(u, _)| (u.ncols(), n - 1));
    let [columns, spare] = Workspaces::<T>::shapes(par, n, m, u_cols);
    let [mut work, mut right, mut left_factors, mut right_factors, phases, vectors, columns, spare] =
        s.pool.matrices([
            (padded::<T>(m), n.saturating_add(EXTRA_COLUMNS)),
            (n, right_cols),
            Reflectors::<T>::factors_shape(n),
            Reflectors::<T>::factors_shape(n - 1),
            (n, 2),
            (padded::<T>(m.saturating_add(EXTRA_COLUMNS)), VECTORS),
            columns,
            spare,
        ])?;
    let (reduced, diagonal) = at_least(&mut s.diagonals, 3 * n)?.split_at_mut(2 * n);
    let (main, off_diagonal) = reduced.split_at_mut(n);
    let (left_phases, right_phases) = phases.split_at_col_mut(1);
    let (left_phases, right_phases) = (column_mut(left_phases, 0), column_mut(right_phases, 0));

    let mut own = within_padding(work.rb_mut(), m, n);
    copy_adjoint_if(adjoint, own.rb_mut(), a);
    let shift = normalize(own)?;
    pulp::Arch::new().dispatch(Reduction {
        a: work.rb_mut(),
        right: right.rb_mut(),
        weights: [left_factors.rb_mut(), right_factors.rb_mut()],
        phases: [left_phases, right_phases],
        diagonals: Diagonals { main, off_diagonal },
        vectors,
        negligible: NEGLIGIBLE * grading.unwrap_or(1.0),
    });

    diagonal.copy_from_slice(main);
    let spectrum = divide::bidiagonal::<T::Part>(&mut s.divide, par, diagonal, off_diagonal, uv.is_some())?;
    if grading.is_some() {
        refine_singular_values(main, off_diagonal, diagonal);
    }
    diagonal.iter().enumerate().for_each(|(i, &value)| values[(i, 0)] = T::from_real(value));
    apply_shift(values, -shift);
    let Some((u, v)) = uv else { return Ok(()) };
    let mut workspaces = Workspaces::new(par, n, u_cols, [columns, spare]);
    for (reflectors, factors, basis, phases, out) in [
        (work.rb().get(..m, ..n), left_factors, spectrum.left, left_phases, u),
        (right.rb().get(1.., ..), right_factors, spectrum.right, right_phases, v),
    ] {
        let corner = Corner { order: n, write: &|out, cols| spectrum.write_vectors(basis, cols, phases, out) };
        Reflectors::new(reflectors, factors, &mut workspaces).write(Some(corner), &mut workspaces, out);
    }
    Ok(())
}

/// Sorts the rows and the columns, and decomposes that in double precision.
fn of_graded<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    grading: f64,
    values: MatMut<T>,
    uv: Vectors<T>,
) -> Result<(), Fault> {
    let ((m, n), order) = (a.shape(), orders(s, a, false)?);
    s.with_outer_pool(|s, pool| {
        let ((rows, cols), (u_cols, v_cols)) =
            (order.split_at(m), uv.as_ref().map_or((0, 0), |(u, v)| (u.ncols(), v.ncols())));
        let [mut sorted, mut wide, mut left, mut right] =
            pool.matrices::<T::Wide, 4>([(m, n), (values.nrows(), 1), (m, u_cols), (n, v_cols)])?;
        (0..n).for_each(|j| (0..m).for_each(|i| sorted[(i, j)] = Number::narrow(a[(rows[i], cols[j])].widen())));
        let vectors = uv.is_some().then(|| (left.rb_mut(), right.rb_mut()));
        reduce(s, par, sorted.rb(), Some(grading), wide.rb_mut(), vectors)?;
        scatter(values, wide.rb(), |i| i);
        if let Some((u, v)) = uv {
            scatter(u, left.rb(), |i| rows[i]);
            scatter(v, right.rb(), |j| cols[j]);
        }
        s.ranks = order;
        Ok(())
    })
}
