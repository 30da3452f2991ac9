//! Eigenvalues and eigenvectors of self-adjoint matrices.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use crate::copy::{copy_lower, make_diagonal_real};
use crate::fault::Fault;
use crate::graded::{grading_of, orders, scatter};
use crate::number::Number;
use crate::pool::at_least;
use crate::reflectors::{Corner, NEGLIGIBLE, Reflectors, Workspaces};
use crate::scaling::{apply_shift, normalize};
use crate::scratch::Scratch;
use crate::simd::padded;
use crate::spectrum::bisection::refine_eigenvalues;
use crate::spectrum::tridiagonal::{Reduction, VECTORS};
use crate::spectrum::{Diagonals, divide, within_padding};
use crate::views::column_mut;

pub(crate) fn eigh<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    e: MatMut<T>,
    v: Option<MatMut<T>>,
) -> Result<(), Fault> {
    match grading_of(&mut s.pool, a, true)? {
        Some(grading) => of_graded(s, par, a, grading, e, v),
        None => reduce(s, par, a, None, e, v),
    }
}

/// Decomposes `a` by making it tridiagonal. It has a `grading` if it is graded.
fn reduce<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    grading: Option<f64>,
    mut e: MatMut<T>,
    v: Option<MatMut<T>>,
) -> Result<(), Fault> {
    let (n, side) = (a.nrows(), padded::<T>(a.nrows()));
    if n == 0 {
        return Ok(());
    }
    let cols = if v.is_some() { n } else { 0 };
    let [columns, spare] = Workspaces::<T>::shapes(par, n, n, cols);
    let [mut work, mut factors, phases, vectors, columns, spare] = s.pool.matrices([
        (side, side),
        Reflectors::<T>::factors_shape(n - 1),
        (n, 1),
        (side, VECTORS),
        columns,
        spare,
    ])?;
    let (reduced, copies) = at_least(&mut s.diagonals, 4 * n)?.split_at_mut(2 * n);
    let (main, off_diagonal) = reduced.split_at_mut(n);
    let phases = column_mut(phases, 0);

    let mut lower = within_padding(work.rb_mut(), n, n);
    copy_lower(lower.rb_mut(), a);
    make_diagonal_real(lower.rb_mut());
    let shift = normalize(lower)?;
    pulp::Arch::new().dispatch(Reduction {
        a: work.rb_mut(),
        weights: factors.rb_mut(),
        diagonals: Diagonals { main, off_diagonal },
        phases,
        vectors,
        negligible: NEGLIGIBLE * grading.unwrap_or(1.0),
    });

    let (diagonal, links) = copies.split_at_mut(n);
    diagonal.copy_from_slice(main);
    for k in 0..n - 1 {
        let is_negligible = grading.is_some() && off_diagonal[k] <= T::EPSILON * main[k].abs().max(main[k + 1].abs());
        links[k] = if is_negligible { 0.0 } else { off_diagonal[k] };
    }
    let spectrum = divide::tridiagonal::<T::Part>(&mut s.divide, par, diagonal, links, v.is_some())?;
    if grading.is_some() {
        refine_eigenvalues(main, off_diagonal, diagonal);
    }
    diagonal.iter().enumerate().for_each(|(i, &value)| e[(i, 0)] = T::from_real(value));
    apply_shift(e, -shift);
    if let Some(v) = v {
        let mut workspaces = Workspaces::new(par, n, cols, [columns, spare]);
        let corner = Corner { order: n, write: &|out, cols| spectrum.write_vectors(spectrum.right, cols, phases, out) };
        Reflectors::new(work.rb().get(1..n, ..n - 1), factors, &mut workspaces).write(Some(corner), &mut workspaces, v);
    }
    Ok(())
}

/// Sorts the rows and the columns, and decomposes that in double precision.
fn of_graded<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    grading: f64,
    e: MatMut<T>,
    v: Option<MatMut<T>>,
) -> Result<(), Fault> {
    let (n, order) = (a.nrows(), orders(s, a, true)?);
    s.with_outer_pool(|s, pool| {
        let cols = if v.is_some() { n } else { 0 };
        let [mut sorted, mut values, mut vectors] = pool.matrices::<T::Wide, 3>([(n, n), (n, 1), (n, cols)])?;
        for (i, j) in (0..n).flat_map(|j| (j..n).map(move |i| (i, j))) {
            let (row, col) = (order[i], order[j]);
            sorted[(i, j)] =
                Number::narrow(if row >= col { a[(row, col)].widen() } else { a[(col, row)].widen().conj() });
        }
        reduce(s, par, sorted.rb(), Some(grading), values.rb_mut(), v.is_some().then(|| vectors.rb_mut()))?;
        scatter(e, values.rb(), |i| i);
        v.into_iter().for_each(|v| scatter(v, vectors.rb(), |i| order[i]));
        s.ranks = order;
        Ok(())
    })
}
