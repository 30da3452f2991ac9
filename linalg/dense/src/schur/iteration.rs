//! The implicit QR iteration on a Hessenberg matrix: Francis's double shift if it is real, and otherwise Wilkinson's.

use std::ops::Range;

use super::rotation::Rotation;
use super::scalar::{Double, ZERO, eigenvalues, length, shrinking, size};
use super::square::Square;
use crate::fault::Fault;
use crate::number::c128;

/// After this many sweeps that split nothing off, one takes a shift that no symmetry of the matrix can cancel.
const PATIENCE: usize = 10;
/// After this many, an element counts as zero if it is negligible in the whole matrix, whatever its neighbours are.
const RELAXED_FROM: usize = 4 * PATIENCE;
const MOST_SWEEPS: usize = 50 * PATIENCE;
/// Eigenvalues within this many roundings are one, and to tell them apart would only make their vectors parallel.
const CLUSTER: f64 = 1024.0;
/// Elements below this count as zero, which keeps the rounding errors of the others normal.
const FLOOR: f64 = f64::MIN_POSITIVE / f64::EPSILON;

/// One chase of a bulge.
pub(super) struct Sweep<'s, 'a, W> {
    h: &'s mut Square<'a, W>,
    z: Option<&'s mut Square<'a, W>>,
    /// The rows and columns of a block, of order 3 or more, with no zero under its diagonal.
    block: Range<usize>,
    /// Those that are kept up to date.
    kept: Range<usize>,
}

pub(super) trait Iterated: Double {
    /// Chooses the shift itself, unless it is given an `exceptional` one.
    fn sweep(sweep: Sweep<Self>, exceptional: Option<c128>);
}

/// Leaves blocks of order 1 and 2 on the diagonal of `h`. Without `z`, only those blocks mean anything.
/// `error_scales` are those of [`Schur`](super::Schur).
pub(super) fn iterate<'a, W: Iterated>(
    h: &mut Square<'a, W>,
    mut z: Option<&mut Square<'a, W>>,
    error_scales: &[f64],
) -> Result<(), Fault> {
    let (mut end, mut sweeps) = (h.order(), 0);
    while end > 0 {
        let floor = if sweeps < RELAXED_FROM {
            FLOOR
        } else {
            FLOOR.max(f64::EPSILON * error_scales[end - 1] / h.order() as f64)
        };
        let start = (1..end).rfind(|&k| is_negligible(h, k, end, floor)).unwrap_or(0);
        if start > 0 {
            h[(start, start - 1)] = W::zeroed();
        }
        if end - start <= 2 {
            (end, sweeps) = (start, 0);
            continue;
        }
        sweeps += 1;
        if sweeps > MOST_SWEEPS {
            return Err(Fault::NotConverged);
        }
        let exceptional = sweeps.is_multiple_of(PATIENCE).then(|| {
            let radius = size(h[(end - 1, end - 2)]) + size(h[(end - 2, end - 3)]);
            h[(end - 1, end - 1)].widen() + c128::from_polar(0.75 * radius, (sweeps / PATIENCE) as f64)
        });
        let kept = if z.is_some() { 0..h.order() } else { start..end };
        W::sweep(Sweep { h, z: z.as_deref_mut(), block: start..end, kept }, exceptional);
    }
    Ok(())
}

/// Whether the element left of the diagonal in row `k` is lost in rounding its neighbours, and is too small to move a
/// small eigenvalue: Ahues and Tisseur, "A new deflation criterion for the QR algorithm" (1997).
#[inline(always)]
fn is_negligible<W: Double>(h: &Square<W>, k: usize, end: usize, floor: f64) -> bool {
    let ([[a, b], [c, d]], below) = (h.block(k - 1), size(h[(k, k - 1)]));
    if below <= floor {
        return true;
    }
    let mut neighbours = size(a) + size(d);
    if neighbours == 0.0 {
        neighbours += if k >= 2 { size(h[(k - 1, k - 2)]) } else { 0.0 };
        neighbours += if k + 1 < end { size(h[(k + 1, k)]) } else { 0.0 };
    }
    // Dropping it moves the two eigenvalues by about `b c / (a - d)`, and by at most `√(b c)`.
    below <= f64::EPSILON * neighbours && {
        let (down, rounding) = (shrinking(neighbours + size(b)), f64::EPSILON * size(a).min(size(d)));
        size(b) * down * size(c) <= (size(a - d).max(CLUSTER * rounding) * down * rounding).max(FLOOR)
    }
}

