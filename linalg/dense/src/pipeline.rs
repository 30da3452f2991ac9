//! A factorisation by panels, shared between threads.
//!
//! Each panel takes an update from every panel before it, in order, and is then factored. A thread always works on the
//! first panel that can go on. So one thread alone is left-looking, and keeps its panel in the cache, while others look
//! ahead when they would have to wait. The order of the arithmetic is the same either way.

use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use faer::Par;

use crate::fault::Fault;
use crate::threads::{lock, on_each};

const MOST_PANELS: usize = 64;
/// About what it costs to fall asleep and be woken.
const WORTH_SPINNING: Duration = Duration::from_micros(200);

/// The width of the panels over `n` columns: wide enough for fast products, and yet many of them. It is a whole number
/// of cache lines.
pub(crate) fn panel_width<T>(n: usize) -> usize {
    let usual = if size_of::<T>() == 16 { 24 } else { 48 };
    let width = if n <= 200 { 32 } else { usual * (1 + usize::from(n > 1500)) };
    width.max(n.div_ceil(MOST_PANELS).next_multiple_of(16))
}

/// The threads for `n` columns. Each needs a few panels, or it would mostly wait.
pub(crate) fn pipeline_threads<T>(par: Par, n: usize) -> impl ExactSizeIterator<Item = ()> {
    std::iter::repeat_n((), par.degree().min(n / (2 * panel_width::<T>(n))).max(1))
}

/// Has a thread for each of the `states`. `update` gets the number of the earlier panel, and what `factor` made of it.
///
/// The steps must not call into rayon, so that a panel that has been taken always belongs to a running thread.
pub(crate) fn pipeline<State, Panel: Send, Done: Send + Sync>(
    states: impl ExactSizeIterator<Item = State> + Send,
    panels: impl Iterator<Item = Panel>,
    load: impl Fn(&mut Panel) + Sync,
    update: impl Fn(&mut State, &mut Panel, usize, &Done) + Sync,
    factor: impl Fn(&mut State, Panel) -> Result<Done, Fault> + Sync,
) -> Result<(), Fault> {
    let mut queue = Queue { idle: [const { None }; MOST_PANELS], factored: 0, fault: None, has_sleepers: false };
    for (number, panel) in panels.enumerate() {
        queue.idle[number] = Some(Job { number, panel, updates: None });
    }
    let shared = Shared { queue: Mutex::new(queue), changed: Condvar::new() };
    let done = [const { OnceLock::new() }; MOST_PANELS];
    on_each(states, |mut state| {
        let _release = ReleaseOnPanic(&shared);
        while let Some(mut job) = shared.take() {
            let updates = job.updates.get_or_insert_with(|| {
                load(&mut job.panel);
                0
            });
            for earlier in done[*updates..job.number].iter().map_while(OnceLock::get) {
                update(&mut state, &mut job.panel, *updates, earlier);
                *updates += 1;
            }
            let number = job.number;
            if *updates < number {
                shared.change(|queue| queue.idle[number] = Some(job));
                continue;
            }
            match factor(&mut state, job.panel) {
                Ok(factored) => shared.change(|queue| {
                    done[number].get_or_init(|| factored);
                    queue.factored += 1;
                }),
                Err(fault) => shared.change(|queue| queue.fault = Some(fault)),
            }
        }
    });
    lock(&shared.queue).fault.map_or(Ok(()), Err)
}

struct Job<Panel> {
    number: usize,
    panel: Panel,
    /// How many it has taken, once it is loaded.
    updates: Option<usize>,
}

struct Queue<Panel> {
    /// The panels that are neither factored nor with a thread.
    idle: [Option<Job<Panel>>; MOST_PANELS],
    factored: usize,
    fault: Option<Fault>,
    /// Waking even nobody takes a system call.
    has_sleepers: bool,
}

struct Shared<Panel> {
    queue: Mutex<Queue<Panel>>,
    changed: Condvar,
}

impl<Panel> Shared<Panel> {
    /// Waits for a panel that can go on. There is none once all that are left have a thread.
    fn take(&self) -> Option<Job<Panel>> {
        let (mut queue, mut since) = (lock(&self.queue), None);
        while queue.fault.is_none() && queue.idle.iter().any(Option::is_some) {
            let factored = queue.factored;
            let can_go_on = |job: &mut Job<Panel>| job.updates.is_none_or(|updates| updates < factored);
            if let Some(job) = queue.idle.iter_mut().find_map(|job| job.take_if(can_go_on)) {
                return Some(job);
            }
            queue = if since.get_or_insert_with(Instant::now).elapsed() < WORTH_SPINNING {
                drop(queue);
                std::thread::yield_now();
                lock(&self.queue)
            } else {
                queue.has_sleepers = true;
                self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner)
            };
        }
        None
    }

    fn change(&self, change: impl FnOnce(&mut Queue<Panel>)) {
        let mut queue = lock(&self.queue);
        change(&mut queue);
        if std::mem::take(&mut queue.has_sleepers) {
            self.changed.notify_all();
        }
    }
}

/// Otherwise the other threads would wait for ever for the panel that this one held.
struct ReleaseOnPanic<'a, Panel>(&'a Shared<Panel>);

impl<Panel> Drop for ReleaseOnPanic<'_, Panel> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.change(|queue| queue.fault = Some(Fault::NotConverged));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each panel lists what has been done to it.
    fn run(threads: usize, factor: impl Fn(usize, Vec<usize>) -> Result<usize, Fault> + Sync) -> Result<(), Fault> {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            pipeline(
                0..threads,
                (0..MOST_PANELS).map(|number| (number, Vec::new())),
                |(_, steps)| steps.push(usize::MAX),
                |_, (_, steps), k, &done| steps.extend([k, done]),
                |_, (number, steps)| factor(number, steps),
            )
        })
    }

    #[test]
    fn a_panel_takes_every_earlier_one_in_order() {
        for threads in [1, 2, 7] {
            let factored = Mutex::new(Vec::new());
            let outcome = run(threads, |number, steps| {
                let updates = (0..number).flat_map(|k| [k, 100 + k]);
                assert_eq!(steps, Vec::from_iter([usize::MAX].into_iter().chain(updates)));
                // Long enough for the other threads to fall asleep.
                std::thread::sleep(WORTH_SPINNING * 2 * u32::from(number % 8 == 0));
                lock(&factored).push(number);
                Ok(100 + number)
            });
            assert_eq!((outcome, &*lock(&factored)), (Ok(()), &Vec::from_iter(0..MOST_PANELS)));
        }
    }

    #[test]
    #[should_panic = "in the fifth panel"]
    fn a_panic_releases_the_other_threads() {
        _ = run(4, |number, _| if number == 4 { panic!("in the fifth panel") } else { Ok(0) });
    }
}
