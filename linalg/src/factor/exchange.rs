//! Row exchanges in which each item picks its own row. Every entry that any item might move is stored.

use super::prelude::*;
use crate::mat::loops::is_tiny;

/// Rows that some item picked as its pivot are exchanged this many at a time.
const MOST_PICKS: usize = 16;

/// No square matrix that fits in memory has too many rows, so the loops are spared a check.
#[lanewise]
pub(super) fn row_number<T: Lanewise>(row: usize) -> Int<T> {
    i64::from(row as i32 & i32::MAX).into()
}

/// Exchanges row `k` with each item's `row`, which is not above it, in the first `cols` columns. A tiny matrix
/// exchanges whole rows.
#[lanewise]
pub(super) fn exchange<T: Ring, N: Dim, C: Dim>(matrix: &mut Mat<T, N, C>, (k, row): (usize, Int<T>), cols: usize) {
    let n = matrix.rows();
    assert!(cols <= matrix.cols());
    if const { is_tiny::<N>() } {
        assert!(cols == matrix.cols());
        for i in k + 1..n {
            matrix.swap_rows_if(row.eq(row_number::<T>(i)), k, i);
        }
    } else if (cols, matrix.cols()) == (1, 1) {
        let mut entry = matrix[(k, 0)];
        for (i, other) in matrix.entries_mut().iter_mut().enumerate().skip(k + 1) {
            (entry, *other) = select(row.eq(row_number::<T>(i)), (*other, entry), (entry, *other));
        }
        matrix[(k, 0)] = entry;
    } else {
        // Listing the rows that any item picked takes no branch that could be mispredicted.
        let mut next = k + 1;
        while next < n {
            let (mut picks, mut count) = ([0; MOST_PICKS], 0);
            while next < n && count < MOST_PICKS {
                picks[count] = next as u32;
                (count, next) = (count + usize::from(row.eq(row_number::<T>(next)).maybe()), next + 1);
            }
            exchange_among(matrix, (k, row), cols, &picks[..count]);
        }
    }
}

/// Stores bound this, so a few entries of row `k` stay in registers while they meet all the `picks`.
#[lanewise]
fn exchange_among<T: Ring, N: Dim, C: Dim>(
    matrix: &mut Mat<T, N, C>,
    (k, row): (usize, Int<T>),
    cols: usize,
    picks: &[u32],
) {
    let mut first = if picks.is_empty() { cols } else { 0 };
    macro_rules! blocks {
        ($($entry:ident $ahead:literal),*) => {
            let width = [$($ahead),*].len();
            while first + width <= cols {
                let [$(mut $entry),*] = [$(matrix[(k, first + $ahead)]),*];
                for &i in picks {
                    let picked = row.eq(row_number::<T>(i as usize));
                    let other = &mut matrix.row_mut(i as usize)[first..][..width];
                    $(($entry, other[$ahead]) = select(picked, (other[$ahead], $entry), ($entry, other[$ahead]));)*
                }
                $(matrix[(k, first + $ahead)] = $entry;)*
                first += width;
            }
        };
    }
    if const { !matches!(C::FIXED, Some(..4)) } {
        blocks!(a 0, b 1, c 2, d 3);
    }
    blocks!(a 0, b 1);
    blocks!(a 0);
}

/// In the columns from `first` on, takes `multiplier(i)` times row `k - 1` from each later row `i`, and then exchanges
/// row `k` with each item's `row`. One store of each entry serves both.
#[lanewise]
pub(super) fn update_and_exchange<T: Ring, N: Dim, C: Dim>(
    matrix: &mut Mat<T, N, C>,
    (k, row): (usize, Int<T>),
    mut first: usize,
    multiplier: impl Fn(usize) -> T,
) {
    macro_rules! blocks {
        ($($entry:ident $above:ident $ahead:literal),*) => {
            let width = [$($ahead),*].len();
            while first + width <= matrix.cols() {
                let [$($above),*] = [$(if k == 0 { T::zero() } else { matrix[(k - 1, first + $ahead)] }),*];
                let [$(mut $entry),*] = [$((-multiplier(k)).mul_add($above, matrix[(k, first + $ahead)])),*];
                for i in k + 1..matrix.rows() {
                    let (picked, other) = (row.eq(row_number::<T>(i)), &mut matrix.row_mut(i)[first..][..width]);
                    $(let own = (-multiplier(i)).mul_add($above, other[$ahead]);
                    ($entry, other[$ahead]) = select(picked, (own, $entry), ($entry, own));)*
                }
                $(matrix[(k, first + $ahead)] = $entry;)*
                first += width;
            }
        };
    }
    blocks!(a above_a 0, b above_b 1);
    blocks!(a above_a 0);
}
