//! Products that fit the first-level cache, for which faer's packing and dispatch take as long as the arithmetic.

use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};
use pulp::Arch;

use super::short::Short;
use super::tiles::{NARROW, ROWS, Tiles};
use crate::copy::copy;
use crate::fault::Fault;
use crate::pool::Pool;
use crate::simd::MultiplyAdd;

/// The right factor is read again for each tile of rows, and so must stay in the cache.
const MOST_BYTES: usize = 28 << 10;
/// The other two matrices may need copies.
const MOST_ROWS: usize = 256;

/// Real floats, whose small products can be taken many at a time.
pub trait Stacked: Sized {
    /// Whether the rows, depth and columns of a product suit [`multiply_stacks`](Self::multiply_stacks).
    fn can_stack(dims: [usize; 3]) -> bool;

    /// Each slice holds row-major matrices, one after another. A factor with only one is used for all.
    fn multiply_stacks(dims: [usize; 3], x: &[Self], y: &[Self], out: &mut [Self]);
}

macro_rules! impl_stacked {
    ($($real:ty),*) => {$(
        impl Stacked for $real {
            #[inline]
            fn can_stack(dims: [usize; 3]) -> bool {
                Short::<Self>::suits(dims) || suits::<Self>(dims)
            }

            #[cfg_attr(feature = "eager", inline(never))]
            #[cfg_attr(not(feature = "eager"), inline)]
            fn multiply_stacks([m, k, n]: [usize; 3], x: &[Self], y: &[Self], out: &mut [Self]) {
                if Short::<Self>::suits([m, k, n]) {
                    return Arch::new().dispatch(Short { dims: [m, k, n], x, y, out });
                }
                let (x, y) = (MatRef::from_row_major_slice(x, x.len() / k, k), MatRef::from_row_major_slice(y, y.len() / n, n));
                let rows = out.len() / n;
                Tiles { x, y, out: MatMut::from_row_major_slice_mut(out, rows, n) }.multiply::<false>(m);
            }
        }
    )*};
}
impl_stacked!(f32, f64);

#[inline]
fn suits<T>([m, k, n]: [usize; 3]) -> bool {
    let fits = (1..=MOST_BYTES).contains(&k.saturating_mul(n).saturating_mul(size_of::<T>()));
    let fills_tiles = (ROWS..=MOST_ROWS).contains(&m) && n >= NARROW / size_of::<T>();
    fits && fills_tiles && !matches!(Arch::new(), Arch::Scalar)
}

/// Writes `x * y`, or gives false if the shapes or the processor do not suit.
#[inline]
pub(super) fn try_multiply<T: MultiplyAdd>(
    pool: &mut Pool,
    x: MatRef<T>,
    y: MatRef<T>,
    out: MatMut<T>,
) -> Result<bool, Fault> {
    let ((m, k), n) = (x.shape(), y.ncols());
    if !suits::<T>([m, k, n]) {
        return Ok(false);
    }
    let by_rows = [x.col_stride(), y.col_stride(), out.col_stride()].map(|stride| stride == 1);
    if by_rows == [true; 3] {
        Tiles { x, y, out }.multiply::<false>(m);
        return Ok(true);
    }
    let [own_x, own_y, mut own_out] = pool.matrices([(k, m), (n, k), (n, m)])?.map(MatMut::transpose_mut);
    let (x, y) = (if by_rows[0] { x } else { copied(own_x, x) }, if by_rows[1] { y } else { copied(own_y, y) });
    if by_rows[2] {
        Tiles { x, y, out }.multiply::<false>(m);
    } else {
        Tiles { x, y, out: own_out.rb_mut() }.multiply::<false>(m);
        copy(out, own_out.rb());
    }
    Ok(true)
}

fn copied<'a, T: MultiplyAdd>(mut to: MatMut<'a, T>, from: MatRef<T>) -> MatRef<'a, T> {
    copy(to.rb_mut(), from);
    to.into_const()
}
