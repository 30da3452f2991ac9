//! The last order at which each op runs on lanes, before faer takes over.
//!
//! These are where the two take equal time on a batch, by `cargo bench --bench large -- sweep`. A narrower dtype has
//! more lanes and a smaller footprint, so it stays longer.

use opsmith_kernels::dtype::{DType, Element};

/// For 32-bit lanes, 64-bit lanes, `c64` and `c128`.
pub(super) struct Handover([usize; 4]);

pub(super) const CHOLESKY: Handover = Handover([56, 40, 32, 24]);
pub(super) const TRIANGULAR: Handover = Handover([48, 32, 32, 24]);
pub(super) const PRODUCT: Handover = Handover([16, 12, 10, 8]);
pub(super) const LU: Handover = Handover([72, 48, 48, 32]);
pub(super) const QR: Handover = Handover([80, 64, 56, 40]);
pub(super) const SPECTRUM: Handover = Handover([80, 64, 56, 40]);

impl Handover {
    fn last<T: Element>(&self) -> usize {
        self.0[match T::DTYPE {
            DType::C128 => 3,
            DType::C64 => 2,
            DType::F64 | DType::I64 => 1,
            _ => 0,
        }]
    }

    pub fn is_past<T: Element>(&self, order: usize) -> bool {
        order > self.last::<T>()
    }

    /// For any shape: by its area, unless a side is so long that one running sum along it would lose accuracy.
    pub fn is_past_shape<T: Element>(&self, rows: usize, cols: usize) -> bool {
        rows.max(cols) > 256 || rows * cols > self.last::<T>().pow(2)
    }
}
