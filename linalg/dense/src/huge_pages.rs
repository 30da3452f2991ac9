//! Faulting in fresh scratch by small pages can cost more than the work that is done in it.
#![cfg_attr(target_os = "linux", expect(unsafe_code))]

use std::mem::MaybeUninit;

#[cfg(target_os = "linux")]
pub(crate) fn advise<T>(room: &mut [MaybeUninit<T>]) {
    const HUGE_PAGE: usize = 2 << 20;
    let (start, bytes) = (room.as_mut_ptr().cast::<u8>(), size_of_val(room));
    let skipped = start.align_offset(HUGE_PAGE);
    if let whole @ 1.. = bytes.saturating_sub(skipped) / HUGE_PAGE {
        // SAFETY: the range is inside the room, and the advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast(), whole * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn advise<T>(_: &mut [MaybeUninit<T>]) {}
