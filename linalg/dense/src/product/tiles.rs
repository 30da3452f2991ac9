//! Real products that fit the first-level cache, for which faer's packing and dispatch take as long as the arithmetic.
//!
//! Each entry is one running sum of fused multiply-adds, so it has the bits that lanes would give it.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};
use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};
use pulp::{Simd, WithSimd};

use crate::copy::copy;
use crate::fault::Fault;
use crate::number::Number;
use crate::pool::Pool;
use crate::views::{column, column_mut};

/// The rows of a tile of sums. With two or three registers to a row, they keep two multipliers busy.
const ROWS: usize = 4;
/// The right factor is read again for each tile of rows, and so must stay in the cache.
const MOST_BYTES: usize = 28 << 10;
/// The other two matrices may need copies.
const MOST_ROWS: usize = 256;

/// Writes `x * y`, or gives false if the type, the shapes or the processor do not suit.
#[inline]
pub(crate) fn try_multiply<T: Number>(
    pool: &mut Pool,
    x: MatRef<T>,
    y: MatRef<T>,
    out: MatMut<T>,
) -> Result<bool, Fault> {
    let ((m, k), n, arch) = (x.shape(), y.ncols(), pulp::Arch::new());
    let fits = (1..=MOST_BYTES).contains(&k.saturating_mul(n).saturating_mul(size_of::<T>()));
    let fills_tiles =
        (ROWS..=MOST_ROWS).contains(&m) && (16..=n * size_of::<T>()).contains(&arch.dispatch(RegisterBytes));
    if !(T::IS_REAL && fits && fills_tiles) {
        return Ok(false);
    }
    let by_rows = [x.col_stride(), y.col_stride(), out.col_stride()].map(|stride| stride == 1);
    if by_rows == [true; 3] {
        Tiles { x, y, out }.multiply();
        return Ok(true);
    }
    let [own_x, own_y, mut own_out] = pool.matrices([(k, m), (n, k), (n, m)])?.map(MatMut::transpose_mut);
    let (x, y) = (if by_rows[0] { x } else { copied(own_x, x) }, if by_rows[1] { y } else { copied(own_y, y) });
    if by_rows[2] {
        Tiles { x, y, out }.multiply();
    } else {
        Tiles { x, y, out: own_out.rb_mut() }.multiply();
        copy(out, own_out.rb());
    }
    Ok(true)
}

fn copied<'a, T: Number>(mut to: MatMut<'a, T>, from: MatRef<T>) -> MatRef<'a, T> {
    copy(to.rb_mut(), from);
    to.into_const()
}

struct RegisterBytes;

impl WithSimd for RegisterBytes {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> usize {
        size_of::<S::f64s>()
    }
}

/// An instruction set's registers of `T`.
pub(crate) trait Vectors<T>: Copy {
    type Register: Pod;
    /// Whether there are enough of them for a tile of `2 * ROWS`.
    const ARE_MANY: bool = false;

    fn splat(self, x: T) -> Self::Register;
    /// `a b + c`, fused.
    fn fused(self, a: Self::Register, b: Self::Register, c: Self::Register) -> Self::Register;
}

impl<T: Number, S: Simd> Vectors<T> for S {
    type Register = T::Register<S>;

    #[inline(always)]
    fn splat(self, x: T) -> Self::Register {
        x.splat(self)
    }

    #[inline(always)]
    fn fused(self, a: Self::Register, b: Self::Register, c: Self::Register) -> Self::Register {
        T::fused(self, a, b, c)
    }
}

/// A product of row-major matrices. Tiles at the far edges step back to overlap their neighbours.
struct Tiles<'a, 'out, T> {
    x: MatRef<'a, T>,
    y: MatRef<'a, T>,
    out: MatMut<'out, T>,
}

impl<T: Number> WithSimd for Tiles<'_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.strips(simd);
    }
}

impl<T: Number> Tiles<'_, '_, T> {
    fn multiply(self) {
        #[cfg(target_arch = "x86_64")]
        if let Some(wide) = crate::avx512::Avx512::detect().filter(|_| self.out.ncols() * size_of::<T>() >= 64) {
            return wide.vectorize(
                #[inline(always)]
                || self.strips(wide),
            );
        }
        pulp::Arch::new().dispatch(self);
    }

    #[inline(always)]
    fn strips<V: Vectors<T>>(mut self, simd: V) {
        let registers = (self.out.ncols() * size_of::<T>()).div_ceil(size_of::<V::Register>());
        if registers == 1 {
            return self.strip::<V, 1>(simd, 0);
        }
        let paired = registers - 3 * (registers % 2);
        for first in (0..paired).step_by(2) {
            self.strip::<V, 2>(simd, first);
        }
        if paired < registers {
            self.strip::<V, 3>(simd, paired);
        }
    }

    /// Computes the columns of `WIDTH` registers, from the `first` on.
    #[inline(always)]
    fn strip<V: Vectors<T>, const WIDTH: usize>(&mut self, simd: V, first: usize) {
        let (lanes, m, mut starts) = (size_of::<V::Register>() / size_of::<T>(), self.x.nrows(), [0; WIDTH]);
        for (j, start) in starts.iter_mut().enumerate() {
            *start = ((first + j) * lanes).min(self.y.ncols() - lanes);
        }
        let mut top = 0;
        while V::ARE_MANY && m >= 2 * ROWS && top + ROWS < m {
            self.tile::<V, { 2 * ROWS }, WIDTH>(simd, top.min(m - 2 * ROWS), starts);
            top += 2 * ROWS;
        }
        while top < m {
            self.tile::<V, ROWS, WIDTH>(simd, top.min(m - ROWS), starts);
            top += ROWS;
        }
    }

    #[inline(always)]
    fn tile<V: Vectors<T>, const HEIGHT: usize, const WIDTH: usize>(
        &mut self,
        simd: V,
        top: usize,
        starts: [usize; WIDTH],
    ) {
        let (lanes, depth, mut x) = (size_of::<V::Register>() / size_of::<T>(), self.y.nrows(), [&[][..]; HEIGHT]);
        for (i, x) in x.iter_mut().enumerate() {
            *x = &column(self.x.transpose(), top + i)[..depth];
        }
        let mut sums = [[Zeroable::zeroed(); WIDTH]; HEIGHT];
        for k in 0..depth {
            let (y, mut factors) = (column(self.y.transpose(), k), [Zeroable::zeroed(); WIDTH]);
            for j in 0..WIDTH {
                factors[j] = pod_read_unaligned(cast_slice(&y[starts[j]..][..lanes]));
            }
            for (sums, x) in sums.iter_mut().zip(&x) {
                for j in 0..WIDTH {
                    sums[j] = simd.fused(simd.splat(x[k]), factors[j], sums[j]);
                }
            }
        }
        for (i, sums) in sums.iter().enumerate() {
            let out = column_mut(self.out.rb_mut().transpose_mut(), top + i);
            for j in 0..WIDTH {
                cast_slice_mut(&mut out[starts[j]..][..lanes]).copy_from_slice(bytes_of(&sums[j]));
            }
        }
    }
}
