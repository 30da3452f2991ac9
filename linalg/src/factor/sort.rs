//! Sorting by a fixed network, which suits lanes because it never looks at the values to decide what to compare.

use super::prelude::*;

/// Calls `order` on pairs `i < j`, so that putting each pair in order sorts everything.
///
/// This is Batcher's merge exchange (Knuth, *The Art of Computer Programming*, 5.2.2, Algorithm M).
#[lanewise]
pub(crate) fn sort<N: Dim>(dim: N, mut order: impl FnMut(usize, usize)) {
    let n = dim.get();
    // By the length and not its type, since each network leaves equal values in an order of its own.
    if n <= 6 {
        return unrolled(dim, |j| {
            for i in (0..j).rev() {
                order(i, i + 1);
            }
        });
    }
    let top = n.next_power_of_two() / 2;
    let mut bit = top;
    while bit > 0 {
        let (mut span, mut wanted, mut distance) = (top, 0, bit);
        while distance > 0 {
            for i in 0..n - distance {
                if i & bit == wanted {
                    order(i, i + distance);
                }
            }
            (distance, span, wanted) = (span - bit, span / 2, bit);
        }
        bit /= 2;
    }
}

/// Swaps two rows of the vectors that go with values being sorted, if there are any.
#[lanewise]
pub(crate) fn swap_vectors<T: Ring, M: Dim, N: Dim>(
    vectors: &mut Option<Mat<T, M, N>>,
    mask: Mask<T>,
    i: usize,
    j: usize,
) {
    if let Some(vectors) = vectors {
        vectors.swap_rows_if(mask, i, j);
    }
}
