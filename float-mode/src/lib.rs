//! Keeps a thread in the default floating-point mode: subnormals kept, rounding to nearest, and no traps.
//!
//! Other libraries change the mode of their threads, and a new thread inherits it. So whatever computes for opsmith
//! holds a [`DefaultMode`]: each call, and each job that it gives to a pool.
//!
//! Depend on `opsmith`. This crate's own paths carry no promise.

pub mod register;

/// While it lives, its thread is in the default mode. The thread then gets its own back, even after a panic.
#[derive(Debug)]
#[must_use = "the mode lasts only until this is dropped"]
pub struct DefaultMode {
    _reset: Option<register::Reset>,
}

impl DefaultMode {
    /// It only reads the register, unless the mode is another.
    #[inline]
    pub fn enter() -> Self {
        Self { _reset: (!Self::holds()).then(register::Reset::new) }
    }

    /// Whether this thread is in the default mode.
    #[inline]
    pub fn holds() -> bool {
        register::read() & !register::FLAGS == register::DEFAULT
    }
}
