//! What a call needs that is not mathematics.

use super::Backend;
use crate::device::Device;
use crate::lane::simd::Isa;
use crate::tensor::Queue;
use rayon::ThreadPool;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Threads, instruction set, stream, strictness, cancellation and progress for a call.
///
/// The default shares work with rayon's current pool, on the widest instruction set that the processor has. On
/// a GPU it uses the legacy default stream.
///
/// Every thread computes in the default floating-point mode, whatever its own, and gets its own back.
#[derive(Clone, Debug, Default)]
pub struct Context {
    threads: Threads,
    isa: Option<Isa>,
    cancel: Option<Arc<AtomicBool>>,
    progress: Option<Progress>,
    queues: Vec<Arc<dyn Queue>>,
    pub(crate) is_strict: bool,
    /// Splits even the smallest call, so that small tests reach the threaded paths.
    pub(crate) eager: bool,
    /// Runs calls on host memory in place of the compiled kernels, so that tests can compare the two.
    pub(crate) on_host: Option<&'static dyn Backend>,
}

#[derive(Clone, Debug, Default)]
enum Threads {
    #[default]
    Current,
    Serial,
    Pool(Arc<ThreadPool>),
}

#[derive(Clone)]
struct Progress(Arc<dyn Fn(f64) + Send + Sync>);

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}

impl Context {
    /// The default context.
    pub const fn new() -> Self {
        Self::with_threads(Threads::Current)
    }

    /// A context that keeps all work on the calling thread, and never touches a pool.
    pub const fn serial() -> Self {
        Self::with_threads(Threads::Serial)
    }

    const fn with_threads(threads: Threads) -> Self {
        Self {
            threads,
            isa: None,
            cancel: None,
            progress: None,
            queues: Vec::new(),
            is_strict: false,
            eager: false,
            on_host: None,
        }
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

    /// Ends calls with [`Cancelled`](crate::ErrorKind::Cancelled) once `flag` is true.
    ///
    /// It is read after every few milliseconds of work on the CPU, but never within one matrix. On a GPU
    /// it is read once, before the work is queued.
    #[must_use]
    pub fn with_cancel(mut self, flag: Arc<AtomicBool>) -> Self {
        self.cancel = Some(flag);
        self
    }

    /// Tells `report` how much of a call has been started, from 0 to 1, whenever the cancellation flag is read.
    ///
    /// It runs on the calling thread, and is last called with 1 if all the work was done. Work on a GPU is not reported.
    ///
    /// ```
    /// use std::sync::{Arc, atomic::{AtomicBool, Ordering}};
    ///
    /// let stop = Arc::new(AtomicBool::new(false));
    /// let context = opsmith::Context::serial()
    ///     .with_cancel(stop.clone())
    ///     .with_progress(move |share| stop.store(share > 0.25, Ordering::Relaxed));
    /// let error = opsmith::Range::new().context(&context).run(0, 20_000_000, 1).unwrap_err();
    /// assert_eq!(error.kind(), opsmith::ErrorKind::Cancelled);
    /// ```
    #[must_use]
    pub fn with_progress(mut self, report: impl Fn(f64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Progress(Arc::new(report)));
        self
    }

    /// If `strict`, a call on a GPU that would go [through the host](crate::Route::ThroughHost) is an error instead.
    #[must_use]
    pub fn with_strict(mut self, strict: bool) -> Self {
        self.is_strict = strict;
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

    /// The same context for a part of a call, which says nothing of the progress of the whole.
    pub(crate) fn quiet(&self) -> Self {
        Self { progress: None, ..self.clone() }
    }

    pub(crate) fn with_queue(mut self, queue: Arc<dyn Queue>) -> Self {
        self.queues.retain(|other| other.device() != queue.device());
        self.queues.push(queue);
        self
    }

    /// The queue that was chosen for a device.
    pub(crate) fn queue(&self, device: Device) -> Option<Arc<dyn Queue>> {
        self.queues.iter().find(|queue| queue.device() == device).cloned()
    }

    pub(crate) fn pool(&self) -> Option<&ThreadPool> {
        if let Threads::Pool(pool) = &self.threads { Some(pool) } else { None }
    }

    #[inline]
    pub(crate) fn progress(&self) -> Option<&(dyn Fn(f64) + Send + Sync)> {
        self.progress.as_ref().map(|progress| &*progress.0)
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}
