//! Row-major to column-major in vector registers. Element by element, it would cost half a Cholesky factorisation.

use bytemuck::Pod;
use faer::{MatMut, MatRef};

/// Copies `from` to `to`, or returns false if the layouts, the sizes or the processor do not suit.
#[cfg(target_arch = "x86_64")]
pub(crate) fn copy_in_vector_tiles<T: Pod>(to: MatMut<T>, from: MatRef<T>) -> bool {
    let suits = to.row_stride() == 1 && from.col_stride() == 1 && to.nrows().min(to.ncols()) * size_of::<T>() >= 32;
    let Some(simd) = pulp::x86::V3::try_new().filter(|_| suits) else { return false };
    simd.vectorize(
        #[inline(always)]
        || match size_of::<T>() {
            4 => avx::copy::<T, 8>(simd, to, from),
            8 => avx::copy::<T, 4>(simd, to, from),
            _ => avx::copy::<T, 2>(simd, to, from),
        },
    );
    true
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn copy_in_vector_tiles<T: Pod>(_: MatMut<T>, _: MatRef<T>) -> bool {
    false
}

#[cfg(target_arch = "x86_64")]
mod avx {
    use std::arch::x86_64::__m256;

    use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};
    use faer::reborrow::ReborrowMut;
    use faer::{MatMut, MatRef};
    use pulp::x86::V3;

    use crate::views::{column, column_mut};

    /// Copies in square tiles of `W` registers. Tiles at the far edges step back to overlap their neighbours.
    #[inline(always)]
    pub fn copy<T: Pod, const W: usize>(simd: V3, mut to: MatMut<T>, from: MatRef<T>) {
        let (m, n) = to.shape();
        // A strip two tiles wide uses up each cache line that it reads.
        for strip in (0..n).step_by(2 * W) {
            for i in (0..m).step_by(W) {
                for j in (strip..n.min(strip + 2 * W)).step_by(W) {
                    let (i, j) = (i.min(m - W), j.min(n - W));
                    let (from, mut to) = (from.submatrix(i, j, W, W), to.rb_mut().submatrix_mut(i, j, W, W));
                    let mut tile = [__m256::zeroed(); W];
                    for (k, row) in tile.iter_mut().enumerate() {
                        *row = pod_read_unaligned(cast_slice(column(from.transpose(), k)));
                    }
                    for (k, col) in transposed(simd, tile).iter().enumerate() {
                        cast_slice_mut(column_mut(to.rb_mut(), k)).copy_from_slice(bytes_of(col));
                    }
                }
            }
        }
    }

    /// Transposes the four quarters of the tile where they are, then exchanges the two off the diagonal.
    #[inline(always)]
    fn transposed<const W: usize>(simd: V3, mut tile: [__m256; W]) -> [__m256; W] {
        let avx = simd.avx;
        if W == 8 {
            for quad in tile.as_chunks_mut::<4>().0 {
                let [a, b, c, d] = *quad;
                let (ab_low, ab_high) = (avx._mm256_unpacklo_ps(a, b), avx._mm256_unpackhi_ps(a, b));
                let (cd_low, cd_high) = (avx._mm256_unpacklo_ps(c, d), avx._mm256_unpackhi_ps(c, d));
                [quad[0], quad[1]] = interleave_64_bits(simd, [ab_low, cd_low]);
                [quad[2], quad[3]] = interleave_64_bits(simd, [ab_high, cd_high]);
            }
        } else if W == 4 {
            for pair in tile.as_chunks_mut::<2>().0 {
                *pair = interleave_64_bits(simd, *pair);
            }
        }
        for k in 0..W / 2 {
            let (top, bottom) = (tile[k], tile[k + W / 2]);
            tile[k] = avx._mm256_permute2f128_ps::<0x20>(top, bottom);
            tile[k + W / 2] = avx._mm256_permute2f128_ps::<0x31>(top, bottom);
        }
        tile
    }

    #[inline(always)]
    fn interleave_64_bits(simd: V3, [a, b]: [__m256; 2]) -> [__m256; 2] {
        [simd.avx._mm256_shuffle_ps::<0x44>(a, b), simd.avx._mm256_shuffle_ps::<0xEE>(a, b)]
    }
}
