//! Shares a batch between threads by its cost.

use crate::error::{Error, Result};
use crate::op::Context;
use opsmith_float_mode::DefaultMode;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// Costs count arithmetic operations and elements moved, of which a core does about ten in a nanosecond.
/// Below this, waking another thread takes longer than the work.
const WORTH_SHARING: usize = 500_000;
/// The most work between two looks at the cancellation flag, unless one item is more.
const LARGEST_SHARD: usize = 16_000_000;
/// Shards shrink as the work runs out, so that threads finish together (guided self-scheduling), down to this share of
/// one thread's work.
const SMALLEST_SHARE: usize = 64;
/// About what it costs to fall asleep and be woken.
pub(super) const WORTH_SPINNING: Duration = Duration::from_micros(60);

/// Ranges of items, each handed to one thread.
pub struct Shards<'a> {
    context: &'a Context,
    next: AtomicUsize,
    count: usize,
    threads: usize,
    multiple: usize,
    /// The most items in a shard.
    largest: usize,
    /// The thread that reports progress, if that is wanted.
    reporter: Option<ThreadId>,
}

impl Iterator for &Shards<'_> {
    type Item = Range<usize>;

    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        let started = self.next.load(Ordering::Relaxed);
        if started >= self.count {
            return None;
        }
        self.report(started as f64 / self.count as f64);
        if self.context.is_cancelled() {
            return None;
        }
        if self.threads == 1 && self.largest >= self.count {
            // One shard has one worker, and a tiny call would notice a locked instruction.
            self.next.store(self.count, Ordering::Relaxed);
            return Some(0..self.count);
        }
        let next = |start| (start < self.count).then(|| self.end(start));
        self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, next).ok().map(|start| start..self.end(start))
    }
}

impl Shards<'_> {
    #[inline]
    fn report(&self, share: f64) {
        if let Some(report) = self.context.progress().filter(|_| self.reporter == Some(thread::current().id())) {
            report(share);
        }
    }

    /// Where the shard that begins at `start` ends.
    fn end(&self, start: usize) -> usize {
        let size = ((self.count - start) / (2 * self.threads)).max(self.count / (SMALLEST_SHARE * self.threads));
        self.count.min(start + size.min(self.largest).max(1).next_multiple_of(self.multiple))
    }
}

impl Context {
    /// How many threads work of this total cost should get. Small work never touches the pool.
    #[inline]
    pub(crate) fn threads_for(&self, cost: usize) -> usize {
        if cost < WORTH_SHARING && !self.eager { 1 } else { self.threads_for_large(cost) }
    }

    fn threads_for_large(&self, cost: usize) -> usize {
        let worthwhile = if self.eager { usize::MAX } else { 2 * (cost / WORTH_SHARING) };
        self.threads().min(worthwhile)
    }

    /// Calls `worker` on each thread that takes part, the caller's among them, until `count` items of `cost` each
    /// are done. Shards are multiples of `multiple` items.
    #[inline]
    pub(crate) fn share(
        &self,
        count: usize,
        cost: usize,
        multiple: usize,
        worker: &(dyn Fn(&Shards<'_>) -> Result<()> + Sync),
    ) -> Result<()> {
        self.share_at_most(count, cost, (multiple, usize::MAX), worker)
    }

    /// The same, with shards of at `most` so many items.
    #[inline]
    pub(crate) fn share_at_most(
        &self,
        count: usize,
        cost: usize,
        (multiple, most): (usize, usize),
        worker: &(dyn Fn(&Shards<'_>) -> Result<()> + Sync),
    ) -> Result<()> {
        let total = count.saturating_mul(cost);
        let threads = match self.threads_for(total) {
            1 => 1,
            threads => threads.min(count.div_ceil(multiple)).max(1),
        };
        let largest = if total > LARGEST_SHARD { LARGEST_SHARD / cost } else { count }.min(most);
        let reporter = self.progress().map(|_| thread::current().id());
        let shards = Shards { context: self, next: AtomicUsize::new(0), count, threads, multiple, largest, reporter };
        if threads > 1 {
            self.spread(threads, &shards, worker)?;
        } else {
            worker(&shards)?;
        }
        if shards.next.load(Ordering::Relaxed) < count {
            return Err(Error::cancelled());
        }
        shards.report(1.0);
        Ok(())
    }

    fn spread(
        &self,
        threads: usize,
        shards: &Shards<'_>,
        worker: &(dyn Fn(&Shards<'_>) -> Result<()> + Sync),
    ) -> Result<()> {
        let (first_error, busy) = (OnceLock::new(), AtomicUsize::new(threads));
        let work = || {
            let _mode = DefaultMode::enter();
            let outcome = catch_unwind(AssertUnwindSafe(|| worker(shards)));
            if !matches!(outcome, Ok(Ok(()))) {
                shards.next.fetch_max(shards.count, Ordering::Relaxed);
            }
            if let Err(error) = outcome.unwrap_or_else(|panic| resume_unwind(panic)) {
                first_error.get_or_init(|| error);
            }
            busy.fetch_sub(1, Ordering::Relaxed);
        };
        match self.pool() {
            Some(pool) => pool.in_place_scope(|scope| take_part(scope, threads, &work, &busy)),
            None => rayon::in_place_scope(|scope| take_part(scope, threads, &work, &busy)),
        }
        first_error.into_inner().map_or(Ok(()), Err)
    }

    /// Runs `work` on a thread of the pool, from where it can fork and join cheaply.
    pub(crate) fn in_pool<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let work = || {
            let _mode = DefaultMode::enter();
            work()
        };
        match self.pool() {
            Some(pool) => pool.install(work),
            None => rayon::scope(|_| work()),
        }
    }
}

fn take_part<'scope>(
    scope: &rayon::Scope<'scope>,
    threads: usize,
    work: &'scope (impl Fn() + Sync),
    busy: &AtomicUsize,
) {
    (1..threads).for_each(|_| scope.spawn(move |_| work()));
    work();
    // The others are about to finish, and the end of the scope puts a thread outside the pool to sleep at once.
    if rayon::current_thread_index().is_none() {
        let since = Instant::now();
        while busy.load(Ordering::Relaxed) > 0 && since.elapsed() < WORTH_SPINNING {
            thread::yield_now();
        }
    }
}
