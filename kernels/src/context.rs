//! What a call needs that is not mathematics.

use crate::lane::simd::Isa;
use rayon::ThreadPool;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Threads, instruction set and cancellation for a call.
///
/// The default shares work with rayon's current pool, on the widest instruction set that the processor has.
#[derive(Clone, Debug, Default)]
pub struct Context {
    threads: Threads,
    isa: Option<Isa>,
    cancel: Option<Arc<AtomicBool>>,
    /// Splits even the smallest call, so that small tests reach the threaded paths.
    pub(crate) eager: bool,
}

#[derive(Clone, Debug, Default)]
enum Threads {
    #[default]
    Current,
    Serial,
    Pool(Arc<ThreadPool>),
}

impl Context {
    /// The default context.
    pub const fn new() -> Self {
        Self { threads: Threads::Current, isa: None, cancel: None, eager: false }
    }

    /// A context that keeps all work on the calling thread, and never touches a pool.
    pub const fn serial() -> Self {
        Self { threads: Threads::Serial, isa: None, cancel: None, eager: false }
    }

    /// Shares work with this pool. The calling thread stands in for one of the pool's.
    #[must_use]
    pub fn with_pool(mut self, pool: Arc<ThreadPool>) -> Self {
        self.threads = Threads::Pool(pool);
        self
    }

    /// Runs lanes on this instruction set, one of [`Isa::available`].
    #[must_use]
    pub fn with_isa(mut self, isa: Isa) -> Self {
        self.isa = Some(isa);
        self
    }

    /// Ends calls with [`Cancelled`](crate::ErrorKind::Cancelled) once `flag` is true. It is read between shards.
    #[must_use]
    pub fn with_cancel(mut self, flag: Arc<AtomicBool>) -> Self {
        self.cancel = Some(flag);
        self
    }

    /// The most threads that a call uses.
    pub fn threads(&self) -> usize {
        match &self.threads {
            Threads::Current => rayon::current_num_threads(),
            Threads::Serial => 1,
            Threads::Pool(pool) => pool.current_num_threads(),
        }
    }

    /// The instruction set that lanes run on.
    #[inline]
    pub fn isa(&self) -> Isa {
        self.isa.unwrap_or_else(Isa::best)
    }

    /// The same context with no other threads.
    pub(crate) fn alone(&self) -> Self {
        Self { threads: Threads::Serial, ..self.clone() }
    }

    pub(crate) fn pool(&self) -> Option<&ThreadPool> {
        if let Threads::Pool(pool) = &self.threads { Some(pool) } else { None }
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}
