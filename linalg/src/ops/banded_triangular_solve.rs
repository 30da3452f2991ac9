//! BandedTriangularSolve.

use super::prelude::*;
use crate::mat::{Columns, Rows, Sweep};
use opsmith_kernels::dtype::c128;
use opsmith_kernels::lane::{Const, Int, Mask, Ring, require, select};
use opsmith_kernels::{Error, Failure};

/// Solves `A * x = rhs`, or `Aᴴ * x = rhs` with `adjoint`, for a triangular `A` that is stored as `b` bands.
///
/// If `lower`, `matrix[d, i]` is `A[i, i - d]`; otherwise `matrix[b - 1 - d, i]` is `A[i, i + d]`. Entries outside `A`
/// are not read, and there may be more bands than rows. Zero or NaN on the diagonal fails as singular.
///
/// ```
/// let x = opsmith::linalg::banded_triangular_solve(&[[2.0, 4.0], [0.0, 1.0]], &[[2.0], [9.0]])?;
/// assert_eq!(x.as_slice(), [1.0, 2.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "BandedTriangularSolve", check = has_a_diagonal(matrix), cost = N * (4 * B + 12), each = K, law = leaves_no_residual)]
pub fn banded_triangular_solve<T: Field>(
    #[sample(with_heavy_edges)] matrix: Columns<T, B, N>,
    rhs: Rows<T, N, K>,
    #[attr(default = true)] lower: bool,
    #[attr(default = false)] adjoint: bool,
) -> Checked<Rows<T, N, K>> {
    let (bands, one) = (B.get(), Int::<T>::one());
    // The window holds the latest unknowns, or for the adjoint what they have added to each of the next rows.
    let mut state = (Vector::<T, B>::zeros(B, Const), Int::<T>::zero(), Mask::<T>::from(true));
    let step = |(window, solved, regular): &mut (Vector<T, B>, Int<T>, Mask<T>),
                (column, b): (Vector<T, B>, Vector<T, K>)| {
        let band = |distance: usize| column[if lower { distance } else { bands - 1 - distance }];
        *regular = *regular & band(0).abs1().gt(Ring::zero());
        let mut x = b[0];
        if adjoint {
            x = (x - window[0]) / band(0).conj();
            for distance in 1..bands {
                window[distance - 1] = band(distance).conj().mul_add(x, window[distance]);
            }
        } else {
            for distance in (1..bands).rev() {
                let is_inside = solved.ge(Int::<T>::from(distance as i64));
                x = select::<T>(is_inside, (-band(distance)).mul_add(window[distance - 1], x), x);
                window[distance] = window[distance - 1];
            }
            x /= band(0);
            (window[0], *solved) = (x, solved.min(Int::<T>::from(bands as i64)) + one);
        }
        Mat::from_fn(K, Const, |_, _| x)
    };
    let rows = (&matrix, &rhs);
    let x = if lower == adjoint { rows.scan_back(&mut state, K, step) } else { rows.scan(&mut state, K, step) };
    require(state.2, Failure::Singular)?;
    x
}

fn has_a_diagonal(shape: &[usize]) -> Result<()> {
    match shape {
        [.., 0, order] if *order > 0 => {
            Err(Error::invalid(format_args!("`matrix` needs at least one band, but has shape {shape:?}")))
        }
        _ => Ok(()),
    }
}

/// Either edge may be the diagonal, so both are heavy. Errors then grow no faster than the order.
fn with_heavy_edges(bands: Grid) -> Grid {
    let (last, weight) = (bands.rows().saturating_sub(1), 4.0 * bands.rows() as f64);
    bands.map(
        |band, _, entry| {
            if band == 0 || band == last { c128::new(weight, entry.im) } else { entry * (1.0 / weight).into() }
        },
    )
}

fn leaves_no_residual(trial: &Trial) -> bool {
    let (bands, lower) = (&trial["matrix"], trial.flag("lower"));
    let matrix = Grid::from_fn(bands.cols(), bands.cols(), |i, j| match i.abs_diff(j) {
        distance if distance >= bands.rows() || (i != j && lower != (i > j)) => 0.0.into(),
        distance => bands[(if lower { distance } else { bands.rows() - 1 - distance }, i)],
    });
    multiply_to(trial, &matrix.adjoint_if(trial.flag("adjoint")), &trial["output"], &trial["rhs"])
}
