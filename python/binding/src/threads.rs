//! The module's thread pool, which follows `opsmith.set_num_threads` and is replaced after `fork`.

use crate::error;
use opsmith::{Context, Error};
use opsmith_float_mode::DefaultMode;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

/// The pool, and the process that has its threads. It is locked only under the GIL, so never while Python forks, or for
/// XLA, which does not survive a fork itself.
static POOL: Mutex<Option<(Arc<ThreadPool>, u32)>> = Mutex::new(None);
static LIMIT: AtomicUsize = AtomicUsize::new(1);

/// The cores that this process may use, given its affinity and quota.
#[pyfunction]
pub fn available() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Sets the limit for calls that cannot ask the package for it.
#[pyfunction]
pub fn limit(threads: usize) {
    LIMIT.store(threads, Ordering::Relaxed);
}

/// The context for a long call from Python.
pub fn attached(py: Python<'_>) -> PyResult<Context> {
    static GET_NUM_THREADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    limit(GET_NUM_THREADS.import(py, "opsmith._threads", "get_num_threads")?.call0()?.extract()?);
    context().map_err(|why| error::to_python(py, &why))
}

pub fn context() -> opsmith::Result<Context> {
    let threads = LIMIT.load(Ordering::Relaxed);
    if threads <= 1 {
        return Ok(Context::serial());
    }
    let refused = |why| Error::exhausted(format_args!("cannot start {threads} threads: {why}"));
    Ok(Context::new().with_pool(pool(threads).map_err(refused)?))
}

fn pool(threads: usize) -> Result<Arc<ThreadPool>, rayon::ThreadPoolBuildError> {
    let (mut slot, process) = (POOL.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    // Dropping a parent's pool would take locks that threads which no longer exist may hold.
    std::mem::forget(slot.take_if(|(_, owner)| *owner != process));
    if let Some((pool, _)) = slot.as_ref().filter(|(pool, _)| pool.current_num_threads() == threads) {
        return Ok(pool.clone());
    }
    // Threads inherit the mode, and an op's `large` function may give them jobs of its own.
    let _mode = DefaultMode::enter();
    let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("opsmith-{index}")).build()?;
    Ok(slot.insert((Arc::new(pool), process)).0.clone())
}
