//! Transposes between items in memory and lanes.

use super::{Primitives, Register, primitive};
use opsmith_macros::lanewise;

/// An instruction set.
pub trait Tiles: Primitives {
    /// Calls `work` out of line, compiled for this instruction set.
    fn outlined(work: impl FnOnce());

    /// Fills the register at `place(k)` with word `k` of every item.
    ///
    /// # Safety
    /// `V` is one of the processor's registers. For each lane, `item(lane)` points to `width` readable words, and
    /// for each `k` below `width`, `place(k)` is writable.
    unsafe fn load<V: Register>(width: usize, item: impl Fn(usize) -> *mut V::Word, place: impl Fn(usize) -> *mut V);

    /// The reverse of `load`.
    ///
    /// # Safety
    /// As for `load`, with the items writable and the places readable.
    unsafe fn store<V: Register>(width: usize, item: impl Fn(usize) -> *mut V::Word, place: impl Fn(usize) -> *const V);
}

#[lanewise]
impl Tiles for pulp::Scalar {
    fn outlined(work: impl FnOnce()) {
        super::Outlined::without_vectors(work);
    }

    unsafe fn load<V: Register>(width: usize, item: impl Fn(usize) -> *mut V::Word, place: impl Fn(usize) -> *mut V) {
        for k in 0..width {
            // SAFETY: the caller's promise.
            unsafe { place(k).write(V::from_fn(|lane| item(lane).add(k).read())) }
        }
    }

    unsafe fn store<V: Register>(
        width: usize,
        item: impl Fn(usize) -> *mut V::Word,
        place: impl Fn(usize) -> *const V,
    ) {
        for k in 0..width {
            for lane in 0..V::LANES {
                // SAFETY: the caller's promise.
                unsafe { item(lane).add(k).write((*place(k)).words()[lane]) }
            }
        }
    }
}

/// A vector instruction set, whose registers consist of quads of 16 bytes. Shuffles within a quad are cheap.
///
/// A tile is one quad of each item. Items that share a register lie in different quads of it, so that the
/// transposition never crosses from one to another.
pub trait Quads: Primitives {
    type Bits: Copy;

    /// As [`Tiles::outlined`].
    fn out_of_line(work: impl FnOnce());

    /// # Safety
    /// For each quad, `from(quad)` points to `bytes` readable bytes: 4, 8, 12 or 16.
    unsafe fn read(from: impl Fn(usize) -> *const f32, bytes: usize) -> Self::Bits;

    /// # Safety
    /// For each quad, `to(quad)` points to `bytes` writable bytes: 4, 8, 12 or 16.
    unsafe fn write(to: impl Fn(usize) -> *mut f32, bits: Self::Bits, bytes: usize);

    /// In each quad, `[a0, b0, a1, b1]` and `[a2, b2, a3, b3]`.
    fn zip_singles(a: Self::Bits, b: Self::Bits) -> [Self::Bits; 2];

    /// In each quad, `[a0, b0]` and `[a1, b1]`.
    fn zip_doubles(a: Self::Bits, b: Self::Bits) -> [Self::Bits; 2];
}

#[lanewise]
impl<S: Quads> Tiles for S {
    fn outlined(work: impl FnOnce()) {
        S::out_of_line(work);
    }

    unsafe fn load<V: Register>(width: usize, item: impl Fn(usize) -> *mut V::Word, place: impl Fn(usize) -> *mut V) {
        // SAFETY: every tile lies within the items and within the places, and any bits make a register.
        each_tile::<V>(width, |first, count| unsafe {
            let mut tile: [S::Bits; 4] = std::mem::zeroed();
            for (row, bits) in tile.iter_mut().enumerate().take(side::<V>()) {
                let bytes = count * size_of::<V::Word>();
                *bits = S::read(|quad| item(row + quad * side::<V>()).add(first).cast_const().cast(), bytes);
            }
            let tile = primitive!(S; &tile = &tile => transpose::<S, V>(tile));
            for (k, &bits) in tile.iter().enumerate().take(count) {
                place(first + k).cast::<S::Bits>().write_unaligned(bits);
            }
        });
    }

    unsafe fn store<V: Register>(
        width: usize,
        item: impl Fn(usize) -> *mut V::Word,
        place: impl Fn(usize) -> *const V,
    ) {
        // SAFETY: as in `load`.
        each_tile::<V>(width, |first, count| unsafe {
            let mut tile: [S::Bits; 4] = std::mem::zeroed();
            for (k, bits) in tile.iter_mut().enumerate().take(count) {
                *bits = place(first + k).cast::<S::Bits>().read_unaligned();
            }
            let (tile, bytes) = (primitive!(S; &tile = &tile => transpose::<S, V>(tile)), count * size_of::<V::Word>());
            for (row, &bits) in tile.iter().enumerate().take(side::<V>()) {
                S::write(|quad| item(row + quad * side::<V>()).add(first).cast(), bits, bytes);
            }
        });
    }
}

/// The words in a quad.
#[inline(always)]
const fn side<V: Register>() -> usize {
    16 / size_of::<V::Word>()
}

/// Covers `width` words with tiles. The last overlaps its neighbour, unless the item is narrower than one.
#[lanewise]
fn each_tile<V: Register>(width: usize, visit: impl Fn(usize, usize)) {
    if width >= side::<V>() {
        let side = side::<V>();
        for tile in 0..width / side {
            visit(tile * side, side);
        }
        if !width.is_multiple_of(side) {
            visit(width - side, side);
        }
    } else if width == 1 {
        visit(0, 1);
    } else if const { side::<V>() > 2 } && width == 2 {
        visit(0, 2);
    } else if const { side::<V>() > 3 } && width == 3 {
        visit(0, 3);
    }
}

/// Transposes 4 x 4 singles or 2 x 2 doubles in each quad.
#[lanewise]
fn transpose<S: Quads, V: Register>([a, b, c, d]: [S::Bits; 4]) -> [S::Bits; 4] {
    if side::<V>() == 2 {
        let [first, second] = S::zip_doubles(a, b);
        return [first, second, c, d];
    }
    let ([ab0, ab1], [cd0, cd1]) = (S::zip_singles(a, b), S::zip_singles(c, d));
    let ([first, second], [third, fourth]) = (S::zip_doubles(ab0, cd0), S::zip_doubles(ab1, cd1));
    [first, second, third, fourth]
}