impl Iterated for c128 {
    fn sweep(Sweep { h, mut z, block, kept }: Sweep<Self>, exceptional: Option<c128>) {
        let shift = exceptional.unwrap_or_else(|| eigenvalues(h.block(block.end - 2)).0[1]);
        let mut bulge = [h[(block.start, block.start)] - shift, h[(block.start + 1, block.start)]];
        for k in block.start..block.end - 1 {
            if k > block.start {
                bulge = *h.run(k, k - 1);
            }
            let norm = length(&bulge);
            if k > block.start {
                *h.run(k, k - 1) = [norm.into(), ZERO];
            }
            let rotation = Rotation::along(bulge, if norm < FLOOR { 0.0 } else { norm });
            rotation.apply_left(h, k, k..kept.end);
            rotation.apply_right(h, k, kept.start..block.end.min(k + 3));
            if let Some(z) = &mut z {
                rotation.apply_right(z, k, kept.clone());
            }
        }
    }
}

impl Iterated for f64 {
    fn sweep(mut sweep: Sweep<Self>, exceptional: Option<c128>) {
        let Range { start, end } = sweep.block;
        let shift = exceptional.unwrap_or_else(|| real_shift(sweep.h.block(end - 2)));
        // The first column of `(h - shift)(h - conj(shift))`, scaled.
        let ([[a, b], [c, d]], below) = (sweep.h.block(start), sweep.h[(start + 2, start + 1)]);
        let (a, d) = (a - shift.re, d - shift.re);
        let down = shrinking(a.abs() + shift.im.abs() + c.abs());
        let c = c * down;
        sweep.reflect(start, [a * (a * down) + shift.im * (shift.im * down) + b * c, c * (a + d), c * below]);
        for k in start + 1..end - 2 {
            let bulge = *sweep.h.run::<3>(k, k - 1);
            sweep.reflect(k, bulge);
        }
        let bulge = *sweep.h.run::<2>(end - 2, end - 3);
        sweep.reflect(end - 2, bulge);
    }
}

/// One of a complex pair of eigenvalues, or of two real ones that nearer to the last diagonal element.
fn real_shift([[a, b], [c, d]]: [[f64; 2]; 2]) -> c128 {
    let down = shrinking((a - d).abs() + b.abs() + c.abs());
    let (half_gap, product) = ((a - d) * 0.5 * down, (b * down) * (c * down));
    match half_gap * half_gap + product {
        square if square <= 0.0 => c128::new(a.midpoint(d), (-square).sqrt() / down),
        square => (d - product / (half_gap + square.sqrt().copysign(half_gap)) / down).into(),
    }
}

impl Sweep<'_, '_, f64> {
    /// Applies to both sides the reflection of the `N` coordinates from `k` on that takes `bulge` to the first.
    #[inline(always)]
    fn reflect<const N: usize>(&mut self, k: usize, bulge: [f64; N]) {
        let norm = length(&bulge).copysign(bulge[0]);
        if k > self.block.start {
            *self.h.run::<N>(k, k - 1) = std::array::from_fn(|i| if i == 0 { -norm } else { 0.0 });
        }
        if norm.abs() < FLOOR {
            return;
        }
        // The reflection is `I - w vᵀ`, and `v` starts with 1.
        let head = bulge[0] + norm;
        let (v, w): (_, [f64; N]) =
            (bulge.map(|x| x / head), std::array::from_fn(|i| if i == 0 { head } else { bulge[i] } / norm));
        for j in k..self.kept.end {
            let x = self.h.run::<N>(k, j);
            let overlap = (1..N).fold(x[0], |sum, i| sum + v[i] * x[i]);
            (0..N).for_each(|i| x[i] -= overlap * w[i]);
        }
        let reflect_rows = |mut x: [&mut [f64]; N]| {
            for row in 0..x[0].len() {
                let overlap = (1..N).fold(x[0][row], |sum, j| sum + v[j] * x[j][row]);
                (0..N).for_each(|j| x[j][row] -= overlap * w[j]);
            }
        };
        reflect_rows(self.h.strip(k, self.kept.start..self.block.end.min(k + N + 1)));
        if let Some(z) = &mut self.z {
            reflect_rows(z.strip(k, self.kept.clone()));
        }
    }
}
