//! Integers: Morton codes, which put cells that are near in space near in order, and a hash that scatters them again.
//!
//!     cargo run --release --example morton

use opsmith::body::*;

/// Puts two zeros between each of the low bits: 10 of 32, or 21 of 64.
#[lanewise]
fn spread<T: Integer>(mut bits: T) -> T {
    const MASKS: [u64; 5] = [
        0x001F_0000_0000_FFFF,
        0x001F_0000_FF00_00FF,
        0x100F_00F0_0F00_F00F,
        0x10C3_0C30_C30C_30C3,
        0x1249_2492_4924_9249,
    ];
    bits &= (1 << (T::BITS / 3)) - 1;
    for (step, mask) in MASKS.into_iter().enumerate().skip(usize::from(T::BITS == 32)) {
        bits = (bits | bits << (32 >> step)) & T::wrapping_from(mask);
    }
    bits
}

/// Interleaves the bits of a cell's coordinates, with those of `x` lowest.
#[op(cost = 40, on_lanes)]
pub fn morton<T: Unsigned>(x: T, y: T, z: T) -> T {
    spread(x) | spread(y) << 1 | spread(z) << 2
}

/// Mixes all the bits of a key, by the last step of Appleby's MurmurHash3.
#[op(cost = 10, on_lanes)]
pub fn hash<T: Unsigned>(mut key: T) -> T {
    let (shifts, factors) = match T::BITS {
        32 => ([16, 13, 16], [0x85EB_CA6B, 0xC2B2_AE35]),
        _ => ([33, 33, 33], [0xFF51_AFD7_ED55_8CCD, 0xC4CE_B9FE_1A85_EC53]),
    };
    for round in 0..2 {
        key = (key ^ key >> shifts[round]) * T::wrapping_from(factors[round]);
    }
    key ^ key >> shifts[2]
}

/// The bucket of a cell in a spatial hash table.
#[op(cost = 80)]
pub fn bucket<T: Unsigned>(x: T, y: T, z: T, #[host] buckets: T) -> Checked<T> {
    (Hash::on_lanes(Morton::on_lanes(x, y, z)) % buckets)?
}

fn main() -> opsmith::Result<()> {
    let (x, y, z) = ([0_u32, 1, 0, 1, 1023], [0_u32, 0, 1, 1, 1023], [0_u32, 0, 0, 1, 1023]);
    println!("codes: {:?}", morton(&x, &y, &z)?.as_slice());
    println!("buckets of 1000: {:?}", bucket(&x, &y, &z, 1000)?.as_slice());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Bucket, bucket, hash, morton};

    fn bit_by_bit(cell: [u64; 3], bits: usize) -> u64 {
        (0..3 * bits).map(|bit| (cell[bit % 3] >> (bit / 3) & 1) << bit).sum()
    }

    #[test]
    fn codes_interleave_the_bits() {
        let [x, y, z] = [3, 5, 7].map(|power| Vec::from_iter((0..10_000_u64).map(|at| at.wrapping_pow(power))));
        let [a, b, c] = [&x, &y, &z].map(|wide| Vec::from_iter(wide.iter().map(|&wide| wide as u32)));
        let (wide, narrow) = (morton(&x, &y, &z).unwrap(), morton(&a, &b, &c).unwrap());
        for at in 0..x.len() {
            assert_eq!(wide[[at]], bit_by_bit([x[at], y[at], z[at]], 21));
            assert_eq!(u64::from(narrow[[at]]), bit_by_bit([x[at], y[at], z[at]], 10));
        }
    }

    /// Those of the whole hash, with the seed for a key and no bytes.
    #[test]
    fn hashes_are_the_published_ones() {
        assert_eq!(hash(&[0, 1, u32::MAX]).unwrap().as_slice(), [0, 0x514E_28B7, 0x81F1_6F39]);
    }

    #[test]
    fn a_bucket_is_the_hash_of_the_code() {
        let mut key = bit_by_bit([5, 900, 77_000], 21);
        for factor in [0xFF51_AFD7_ED55_8CCD, 0xC4CE_B9FE_1A85_EC53] {
            key = (key ^ key >> 33).wrapping_mul(factor);
        }
        assert_eq!(bucket(&5_u64, &900_u64, &77_000_u64, 1009).unwrap().as_slice(), [(key ^ key >> 33) % 1009]);
    }

    #[test]
    fn it_conforms() {
        opsmith::conformance::check(Bucket::op()).unwrap();
    }
}
