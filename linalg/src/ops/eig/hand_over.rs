//! Takes the matrices that lanes could not solve out of their lanes, one at a time.

use crate::large::{Borrowed, Dense, Memory};
use faer::{MatMut, MatRef, Par};
use opsmith_dense::{Fault, Scratch};
use opsmith_kernels::__private::out_of_scratch;
use opsmith_kernels::dtype::Complex;
use opsmith_kernels::lane::Float;

/// Solves the eigenproblems of the items in which `pending` is 1, and clears it in those that converge.
///
/// `input` has the parts of each entry, by rows. `vectors` is empty if they are not wanted.
#[inline(never)]
pub(super) fn eig_in_lanes<R: Float>(
    pending: &mut R,
    input: &[R],
    values: &mut [Complex<R>],
    vectors: &mut [Complex<R>],
) {
    let (mut memory, lanes) = (Borrowed::default(), (pending, input, values, vectors));
    let Memory { scratch, single, double } = &mut memory.0;
    // The solver must know the precision of its results, in which a conjugate pair may come out real.
    if R::EPSILON > f64::EPSILON {
        let narrow = |[re, im]: [f64; 2]| faer::c32::new(re as f32, im as f32);
        eig_of_items(scratch, single, narrow, |z| [z.re.into(), z.im.into()], lanes);
    } else {
        eig_of_items(scratch, double, |[re, im]| faer::c64::new(re, im), |z| [z.re, z.im], lanes);
    }
}

/// The arguments of [`eig_in_lanes`].
type EigLanes<'a, R> = (&'a mut R, &'a [R], &'a mut [Complex<R>], &'a mut [Complex<R>]);

fn eig_of_items<R: Float, E: Dense<Complex = E>>(
    scratch: &mut Scratch,
    item: &mut Vec<E>,
    join: fn([f64; 2]) -> E,
    split: fn(E) -> [f64; 2],
    (pending, input, values, vectors): EigLanes<'_, R>,
) {
    let n = values.len();
    let len = (2 * n + 1) * n;
    if item.try_reserve(len.saturating_sub(item.len())).is_err() {
        out_of_scratch(len * size_of::<E>());
    }
    item.resize(len, join([0.0; 2]));
    let ((a, results), mut last) = (item.split_at_mut(n * n), None);
    for lane in 0..R::ITEMS {
        if pending.item(lane) == 0.0 {
            continue;
        }
        // The spare lanes of a short batch repeat its last item.
        let is_same = |other| input.iter().all(|part| part.item(lane).to_bits() == part.item(other).to_bits());
        let outcome = last.filter(|&(other, _)| is_same(other)).map(|(_, outcome)| outcome).unwrap_or_else(|| {
            for (entry, parts) in a.iter_mut().zip(input.chunks_exact(input.len() / (n * n))) {
                *entry = join([parts[0].item(lane), parts.get(1).map_or(0.0, |im| im.item(lane))]);
            }
            let (e, v) = results.split_at_mut(n);
            let (a, e) = (MatRef::from_row_major_slice(a, n, n), MatMut::from_row_major_slice_mut(e, n, 1));
            let v = (!vectors.is_empty()).then(|| MatMut::from_row_major_slice_mut(v, n, n));
            Dense::eig(scratch, Par::Seq, a, e, v)
        });
        last = Some((lane, outcome));
        match outcome {
            Ok(()) => pending.set_item(lane, 0.0),
            Err(Fault::OutOfMemory) => out_of_scratch(3 * n * n * size_of::<faer::c64>()),
            Err(_) => {}
        }
        for (place, &result) in values.iter_mut().chain(&mut *vectors).zip(&*results) {
            let [re, im] = split(result);
            place.re.set_item(lane, re);
            place.im.set_item(lane, im);
        }
    }
}
