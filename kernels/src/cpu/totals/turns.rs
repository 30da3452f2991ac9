//! Lets threads take turns in the order of their shards.

use crate::cpu::shard::WORTH_SPINNING;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Instant;

const CALLED_OFF: usize = usize::MAX;

#[derive(Default)]
pub(super) struct Turns {
    /// The item at which the shard that goes next starts.
    next: AtomicUsize,
    /// How many threads are asleep.
    sleepers: Mutex<usize>,
    moved: Condvar,
}

/// Only one thread has this at a time.
pub(super) struct Turn(());

impl Turns {
    /// Runs `work` after that of every earlier shard, unless the turns are called off. The shards cover all items.
    pub fn take(&self, shard: Range<usize>, work: impl FnOnce(&mut Turn)) {
        let is_due = || self.next.load(Ordering::Acquire) >= shard.start;
        if !is_due() {
            let since = Instant::now();
            while !is_due() && since.elapsed() < WORTH_SPINNING {
                std::hint::spin_loop();
            }
            let mut sleepers = self.sleepers.lock().unwrap_or_else(PoisonError::into_inner);
            *sleepers += 1;
            *self.moved.wait_while(sleepers, |_| !is_due()).unwrap_or_else(PoisonError::into_inner) -= 1;
        }
        if self.next.load(Ordering::Acquire) == shard.start {
            work(&mut Turn(()));
            self.move_to(shard.end);
        }
    }

    pub fn call_off(&self) {
        self.move_to(CALLED_OFF);
    }

    fn move_to(&self, item: usize) {
        self.next.fetch_max(item, Ordering::Release);
        if *self.sleepers.lock().unwrap_or_else(PoisonError::into_inner) > 0 {
            self.moved.notify_all();
        }
    }
}
