//! The pointer under every tensor and view.

use super::Layout;
use crate::dtype::DType;

/// A strided array with no lifetime. Whoever wraps it vouches that its layout reaches only live, aligned elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Raw {
    pub start: *mut u8,
    pub dtype: DType,
    pub layout: Layout,
}

#[expect(unsafe_code)]
// SAFETY: it is only an address; its wrappers apply the rules of borrowing.
unsafe impl Send for Raw {}
#[expect(unsafe_code)]
// SAFETY: as above.
unsafe impl Sync for Raw {}

impl Raw {
    /// The address of the element at `offset`.
    #[inline]
    pub fn at(&self, offset: isize) -> *mut u8 {
        self.start.wrapping_offset(offset.wrapping_mul(self.dtype.size() as isize))
    }

    /// Some of the same elements, arranged anew.
    #[inline]
    pub fn rearranged(&self, layout: Layout, offset: isize) -> Self {
        Self { start: self.at(offset), dtype: self.dtype, layout }
    }
}
