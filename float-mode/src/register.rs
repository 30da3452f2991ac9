//! The register that holds a thread's mode: MXCSR on x86-64, and FPCR on 64-bit Arm. Elsewhere nothing is changed.
//!
//! No write is marked `nomem`, so arithmetic on what is in memory stays on its own side of one.
#![expect(unsafe_code)]

use std::marker::PhantomData;

pub use processor::{DEFAULT, FLAGS, Word};

/// This thread's register.
#[inline]
pub fn read() -> Word {
    processor::read()
}

/// Sets this thread's register.
///
/// # Safety
/// No reserved bit is set. The compiler assumes the default mode, so the code that follows must allow for any other.
#[cold]
pub unsafe fn write(word: Word) {
    // SAFETY: the caller's promise.
    unsafe { processor::write(word) }
}

/// Sets the default mode, until it is dropped.
#[derive(Debug)]
pub(crate) struct Reset {
    found: Word,
    on_one_thread: PhantomData<*const ()>,
}

impl Reset {
    #[cold]
    pub(crate) fn new() -> Self {
        let found = read();
        // SAFETY: any thread may be in this mode, which is the one that the compiler assumes.
        unsafe { write(DEFAULT) };
        Self { found, on_one_thread: PhantomData }
    }
}

impl Drop for Reset {
    fn drop(&mut self) {
        // SAFETY: this thread's register held it, and the code that chose that mode is about to go on.
        unsafe { write(self.found) }
    }
}

#[cfg(target_arch = "x86_64")]
mod processor {
    use std::arch::asm;

    /// The contents of the register.
    pub type Word = u32;
    /// All six exceptions are masked.
    pub const DEFAULT: Word = 0x1f80;
    /// The bits that record past exceptions, and are no part of the mode.
    pub const FLAGS: Word = 0x3f;

    #[inline]
    pub fn read() -> Word {
        let mut word = 0;
        // SAFETY: it stores four bytes to `word`, and changes nothing else.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags)) };
        word
    }

    pub unsafe fn write(word: Word) {
        // SAFETY: it loads four bytes from `word`, which the caller vouches for.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod processor {
    use std::arch::asm;

    /// The contents of the register.
    pub type Word = u64;
    /// Each bit turns on a departure from IEEE 754's defaults.
    pub const DEFAULT: Word = 0;
    /// Past exceptions are recorded in another register.
    pub const FLAGS: Word = 0;

    #[inline]
    pub fn read() -> Word {
        let word;
        // SAFETY: any program may read the register, and that changes nothing.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nomem, nostack, preserves_flags)) };
        word
    }

    pub unsafe fn write(word: Word) {
        // SAFETY: any program may write the register, and the caller vouches for the value.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod processor {
    /// The contents of the register.
    pub type Word = u32;
    /// The only mode that is ever read.
    pub const DEFAULT: Word = 0;
    /// There are none.
    pub const FLAGS: Word = 0;

    pub fn read() -> Word {
        DEFAULT
    }

    pub unsafe fn write(_: Word) {}
}
