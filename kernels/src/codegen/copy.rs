//! The loops of a copy between any two layouts of one shape.

use crate::tensor::MAX_RANK;
use crate::tensor::raw::Raw;

/// Each thread takes several elements once there are this many.
pub(crate) const MOST_THREADS: usize = 1 << 21;

/// The length and the two strides of each loop, innermost first. Rare counts are padded, so that they share a kernel.
pub(crate) fn axes(source: &Raw, target: &Raw) -> Vec<[isize; 3]> {
    let mut axes = Vec::<[isize; 3]>::new();
    for (axis, &length) in target.layout.shape.iter().enumerate().rev().filter(|(_, length)| **length > 1) {
        let (from, to) = (source.layout.strides[axis], target.layout.strides[axis]);
        match axes.last_mut() {
            Some([inner, a, b]) if (from, to) == (a.wrapping_mul(*inner), b.wrapping_mul(*inner)) => {
                *inner *= length as isize
            }
            _ => axes.push([length as isize, from, to]),
        }
    }
    axes.resize(if axes.len() <= 3 { axes.len().max(1) } else { MAX_RANK }, [1, 0, 0]);
    axes
}
