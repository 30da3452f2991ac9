//! Finds the first element of each row in an order.

use super::plane::Plane;
use super::{Order, Plan, Position, grow};
use crate::driver::Walk;
use crate::dtype::{Key, Ordered};
use crate::error::{Result, ensure};
use opsmith_macros::lanewise;
use std::ops::Range;
use std::sync::Mutex;

/// Rows are searched this many at a time: few when each is searched alone, many when they are searched side by side.
const NARROW: usize = 32;
const WIDE: usize = 4096;
/// Rows shorter than this are searched side by side even if that takes a gather.
const SHORT: usize = 16;

pub struct First {
    pub(super) slot: usize,
    pub(super) order: Order,
}

impl<T: Ordered> Plan<T> for First {
    type Gives = Position;

    fn run(self, walk: &Walk<'_>) -> Result<()> {
        ensure!(walk.row_len(self.slot) > 0, "an empty row has no first element");
        match self.order {
            Order::Largest => search::<T, true>(walk, self.slot),
            Order::Smallest => search::<T, false>(walk, self.slot),
        }
    }
}

/// The best key so far in each of several rows, and where it was.
struct Found<'a, K> {
    keys: &'a mut [K],
    at: &'a mut [usize],
}

#[lanewise]
impl<K: Key> Found<'_, K> {
    fn offer(&mut self, item: usize, key: K, at: usize) {
        if key > self.keys[item] || (key == self.keys[item] && at < self.at[item]) {
            (self.keys[item], self.at[item]) = (key, at);
        }
    }
}

#[derive(Default)]
struct Scratch<T: Ordered> {
    keys: Vec<T::Key>,
    at: Vec<usize>,
    recent: Vec<T::Key>,
    gathered: Vec<T>,
}

fn search<T: Ordered, const LARGEST: bool>(walk: &Walk<'_>, slot: usize) -> Result<()> {
    let (context, len, cost) = (walk.launch.context, walk.row_len(slot), size_of::<T>().div_ceil(2));
    let threads = context.threads_for(walk.count.saturating_mul(len).saturating_mul(cost));
    let interleaved = walk.ports[slot].steps[0].unsigned_abs() < walk.ports[slot].down.unsigned_abs();
    let too_few_rows = walk.count < 4 * threads || (interleaved && walk.count <= 2 * WIDE && len >= 256);
    if threads > 1 && too_few_rows {
        return search_in_segments::<T, LARGEST>(walk, slot, cost);
    }
    walk.each_run(
        cost,
        if interleaved { WIDE / 4 } else { 1 },
        #[inline(always)]
        |run, scratch| {
            let mut output = run.output(0);
            scan::<T, LARGEST>(
                run.input(slot),
                scratch,
                #[inline(always)]
                |first, found| output.put_per_item(first, found.at),
            )
        },
    )
}

/// Gives each thread stretches of all the rows, and merges what they find.
fn search_in_segments<T: Ordered, const LARGEST: bool>(walk: &Walk<'_>, slot: usize, cost: usize) -> Result<()> {
    let merged = Mutex::new((vec![T::Key::MIN; walk.count], vec![usize::MAX; walk.count]));
    let segment = |positions: Range<usize>, scratch: &mut Scratch<T>| {
        walk.runs(0..walk.count).try_for_each(|run| {
            let plane = run.input(slot).part(0..run.items, positions.clone());
            let merge = |first: usize, found: &Found<'_, T::Key>| {
                let (keys, at) = &mut *merged.lock().expect("no holder panics");
                let mut all = Found { keys, at };
                for (item, (&key, &at)) in found.keys.iter().zip(&*found.at).enumerate() {
                    all.offer(run.first + first + item, key, positions.start + at);
                }
            };
            walk.isa().vectorize(
                #[inline(always)]
                || scan::<T, LARGEST>(plane, scratch, merge),
            )
        })
    };
    walk.launch.context.share(walk.row_len(slot), walk.count * cost, 4, &|mut shards| {
        let mut scratch = Scratch::default();
        shards.try_for_each(|positions| segment(positions, &mut scratch))
    })?;
    let (_, at) = merged.into_inner().expect("no holder panics");
    walk.runs(0..walk.count).for_each(|run| run.output(0).put_per_item(0, &at[run.first..][..run.items]));
    Ok(())
}

