//! The last order at which an op runs on lanes, before `opsmith-dense` takes its matrices one at a time.
//!
//! On a batch, lanes stay ahead until their matrices leave the second-level cache, but a lone matrix pays for every
//! lane. So each op hands over where that takes up to 1.5 times as long on a batch; `benches/race/cliffs.py`
//! shows the step. A narrower dtype has more lanes, so it stays longer.

use opsmith_kernels::__private::MOST_COLUMNS;
use opsmith_kernels::dtype::{DType, Element};

/// For 32-bit lanes, 64-bit lanes, `c64` and `c128`.
pub(crate) struct Threshold(pub [usize; 4]);

impl Threshold {
    fn last<T: Element>(&self) -> usize {
        self.last_for(T::DTYPE)
    }

    pub fn last_for(&self, dtype: DType) -> usize {
        self.0[match dtype {
            DType::C128 => 3,
            DType::C64 => 2,
            DType::F64 | DType::I64 => 1,
            _ => 0,
        }]
    }

    pub fn is_past<T: Element>(&self, order: usize) -> bool {
        order > self.last::<T>()
    }

    /// With more columns than a body holds at once, faer's blocked products win from a much lower order.
    pub fn is_past_with<T: Element>(&self, order: usize, columns: usize) -> bool {
        self.is_past::<T>(order) || (order > self.last::<T>() / 4 && columns > MOST_COLUMNS)
    }

    /// Real floats hand over early, to tiles of registers along the rows of one matrix, once its rows can fill those.
    pub fn is_past_product<T: Element>(&self, [rows, depth, cols]: [usize; 3]) -> bool {
        let least_side = if T::DTYPE == DType::F64 { 9 } else { 12 };
        let fills_tiles = T::DTYPE.is_inexact() && !T::DTYPE.is_complex() && rows.min(depth).min(cols) >= least_side;
        fills_tiles || self.is_past_with::<T>(rows.max(depth), cols)
    }

    /// For any shape: by its area, unless a side is so long that one running sum along it would lose accuracy.
    pub fn is_past_shape<T: Element>(&self, rows: usize, cols: usize) -> bool {
        rows.max(cols) > 256 || rows * cols > self.last::<T>().pow(2)
    }

    /// For equations that are folded as they are read, and so held only if they are fewer than the unknowns. Each
    /// group of right-hand sides would factor the matrix again, and the sums over very many rows would lose accuracy.
    pub fn is_past_equations<T: Element>(&self, rows: usize, cols: usize, sides: usize) -> bool {
        self.is_past_shape::<T>(rows.min(cols), cols) || sides > MOST_COLUMNS || rows > 8192
    }
}
