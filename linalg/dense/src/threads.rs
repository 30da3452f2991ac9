//! Shares one matrix between threads in coarse pieces. faer's own threads meet at every product, which costs more than
//! they gain until the order is in the thousands.
//!
//! A pool's threads may be in any floating-point mode, so each job sets the default one. faer's jobs cannot, so faer gets
//! threads only from [`lend_to_faer`].

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::available_parallelism;

use faer::Par;
use opsmith_float_mode::DefaultMode;
use rayon::ThreadPoolBuilder;

use crate::headroom::claim_packing_buffer;
use crate::simd::padded;

/// A product with fewer columns than this is slower for each.
pub(crate) const NARROWEST_BAND: usize = 48;
/// The multiply-adds that pay for starting a thread.
const WORTH_STARTING: usize = 1 << 24;

/// Splits `len` columns evenly between the threads, on cache lines. If that leaves each too few, they stay in one band.
pub(crate) fn band_width<T>(par: Par, len: usize) -> usize {
    let width = len.div_ceil(par.degree());
    if width < NARROWEST_BAND { len } else { padded::<T>(width) }
}

/// A panic while it was held reaches the caller anyway.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on a thread for each of the `states`. The caller's is one of them.
pub(crate) fn on_each<State>(states: impl ExactSizeIterator<Item = State> + Send, work: impl Fn(State) + Sync) {
    let (count, states) = (states.len(), Mutex::new(states));
    let next_state = || lock(&states).next();
    on_threads(count, &|| next_state().map_or((), &work));
}

/// It is not generic, so that rayon's scope is compiled once.
fn on_threads(count: usize, work: &(dyn Fn() + Sync)) {
    if count <= 1 {
        return work();
    }
    rayon::in_place_scope(|scope| {
        (1..count).for_each(|_| scope.spawn(|_| in_default_mode(work)));
        work();
    });
}

/// The threads of the `states` take the `jobs` in order.
pub(crate) fn share<State, Job>(
    states: impl ExactSizeIterator<Item = State> + Send,
    jobs: impl Iterator<Item = Job> + Send,
    work: impl Fn(&mut State, Job) + Sync,
) {
    let jobs = Mutex::new(jobs);
    let next_job = || lock(&jobs).next();
    on_each(states, |mut state| std::iter::from_fn(next_job).for_each(|job| work(&mut state, job)));
}

fn in_default_mode(job: impl FnOnce()) {
    let _mode = DefaultMode::enter();
    job();
}

/// Runs one of faer's routines, of about `cost` multiply-adds, on threads that are started for it while the caller's
/// waits. A short routine runs on the caller's thread alone, as does one for which no threads can be had.
pub(crate) fn lend_to_faer<R: Send>(par: Par, cost: usize, routine: impl FnOnce(Par) -> R + Send) -> R {
    let (mut routine, mut result) = (Some(routine), None);
    let mut run = |par| result = routine.take().map(|routine| routine(par));
    let threads = par.degree().min(cost / WORTH_STARTING);
    // faer's threads spin at barriers, so with more of them than cores each barrier takes a whole time slice.
    let threads = if threads > 1 { threads.min(available_parallelism().map_or(1, usize::from)) } else { threads };
    if threads <= 1 || !on_new_threads(threads, &mut run) {
        run(Par::Seq);
    }
    result.expect("it ran once")
}

/// Whether `run` was called.
fn on_new_threads(threads: usize, run: &mut (dyn FnMut(Par) + Send)) -> bool {
    let par = Par::rayon(threads);
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("opsmith-faer-{index}"));
    let outcome = builder.build_scoped(
        |thread| in_default_mode(|| thread.run()),
        |pool| pool.install(|| claim_packing_buffer(par).map(|()| run(par))),
    );
    matches!(outcome, Ok(Ok(())))
}
