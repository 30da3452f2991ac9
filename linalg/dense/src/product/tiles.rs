//! Products by tiles of sums. A tile is a plain array, which the compiler keeps in registers at `opt-level = 3`.
//!
//! Each entry is one running sum of fused multiply-adds, so it has the bits that lanes would give it. The shapes are
//! checked once, since checking each row would take longer than a small product.
#![expect(unsafe_code)]

use faer::{MatMut, MatRef};
use pulp::Arch;

use crate::simd::MultiplyAdd;

/// The fewest rows of a tile. With two or three registers to a row, they keep two multipliers busy.
pub(super) const ROWS: usize = 4;
/// The bytes of a register: AVX2's or NEON's, and AVX-512's.
pub(super) const NARROW: usize = if cfg!(target_arch = "x86_64") { 32 } else { 16 };
pub(super) const WIDE: usize = 64;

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
    fn in_registers<const ADDS: bool, const BYTES: usize>(self, rows: usize) {
        match const { BYTES / size_of::<T>() } {
            16 => self.in_strips::<ADDS, 16>(rows),
            8 => self.in_strips::<ADDS, 8>(rows),
            4 => self.in_strips::<ADDS, 4>(rows),
            _ => self.in_strips::<ADDS, 2>(rows),
        }
    }

    #[inline(always)]
    fn in_strips<const ADDS: bool, const LANES: usize>(mut self, rows: usize) {
        let registers = self.out.ncols().div_ceil(LANES);
        if const { !ADDS } && registers == 1 {
            return self.strip::<ADDS, LANES, 1>(rows, 0);
        }
        let paired = registers - 3 * (registers % 2);
        for first in (0..paired).step_by(2) {
            self.strip::<ADDS, LANES, 2>(rows, first);
        }
        if const { !ADDS } && paired < registers {
            self.strip::<ADDS, LANES, 3>(rows, paired);
        }
    }

    /// Computes the columns of `WIDTH` registers, from the `first` on, in every product.
    #[inline(always)]
    fn strip<const ADDS: bool, const LANES: usize, const WIDTH: usize>(&mut self, rows: usize, first: usize) {
        let Self { x, y, out } = self;
        let (depth, cols, count) = (x.ncols(), out.ncols(), out.nrows() / rows);
        let step = |stack: &MatRef<T>, own: usize| {
            assert!(stack.nrows() == own || Some(stack.nrows()) == own.checked_mul(count));
            if stack.nrows() == own { 0 } else { own }
        };
        let steps = [step(x, rows), step(y, depth)];
        assert!(rows >= ROWS && cols >= LANES && y.ncols() == cols);
        assert!((x.col_stride() == 1 || depth <= 1) && y.col_stride() == 1 && out.col_stride() == 1);

        let starts: [usize; WIDTH] = std::array::from_fn(|j| ((first + j) * LANES).min(cols - LANES));
        for item in 0..count {
            macro_rules! tile {
                ($height:expr, $top:ident) => {{
                    let top = $top.min(rows - $height);
                    let x = (x.ptr_at(item * steps[0] + top, 0), x.row_stride());
                    let y = (y.ptr_at(item * steps[1], 0), y.row_stride());
                    let out = (
                        out.as_ptr_mut().wrapping_offset((item * rows + top) as isize * out.row_stride()),
                        out.row_stride(),
                    );
                    // SAFETY: by the assertions, the tile's rows and registers lie within this product.
                    unsafe { tile::<T, ADDS, LANES, WIDTH, $height>(x, y, out, depth, starts) };
                    $top += $height;
                }};
            }
            let mut top = 0;
            // Tall tiles load the least. AVX2 has registers for twelve sums.
            while const { LANES * size_of::<T>() == WIDE || WIDTH == 1 } && rows >= 8 && top + ROWS < rows {
                tile!(8, top);
            }
            while const { !ADDS && WIDTH < 3 } && rows >= 6 && matches!(rows.saturating_sub(top), 5 | 6 | 9..) {
                tile!(6, top);
            }
            while top < rows {
                tile!(ROWS, top);
            }
        }
    }
}

/// Each matrix is its first row and its stride.
///
/// # Safety
/// `x` has `HEIGHT` rows of `depth` entries. `y` has `depth` rows, and `out` has `HEIGHT` writable ones, with `LANES`
/// entries from each of `starts`.
#[inline(always)]
unsafe fn tile<T: MultiplyAdd, const ADDS: bool, const LANES: usize, const WIDTH: usize, const HEIGHT: usize>(
    (x, x_stride): (*const T, isize),
    (y, y_stride): (*const T, isize),
    (out, out_stride): (*mut T, isize),
    depth: usize,
    starts: [usize; WIDTH],
) {
    let mut sums = [[[T::zeroed(); LANES]; WIDTH]; HEIGHT];
    // SAFETY: the caller's promise.
    unsafe {
        if ADDS {
            each_row!(i in HEIGHT => sums[i] = load(out.offset(i as isize * out_stride), starts));
        }
        for k in 0..depth {
            if ADDS {
                // Integer sums can be reordered, so the compiler would vectorise along `k`, which is far slower.
                std::hint::black_box(());
            }
            let factors = load::<T, LANES, WIDTH>(y.offset(k as isize * y_stride), starts);
            each_row!(i in HEIGHT => {
                let entry = *x.offset(i as isize * x_stride).add(k);
                for j in 0..WIDTH {
                    for lane in 0..LANES {
                        sums[i][j][lane] = entry.multiply_add(factors[j][lane], sums[i][j][lane]);
                    }
                }
            });
        }
        each_row!(i in HEIGHT => for j in 0..WIDTH {
            out.offset(i as isize * out_stride).add(starts[j]).cast::<[T; LANES]>().write(sums[i][j]);
        });
    }
}

/// # Safety
/// `row` has `LANES` entries from each of `starts`.
#[inline(always)]
unsafe fn load<T: MultiplyAdd, const LANES: usize, const N: usize>(
    row: *const T,
    starts: [usize; N],
) -> [[T; LANES]; N] {
    let mut registers = [[T::zeroed(); LANES]; N];
    for j in 0..N {
        // SAFETY: the caller's promise.
        registers[j] = unsafe { row.add(starts[j]).cast::<[T; LANES]>().read() };
    }
    registers
}
