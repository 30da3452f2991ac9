//! Whether an op's matrices are too large for a thread each.
//!
//! A call's *footprint* is the number of entries that its thread would hold. It may be as large as that of the last
//! square call, up to order 8, that compiles promptly and spills no register. `tests/gpu/registers.rs` checks those.

use opsmith_kernels::__private::{COLUMNS_HELD, LoopNest};
use opsmith_kernels::dtype::DType;

pub(crate) const LAST_ORDER: usize = 8;

/// The last traced order for 32-bit lanes, `f64`, `c64` and `c128`. Products of `i64` take room as those of `c64` do.
pub(crate) struct LastTraced(pub [usize; 4]);

impl LastTraced {
    /// The first two `sides` are those of the first input.
    pub fn is_past<const SIDES: usize>(
        &self,
        nest: &LoopNest<'_>,
        sides: [usize; SIDES],
        footprint: fn([usize; SIDES]) -> usize,
    ) -> bool {
        let last = self.0[match nest.dtype(0) {
            DType::C128 => 3,
            DType::C64 | DType::I64 => 2,
            DType::F64 => 1,
            _ => 0,
        }];
        sides.iter().any(|&side| side > 2 * LAST_ORDER)
            || sides[0] * sides[1] > LAST_ORDER * LAST_ORDER
            || footprint(sides) > footprint([last; SIDES])
    }

    /// For an op whose first dimension is its order.
    pub fn is_past_order(&self, nest: &LoopNest<'_>) -> bool {
        self.is_past(nest, [nest.dims[0]; 2], |[m, n]| m * n)
    }
}

/// How many of its independent columns a thread holds.
pub(crate) fn held(columns: usize) -> usize {
    if columns > COLUMNS_HELD { 1 } else { columns }
}
