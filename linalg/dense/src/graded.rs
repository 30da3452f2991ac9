//! Graded matrices: those whose rows or columns differ so much in size that their small eigenvalues or singular values
//! would drown in the rounding errors of the large.
//!
//! They are reduced in double precision with their largest rows and columns first, and their small values are then
//! found by [bisection](crate::spectrum::bisection).

use faer::{MatMut, MatRef};

use crate::fault::Fault;
use crate::number::Number;
use crate::pool::{Pool, at_least};
use crate::scaling::exponent;
use crate::scratch::Scratch;
use crate::views::argsort;
use opsmith_rules::pivots::dwindled;

const SLOW_TO_READ: usize = 1 << 24;

/// The least of some sizes that is not zero, over the greatest.
fn spread(sizes: &[f64]) -> f64 {
    let most = sizes.iter().copied().fold(0.0, f64::max);
    sizes.iter().filter(|&&size| size > 0.0).map(|size| size / most).fold(1.0, f64::min)
}

/// The largest entry of each row and of each column, looking only at the lower triangle of a `hermitian` matrix.
fn sizes<'a, T: Number>(pool: &'a mut Pool, a: MatRef<T>, hermitian: bool) -> Result<[&'a mut [f64]; 2], Fault> {
    let (of_rows, of_cols) = pool.slice(a.nrows().saturating_add(a.ncols()))?.split_at_mut(a.nrows());
    of_cols.fill(0.0);
    for (i, (row, of_row)) in a.row_iter().zip(&mut *of_rows).enumerate() {
        let (len, mut largest) = if hermitian { (i, row[i].widen().re.abs()) } else { (a.ncols(), 0.0) };
        for (entry, of_col) in row.iter().zip(&mut of_cols[..len]) {
            let size = entry.magnitude();
            largest = if size > largest { size } else { largest };
            *of_col = if size > *of_col { size } else { *of_col };
        }
        *of_row = largest;
    }
    if hermitian {
        of_rows.iter_mut().zip(&*of_cols).for_each(|(of_row, &of_col)| *of_row = of_row.max(of_col));
        of_cols.copy_from_slice(of_rows);
    }
    Ok([of_rows, of_cols])
}

/// For a matrix that is not wide: about the smallest value that its scaling explains, over the largest, if it is graded.
pub(crate) fn grading_of<T: Number>(pool: &mut Pool, a: MatRef<T>, hermitian: bool) -> Result<Option<f64>, Fault> {
    // A broadcast matrix may be too large to copy, which must not wait until all of it has been read.
    if let entries @ SLOW_TO_READ.. = a.nrows().saturating_mul(a.ncols()) {
        let mut copy = Vec::<T>::new();
        std::hint::black_box(&mut copy).try_reserve_exact(entries).map_err(|_| Fault::OutOfMemory)?;
    }
    let [of_rows, of_cols] = sizes(pool, a, hermitian)?;
    let (across, bar) = (spread(of_cols), dwindled(T::EPSILON));
    // Short rows do not matter while there is a long one for each column.
    let long = of_cols.iter().copied().fold(0.0, f64::max) * bar;
    if of_rows.iter().filter(|&&size| size * across >= long).take(a.ncols()).count() == a.ncols() {
        return Ok(None);
    }
    Ok(Some(spread(of_rows) * across).filter(|&grading| grading < bar))
}

/// The rows and then the columns, each by descending size.
pub(crate) fn orders<T: Number>(s: &mut Scratch, a: MatRef<T>, hermitian: bool) -> Result<Vec<usize>, Fault> {
    let mut orders = std::mem::take(&mut s.ranks);
    let (rows, cols) = at_least(&mut orders, a.nrows() + a.ncols())?.split_at_mut(a.nrows());
    for (order, sizes) in [rows, cols].into_iter().zip(sizes(&mut s.pool, a, hermitian)?) {
        sizes.iter_mut().for_each(|size| *size = exponent(*size).map_or(f64::INFINITY, |own| f64::from(-own)));
        argsort(order, sizes);
    }
    Ok(orders)
}

/// Row `i` of `from` goes to row `place(i)` of `to`.
pub(crate) fn scatter<T: Number>(mut to: MatMut<T>, from: MatRef<T::Wide>, place: impl Fn(usize) -> usize) {
    for (j, column) in from.col_iter().enumerate() {
        column.iter().enumerate().for_each(|(i, x)| to[(place(i), j)] = T::narrow(x.widen()));
    }
}