/// Searches every row of a plane, and reports them in blocks with the number of each block's first row.
#[lanewise]
fn scan<T: Ordered, const LARGEST: bool>(
    plane: Plane<'_, T>,
    scratch: &mut Scratch<T>,
    mut report: impl FnMut(usize, &Found<'_, T::Key>),
) -> Result<()> {
    let (items, len) = (plane.items(), plane.len());
    let side_by_side = items.saturating_mul(len) >= 512 && (plane.is_interleaved() || len < SHORT);
    let ways = (WIDE / 4 / items).min(len / SHORT);
    let dealt = if side_by_side && ways > 1 { plane.dealt(ways) } else { None };
    if dealt.is_none() && !(side_by_side && items >= SHORT / 2) {
        let (mut keys, mut at) = ([T::Key::MIN; NARROW], [0; NARROW]);
        for first in (0..items).step_by(NARROW) {
            let count = NARROW.min(items - first);
            for item in 0..count {
                (keys[item], at[item]) = along::<T, LARGEST>(&plane, first + item, &mut scratch.gathered)?;
            }
            report(first, &Found { keys: &mut keys[..count], at: &mut at[..count] });
        }
        return Ok(());
    }

    let wide = dealt.unwrap_or(plane);
    let block = if wide.transposed().row(0).is_some() { WIDE } else { WIDE / 16 };
    for first in (0..wide.items()).step_by(block) {
        let count = block.min(wide.items() - first);
        let mut found =
            Found { keys: grow(&mut scratch.keys, count, T::Key::MIN)?, at: grow(&mut scratch.at, count, 0)? };
        let (recent, gathered) = (grow(&mut scratch.recent, count, T::Key::MIN)?, &mut scratch.gathered);
        across::<T, LARGEST>(wide.part(first..first + count, 0..wide.len()), &mut found, recent, gathered)?;
        if dealt.is_some() {
            gather_dealt::<T, LARGEST>(&plane, ways, &mut found);
            found = Found { keys: &mut found.keys[..items], at: &mut found.at[..items] };
        }
        report(first, &found);
    }
    Ok(())
}

/// Merges the findings for a plane that was dealt `ways` ways into the first of them, with the positions left over.
fn gather_dealt<T: Ordered, const LARGEST: bool>(plane: &Plane<'_, T>, ways: usize, found: &mut Found<'_, T::Key>) {
    for item in 0..plane.items() {
        found.at[item] *= ways;
        for way in 1..ways {
            let dealt = way * plane.items() + item;
            found.offer(item, found.keys[dealt], found.at[dealt] * ways + way);
        }
        for position in plane.len() / ways * ways..plane.len() {
            found.offer(item, plane.get(item, position).key::<LARGEST>(), position);
        }
    }
}

/// Searches rows side by side, four positions at a time.
///
/// Positions are first kept in `recent`, which is only as wide as a key, so that one comparison serves both.
#[lanewise]
fn across<T: Ordered, const LARGEST: bool>(
    plane: Plane<'_, T>,
    found: &mut Found<'_, T::Key>,
    recent: &mut [T::Key],
    gathered: &mut Vec<T>,
) -> Result<()> {
    const STRETCH: usize = i8::MAX as usize / 4 * 4;
    let (columns, count, len) = (plane.transposed(), plane.items(), plane.len());
    let room = if columns.row(0).is_some() { 0 } else { count };
    let (spare_a, rest) = grow(gathered, 4 * room, T::default())?.split_at_mut(room);
    let (spare_b, rest) = rest.split_at_mut(room);
    let (spare_c, spare_d) = rest.split_at_mut(room);
    let (keys, at, recent) = (&mut found.keys[..count], &mut found.at[..count], &mut recent[..count]);
    keys.fill(T::Key::MIN);
    for base in (0..len).step_by(STRETCH) {
        recent.fill(T::Key::default());
        for first in (base..len.min(base + STRETCH)).step_by(4) {
            // A repeated column is never strictly better, so it pads the last four.
            let a = &columns.row_via(first, spare_a)[..count];
            let b = if first + 1 < len { &columns.row_via(first + 1, spare_b)[..count] } else { a };
            let c = if first + 2 < len { &columns.row_via(first + 2, spare_c)[..count] } else { a };
            let d = if first + 3 < len { &columns.row_via(first + 3, spare_d)[..count] } else { a };
            let mark = (first - base) as i8;
            for item in 0..count {
                let (mut best, mut latest) = (keys[item], recent[item]);
                for (ahead, element) in [(1, a[item]), (2, b[item]), (3, c[item]), (4, d[item])] {
                    let key = element.key::<LARGEST>();
                    latest = if key > best { T::Key::from(mark + ahead) } else { latest };
                    best = best.max(key);
                }
                (keys[item], recent[item]) = (best, latest);
            }
        }
        for item in 0..count {
            let mark = recent[item].into() as usize;
            let latest = if mark > 0 { base + mark - 1 } else { 0 };
            at[item] = if base == 0 { latest } else { (at[item] as i64).max(latest as i64) as usize };
        }
    }
    Ok(())
}

/// Searches one row by itself.
#[lanewise]
fn along<T: Ordered, const LARGEST: bool>(
    plane: &Plane<'_, T>,
    item: usize,
    gathered: &mut Vec<T>,
) -> Result<(T::Key, usize)> {
    let piece = if plane.row(item).is_some() { plane.len() } else { WIDE };
    let (mut best, mut start) = ((T::Key::MIN, 0), 0);
    while start < plane.len() {
        let end = plane.len().min(start + piece);
        let (key, at) = in_slice::<T, LARGEST>(plane.part(item..item + 1, start..end).row_in(0, gathered)?);
        best = if key > best.0 { (key, start + at) } else { best };
        start = end;
    }
    Ok(best)
}

/// Only keys are compared over the whole slice; the position is then found in ever smaller windows.
#[lanewise]
fn in_slice<T: Ordered, const LARGEST: bool>(all: &[T]) -> (T::Key, usize) {
    let mut window = 0..all.len();
    if window.len() >= 2048 * size_of::<T>() {
        window = narrow::<T, LARGEST, 2048>(all, window).1;
    }
    if window.len() >= 256 {
        window = narrow::<T, LARGEST, 256>(all, window).1;
    }
    if window.len() >= 32 {
        pinpoint::<T, LARGEST, 32>(all, window)
    } else if window.len() >= 8 {
        pinpoint::<T, LARGEST, 8>(all, window)
    } else {
        let (key, window) = narrow::<T, LARGEST, 1>(all, window);
        (key, window.start)
    }
}

/// The best key in `window`, and the first `SIZE` elements of it that hold that key. The last try may overlap.
#[lanewise]
fn narrow<T: Ordered, const LARGEST: bool, const SIZE: usize>(
    all: &[T],
    window: Range<usize>,
) -> (T::Key, Range<usize>) {
    let (mut best, mut best_start) = (T::Key::MIN, window.start);
    for chunk in 0..window.len().div_ceil(SIZE) {
        let (start, mut key) = ((window.start + chunk * SIZE).min(window.end - SIZE), T::Key::MIN);
        for element in &all[start..][..SIZE] {
            key = key.max(element.key::<LARGEST>());
        }
        best_start = std::hint::select_unpredictable(key > best, start, best_start);
        best = best.max(key);
    }
    (best, best_start..best_start + SIZE)
}

#[lanewise]
fn pinpoint<T: Ordered, const LARGEST: bool, const SIZE: usize>(all: &[T], window: Range<usize>) -> (T::Key, usize) {
    let (best, window) = narrow::<T, LARGEST, SIZE>(all, window);
    let mut from_end = T::Key::default();
    for (at, element) in all[window.start..][..SIZE].iter().enumerate() {
        let is_best = -T::Key::from(i8::from(element.key::<LARGEST>() == best));
        from_end = from_end.max(is_best & T::Key::from((SIZE - at) as i8));
    }
    (best, window.end - from_end.into() as usize)
}
