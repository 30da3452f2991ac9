//! A real matrix times a vector, which is as fast as the matrix can be read. That takes several streams at once.

use faer::reborrow::ReborrowMut;
use faer::{Accum, MatMut, MatRef};
use pulp::Arch;

use crate::number::Number;
use crate::simd::vectorized;
use crate::views::{blocks, clear, column, column_mut};

const STREAMS: usize = 4;
/// The sums that each stream of a dot product keeps.
const SUMS: usize = 8;
/// The terms of a stream that are added up before they join its total.
const RUN: usize = 256 * SUMS;
/// Shorter streams would not pay for starting on them.
const SHORTEST: usize = 4 * SUMS;

/// Writes or adds `factor x y`, or gives false if the shapes, the layouts or the processor do not suit.
pub(super) fn try_multiply<T: Number>(out: MatMut<T>, accum: Accum, x: MatRef<T>, y: MatRef<T>, factor: T) -> bool {
    let (mut out, a, v) =
        if out.ncols() == 1 { (out, x, y) } else { (out.transpose_mut(), y.transpose(), x.transpose()) };
    let by_rows = a.col_stride() == 1 && v.row_stride() == 1 && a.ncols() >= SHORTEST;
    let by_columns = a.row_stride() == 1 && out.row_stride() == 1 && a.nrows() >= SHORTEST;
    if out.ncols() != 1 || !(by_rows || by_columns) || matches!(Arch::new(), Arch::Scalar) {
        return false;
    }
    if accum == Accum::Replace {
        clear(out.rb_mut());
    }
    vectorized(
        #[inline(always)]
        || if by_rows { add_dots(out, a, column(v, 0), factor) } else { add_columns(column_mut(out, 0), a, v, factor) },
    );
    true
}

#[inline(always)]
fn add_dots<T: Number>(mut out: MatMut<T>, a: MatRef<T>, v: &[T], factor: T) {
    let (row, grouped) = (|i: usize| column(a.transpose(), i), a.nrows() / STREAMS * STREAMS);
    for first in (0..grouped).step_by(STREAMS) {
        let sums = dots([row(first), row(first + 1), row(first + 2), row(first + 3)], [v; STREAMS]);
        sums.into_iter().enumerate().for_each(|(i, sum)| out[(first + i, 0)] += factor * sum);
    }
    // A row by itself is read in quarters.
    let len = v.len() / STREAMS;
    let quarters = |all| [0, 1, 2, 3].map(|nth| &<[T]>::split_at(all, nth * len).1[..len]);
    for i in grouped..a.nrows() {
        let [first, second, third, fourth] = dots(quarters(row(i)), quarters(v));
        let rest = (STREAMS * len..v.len()).fold(T::zeroed(), |sum, k| row(i)[k].multiply_add(v[k], sum));
        out[(i, 0)] += factor * ((first + second) + (third + fourth) + rest);
    }
}

/// All the slices have one length.
#[inline(always)]
fn dots<T: Number>(x: [&[T]; STREAMS], y: [&[T]; STREAMS]) -> [T; STREAMS] {
    let (whole, mut totals) = (y[0].len() / SUMS * SUMS, [T::zeroed(); STREAMS]);
    for run in blocks(whole, RUN) {
        let (mut sums, steps) = ([[T::zeroed(); SUMS]; STREAMS], run.len() / SUMS);
        let [x, y] = [x, y].map(|streams| streams.map(|stream| &stream[run.start..].as_chunks::<SUMS>().0[..steps]));
        for step in 0..steps {
            for stream in 0..STREAMS {
                for lane in 0..SUMS {
                    sums[stream][lane] = x[stream][step][lane].multiply_add(y[stream][step][lane], sums[stream][lane]);
                }
            }
        }
        // Left in sight, these sums would lead the compiler to vectorise across the streams.
        for (total, [a, b, c, d, e, f, g, h]) in totals.iter_mut().zip(std::hint::black_box(sums)) {
            *total += ((a + e) + (c + g)) + ((b + f) + (d + h));
        }
    }
    for (stream, total) in totals.iter_mut().enumerate() {
        (whole..y[0].len()).for_each(|k| *total = x[stream][k].multiply_add(y[stream][k], *total));
    }
    totals
}

#[inline(always)]
fn add_columns<T: Number>(out: &mut [T], a: MatRef<T>, v: MatRef<T>, factor: T) {
    let (len, grouped) = (out.len(), a.ncols() / STREAMS * STREAMS);
    for first in (0..grouped).step_by(STREAMS) {
        let terms = [0, 1, 2, 3].map(|j| (&column(a, first + j)[..len], factor * v[(first + j, 0)]));
        for (i, sum) in out.iter_mut().enumerate() {
            let mut part = terms[0].0[i] * terms[0].1;
            for (column, weight) in &terms[1..] {
                part = column[i].multiply_add(*weight, part);
            }
            *sum += part;
        }
    }
    for j in grouped..a.ncols() {
        let weight = factor * v[(j, 0)];
        out.iter_mut().zip(column(a, j)).for_each(|(sum, entry)| *sum = entry.multiply_add(weight, *sum));
    }
}
