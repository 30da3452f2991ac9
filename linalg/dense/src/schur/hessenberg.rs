//! Reduction to upper Hessenberg form by Householder reflections.

use faer::linalg::evd::hessenberg::{hessenberg_in_place, hessenberg_in_place_scratch};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_right_in_place_scratch as accumulate_scratch,
    apply_block_householder_sequence_on_the_right_in_place_with_conj as accumulate,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::{temp_mat_scratch, temp_mat_zeroed};
use faer::mat::AsMatMut;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::math_utils::conj;
use faer::{Conj, Par};

use super::scalar::{Double, add_multiple, length, over, size};
use super::square::Square;
use crate::fault::Fault;
use crate::pool::Stack;
use crate::scaling::exponent;
use crate::simd::clear_upper_halves;
use crate::threads::lend_to_faer;

/// Up to this order, plain loops are done before faer's have started.
const SMALL_ORDER: usize = 32;
/// faer's reflections square and multiply elements without scaling them.
const MOST_EXPONENT: i32 = 400;

/// Replaces `a` with `zᴴ a z`. `work` has room for two columns.
pub(crate) fn reduce<'a, W: Double>(
    stack: &mut Stack,
    par: Par,
    a: &mut Square<'a, W>,
    mut z: Option<&mut Square<'a, W>>,
    is_graded: bool,
    work: &mut [W],
) -> Result<(), Fault> {
    let n = a.order();
    if let Some(z) = &mut z {
        z.set_identity();
    }
    if a.columns().enumerate().all(|(j, column)| column[j + 1..].iter().all(|&x| x == W::zeroed())) {
        return Ok(());
    }
    if n <= SMALL_ORDER || is_graded || exponent(a.largest_part()).is_none_or(|own| own > MOST_EXPONENT) {
        by_columns(a, z, is_graded, work);
        return Ok(());
    }
    let block = recommended_block_size::<W>(n - 1, n - 1);
    let own = hessenberg_in_place_scratch::<W>(n, block, par, Default::default());
    let stack =
        stack.holding(temp_mat_scratch::<W>(block, n - 1).and(own.or(accumulate_scratch::<W>(n - 1, block, n))))?;
    let (mut factors, stack) = temp_mat_zeroed::<W, _, _>(block, n - 1, stack);
    let mut factors = factors.as_mat_mut();
    lend_to_faer(par, n.saturating_pow(3).saturating_mul(2), |par| {
        hessenberg_in_place(a.as_mut(), factors.rb_mut(), par, stack, Default::default());
        if let Some(z) = z {
            accumulate(a.as_ref().get(1.., ..n - 1), factors.rb(), Conj::No, z.as_mut().get_mut(1.., 1..), par, stack);
        }
    });
    clear_upper_halves();
    (0..n - 2).for_each(|j| a.column_mut(j)[j + 2..].fill(W::zeroed()));
    Ok(())
}

fn by_columns<'a, W: Double>(
    a: &mut Square<'a, W>,
    mut z: Option<&mut Square<'a, W>>,
    with_pivots: bool,
    work: &mut [W],
) {
    let n = a.order();
    let (v, image) = work[..2 * n].split_at_mut(n);
    for first in 1..n.saturating_sub(1) {
        if with_pivots {
            // A reflection that is near the identity does not mix large rows into small ones.
            let x = a.column(first - 1);
            let pivot = (first..n).fold(first, |best, i| if size(x[i]) > size(x[best]) { i } else { best });
            a.exchange(first, pivot);
            z.iter_mut().for_each(|z| z.exchange_columns(first, pivot));
        }
        let (x, v) = (&mut a.column_mut(first - 1)[first..], &mut v[first..]);
        if x[1..].iter().all(|&x| x == W::zeroed()) {
            continue;
        }
        let (norm, head) = (length(x), length(&x[..1]));
        if norm < f64::MIN_POSITIVE / f64::EPSILON {
            x[1..].fill(W::zeroed());
            continue;
        }
        // The reflection is `I - weight v vᴴ`.
        let phase = if head < f64::MIN_POSITIVE { W::from_real(1.0) } else { over(x[0], head) };
        let (weight, shrink) = (1.0 + head / norm, over(conj(&phase), norm + head));
        v.iter_mut().zip(&mut *x).for_each(|(v, x)| *v = std::mem::replace(x, W::zeroed()) * shrink);
        (v[0], x[0]) = (W::from_real(1.0), phase.times(-norm));

        for j in first..n {
            let column = &mut a.column_mut(j)[first..];
            let overlap = v.iter().zip(&*column).fold(W::zeroed(), |sum, (v, &x)| sum + conj(v) * x);
            add_multiple(column, overlap.times(-weight), v);
        }
        for target in [Some(&mut *a), z.as_deref_mut()].into_iter().flatten() {
            image.copy_from_slice(target.column(first));
            (1..v.len()).for_each(|j| add_multiple(image, v[j], target.column(first + j)));
            (0..v.len()).for_each(|j| add_multiple(target.column_mut(first + j), conj(&v[j]).times(-weight), image));
        }
    }
}
