//! faer aborts if it cannot allocate, so what it will ask for is tried first.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::LazyLock;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use crate::fault::Fault;

/// The unit of faer's packing buffer.
#[repr(align(4096))]
struct Page(#[expect(dead_code)] [u8; 4096]);

/// It is twice the third-level cache, whose size only Linux is asked for.
static PACKING_PAGES: LazyLock<usize> = LazyLock::new(|| {
    let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").unwrap_or_default();
    2 * 1024 * size.trim().trim_end_matches('K').parse().unwrap_or(0) / size_of::<Page>()
});

thread_local! {
    static HAS_PACKING_BUFFER: Cell<bool> = const { Cell::new(false) };
}

/// Each thread gets a packing buffer at its first product, and keeps it. This makes that happen before scratch is taken.
pub(crate) fn claim_packing_buffer(par: Par) -> Result<(), Fault> {
    const ORDER: usize = 24;
    if !HAS_PACKING_BUFFER.get() {
        let pages = *PACKING_PAGES * par.degree();
        black_box(&mut Vec::<Page>::new()).try_reserve_exact(pages).map_err(|_| Fault::OutOfMemory)?;
        let (zeros, mut out) = ([0.0_f32; ORDER * ORDER], [0.0; ORDER * ORDER]);
        let zeros = MatRef::from_column_major_slice(&zeros, ORDER, ORDER);
        matmul(
            MatMut::from_column_major_slice_mut(&mut out, ORDER, ORDER),
            Accum::Replace,
            zeros,
            zeros,
            1.0,
            Par::Seq,
        );
        HAS_PACKING_BUFFER.set(true);
    }
    Ok(())
}
