//! Shares a batch between threads by its cost.

use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Costs count arithmetic operations and elements moved, of which a core does about ten in a nanosecond.
/// Below this, waking another thread takes longer than the work.
const WORTH_SHARING: usize = 500_000;
/// The most work between two looks at the cancellation flag, unless one item is more.
const LARGEST_SHARD: usize = 16_000_000;
/// Shards shrink as the work runs out, so that threads finish together (guided self-scheduling), down to this share of
/// one thread's work.
const SMALLEST_SHARE: usize = 64;

/// Ranges of items, each handed to one thread.
pub struct Shards<'a> {
    context: &'a Context,
    next: AtomicUsize,
    count: usize,
    threads: usize,
    multiple: usize,
    /// The most items in a shard.
    largest: usize,
}

impl Iterator for &Shards<'_> {
    type Item = Range<usize>;

    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        if self.next.load(Ordering::Relaxed) >= self.count || self.context.is_cancelled() {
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
        let total = count.saturating_mul(cost);
        let threads = match self.threads_for(total) {
            1 => 1,
            threads => threads.min(count.div_ceil(multiple)).max(1),
        };
        let largest = if total > LARGEST_SHARD { LARGEST_SHARD / cost } else { count };
        let shards = Shards { context: self, next: AtomicUsize::new(0), count, threads, multiple, largest };
        if threads > 1 {
            self.spread(threads, &shards, worker)?;
        } else {
            worker(&shards)?;
        }
        match shards.next.into_inner() < count {
            true => Err(Error::new(ErrorKind::Cancelled, "the call was cancelled")),
            false => Ok(()),
        }
    }

    fn spread(
        &self,
        threads: usize,
        shards: &Shards<'_>,
        worker: &(dyn Fn(&Shards<'_>) -> Result<()> + Sync),
    ) -> Result<()> {
        let first_error = OnceLock::new();
        let work = || {
            if let Err(error) = worker(shards) {
                shards.next.fetch_max(shards.count, Ordering::Relaxed);
                first_error.get_or_init(|| error);
            }
        };
        match self.pool() {
            Some(pool) => pool.in_place_scope(|scope| start(scope, threads, &work)),
            None => rayon::in_place_scope(|scope| start(scope, threads, &work)),
        }
        first_error.into_inner().map_or(Ok(()), Err)
    }
}

fn start<'scope>(scope: &rayon::Scope<'scope>, threads: usize, work: &'scope (impl Fn() + Sync)) {
    (1..threads).for_each(|_| scope.spawn(move |_| work()));
    work();
}
