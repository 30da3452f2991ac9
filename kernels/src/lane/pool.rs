//! Each thread's spare buffers, for lanes whose number is known only at run time.
#![expect(unsafe_code)]

use crate::error::abandon::out_of_scratch;
use crate::tensor::advise_huge_pages;
use std::cell::RefCell;
use std::mem::ManuallyDrop;

#[repr(align(64))]
pub struct CacheLine(#[expect(dead_code)] [u8; 64]);

/// Larger buffers are not kept: the work on them dwarfs an allocation.
const MOST_LINES_KEPT: usize = (4 << 20) / size_of::<CacheLine>();

thread_local! {
    /// A batch stops allocating once this is warm.
    static FREE: RefCell<Vec<Vec<CacheLine>>> = const { RefCell::new(Vec::new()) };
}

/// Uninitialised room, and its size in cache lines. It ends the call with an error if there is none.
#[inline(never)]
pub fn take(bytes: usize) -> (*mut CacheLine, usize) {
    let mut buffer = FREE.try_with(|free| free.borrow_mut().pop()).ok().flatten().unwrap_or_default();
    let lines = bytes.div_ceil(size_of::<CacheLine>());
    if buffer.capacity() < lines {
        buffer = Vec::new();
        buffer.try_reserve_exact(lines).unwrap_or_else(|_| out_of_scratch(bytes));
        advise_huge_pages(buffer.as_mut_ptr().cast(), bytes);
    }
    let mut buffer = ManuallyDrop::new(buffer);
    (buffer.as_mut_ptr(), buffer.capacity())
}

/// Its ABI tells the compiler that it cannot unwind, which spares each body many paths.
///
/// # Safety
/// The arguments came from `take`, and are not used again.
#[inline(never)]
pub unsafe extern "C" fn give_back(start: *mut CacheLine, lines: usize) {
    // SAFETY: the caller's promise.
    let buffer = unsafe { Vec::from_raw_parts(start, 0, lines) };
    if lines <= MOST_LINES_KEPT {
        // If the thread is ending, the buffer is just freed.
        let _ = FREE.try_with(|free| free.borrow_mut().push(buffer));
    }
}
