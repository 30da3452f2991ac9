//! Products that fit the first-level cache, for which faer's packing and dispatch take as long as the arithmetic.
//!
//! Each entry is one running sum of fused multiply-adds, so it has the bits that lanes would give it. A tile of sums is
//! a plain array, which the compiler keeps in registers at `opt-level = 3`.

use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};
use pulp::Arch;

use crate::copy::copy;
use crate::fault::Fault;
use crate::pool::Pool;
use crate::simd::MultiplyAdd;
use crate::views::{column, column_mut};

/// The rows of a tile of sums. With two or three registers to a row, they keep two multipliers busy.
pub(super) const ROWS: usize = 4;
/// The bytes of a register: AVX2's or NEON's, and AVX-512's.
const NARROW: usize = if cfg!(target_arch = "x86_64") { 32 } else { 16 };
pub(super) const WIDE: usize = 64;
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
                suits::<Self>(dims)
            }

            #[cfg_attr(feature = "eager", inline(never))]
            #[cfg_attr(not(feature = "eager"), inline)]
            fn multiply_stacks([m, k, n]: [usize; 3], x: &[Self], y: &[Self], out: &mut [Self]) {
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

/// The compiler finds a loop over a tile's rows too long to unroll, and would leave the sums in memory.
macro_rules! each_row {
    ($i:ident in $height:ident => $work:expr) => { each_row!($i in $height => $work; 0 1 2 3 4 5 6 7) };
    ($i:ident in $height:ident => $work:expr; $($row:literal)*) => {
        $(if const { $row < $height } {
            let $i = $row;
            $work;
        })*
    };
}

/// A product of row-major matrices. Tiles at the far edges step back to overlap their neighbours.
pub(super) struct Tiles<'a, 'out, T> {
    pub x: MatRef<'a, T>,
    pub y: MatRef<'a, T>,
    pub out: MatMut<'out, T>,
}

impl<T: MultiplyAdd> Tiles<'_, '_, T> {
    /// `out` is a stack of products, each of so many `rows`. A factor is a stack too, or one matrix for all.
    ///
    /// With `ADDS`, for integers, it adds to `out`. No tiles may then overlap, so the rows must be a multiple of
    /// [`ROWS`], and the columns of two [`WIDE`] registers.
    pub fn multiply<const ADDS: bool>(self, rows: usize) {
        #[cfg(target_arch = "x86_64")]
        if self.out.ncols() * size_of::<T>() >= WIDE && crate::avx512::is_available() {
            return crate::avx512::vectorized(
                #[inline(always)]
                || self.in_registers::<ADDS, WIDE>(rows),
            );
        }
        Arch::new().dispatch(
            #[inline(always)]
            || self.in_registers::<ADDS, NARROW>(rows),
        );
    }

    #[inline(always)]
    fn in_registers<const ADDS: bool, const BYTES: usize>(mut self, rows: usize) {
        let depth = self.x.ncols();
        let steps = [(self.x, rows), (self.y, depth)].map(|(stack, own)| if stack.nrows() == own { 0 } else { own });
        for item in 0..self.out.nrows() / rows {
            let (x, y) = (self.x.subrows(item * steps[0], rows), self.y.subrows(item * steps[1], depth));
            let product = Tiles { x, y, out: self.out.rb_mut().subrows_mut(item * rows, rows) };
            match const { BYTES / size_of::<T>() } {
                16 => product.strips::<ADDS, 16>(),
                8 => product.strips::<ADDS, 8>(),
                4 => product.strips::<ADDS, 4>(),
                _ => product.strips::<ADDS, 2>(),
            }
        }
    }

    #[inline(always)]
    fn strips<const ADDS: bool, const LANES: usize>(mut self) {
        let registers = self.out.ncols().div_ceil(LANES);
        if const { !ADDS } && registers == 1 {
            return self.strip::<ADDS, LANES, 1>(0);
        }
        let paired = registers - 3 * (registers % 2);
        for first in (0..paired).step_by(2) {
            self.strip::<ADDS, LANES, 2>(first);
        }
        if const { !ADDS } && paired < registers {
            self.strip::<ADDS, LANES, 3>(paired);
        }
    }

    /// Computes the columns of `WIDTH` registers, from the `first` on.
    #[inline(always)]
    fn strip<const ADDS: bool, const LANES: usize, const WIDTH: usize>(&mut self, first: usize) {
        let (m, mut starts, mut top) = (self.x.nrows(), [0; WIDTH], 0);
        for (j, start) in starts.iter_mut().enumerate() {
            *start = ((first + j) * LANES).min(self.y.ncols() - LANES);
        }
        // These leave enough registers for twice the rows.
        while const { LANES * size_of::<T>() == WIDE || WIDTH == 1 } && m >= 2 * ROWS && top + ROWS < m {
            self.tile::<ADDS, LANES, WIDTH, { 2 * ROWS }>(top.min(m - 2 * ROWS), starts);
            top += 2 * ROWS;
        }
        while top < m {
            self.tile::<ADDS, LANES, WIDTH, ROWS>(top.min(m - ROWS), starts);
            top += ROWS;
        }
    }

    #[inline(always)]
    fn tile<const ADDS: bool, const LANES: usize, const WIDTH: usize, const HEIGHT: usize>(
        &mut self,
        top: usize,
        starts: [usize; WIDTH],
    ) {
        let (depth, mut x, mut sums) = (self.y.nrows(), [&[][..]; HEIGHT], [[[T::zeroed(); LANES]; WIDTH]; HEIGHT]);
        for (i, x) in x.iter_mut().enumerate() {
            *x = &column(self.x.transpose(), top + i)[..depth];
        }
        if ADDS {
            each_row!(i in HEIGHT => sums[i] = load(column(self.out.rb().transpose(), top + i), starts));
        }
        #[expect(clippy::needless_range_loop, reason = "it indexes each row of `x`")]
        for k in 0..depth {
            if ADDS {
                // Integer sums can be reordered, so the compiler would vectorise along `k`, which is far slower.
                std::hint::black_box(());
            }
            let factors = load::<T, LANES, WIDTH>(column(self.y.transpose(), k), starts);
            each_row!(i in HEIGHT => for j in 0..WIDTH {
                for lane in 0..LANES {
                    sums[i][j][lane] = x[i][k].multiply_add(factors[j][lane], sums[i][j][lane]);
                }
            });
        }
        each_row!(i in HEIGHT => {
            let out = column_mut(self.out.rb_mut().transpose_mut(), top + i);
            for j in 0..WIDTH {
                out[starts[j]..][..LANES].copy_from_slice(&sums[i][j]);
            }
        });
    }
}

#[inline(always)]
fn load<T: MultiplyAdd, const LANES: usize, const N: usize>(row: &[T], starts: [usize; N]) -> [[T; LANES]; N] {
    let mut registers = [[T::zeroed(); LANES]; N];
    for j in 0..N {
        registers[j].copy_from_slice(&row[starts[j]..][..LANES]);
    }
    registers
}
