//! Which copy of a body a call runs. Lanes are `W` wide, and `S` is the dtype that is loaded without converting.

use super::entry::{Entry, run_lines};
use crate::dtype::Element;
use crate::error::Result;
use crate::lane::simd::Word;
use crate::lane::{Const, Dyn};
use crate::op::{Bodies, Body, LoopNest};

/// More independent columns than this are never held at once, which bounds a body's scratch.
pub const MOST_COLUMNS: usize = 32;
/// A batch this short leaves most of a register empty.
const FEW_ITEMS: usize = 4;

/// For items of one number.
pub(crate) fn numbers<B: Bodies, W: Word, S: Element>(nest: &mut LoopNest<'_>) -> Result<()> {
    Entry::widest::<B::With<Dyn, Dyn>, W, S>(nest).run(nest)
}

pub(crate) fn lines<B: Bodies, W: Word>(nest: &mut LoopNest<'_>) -> Result<()> {
    run_lines::<B::With<Dyn, Dyn>, W>(nest)
}

pub(crate) fn matrices<B: Bodies, W: Word, S: Element>(nest: &mut LoopNest<'_>) -> Result<()> {
    spread_columns(nest);
    // Complex arithmetic hides the cost of loops, so further copies would not be worth their build time.
    let real = if const { S::DTYPE.is_inexact() && !S::DTYPE.is_complex() } { real::<B, W, S>(nest) } else { None };
    real.unwrap_or_else(|| Entry::best::<B::With<Dyn, Dyn>, W, S>(nest)).run(nest)
}

/// Low orders are constants, with one independent column or up to order 4 with as many.
#[inline(always)]
fn real<B: Bodies, W: Word, S: Element>(nest: &LoopNest<'_>) -> Option<Entry> {
    macro_rules! orders {
        ($kind:ident: $($order:literal $columns:literal),*) => {$(
            if const { $order <= B::LAST_FIXED }
                && let entry @ Some(_) = Entry::$kind::<B::With<Const<$order>, Const<$columns>>, W, S>(nest)
            {
                return entry;
            }
        )*};
    }
    if let entry @ Some(_) = Entry::lone_sweep::<B::With<Dyn, Dyn>, W, S>(nest) {
        return entry;
    }
    orders!(paired: 2 2, 2 1, 3 3, 3 1, 4 4, 4 1);
    orders!(unpaired: 5 1, 6 1);
    Entry::paired::<B::With<Dyn, Dyn>, W, S>(nest)
}

/// For a caller's fixed-size types. `None` if the call has other sizes.
pub(crate) fn fixed<B: Body, W: Word, S: Element>(nest: &LoopNest<'_>) -> Option<Result<()>> {
    Some(Entry::fixed::<B, W, S>(nest)?.run(nest))
}

/// Gives each independent column a lane of its own, if there are many of them or few items. The bits are the same.
#[inline]
fn spread_columns(nest: &mut LoopNest<'_>) {
    let spec = nest.launch.arguments.spec;
    let Some(dim) = spec.independent else { return };
    let columns = nest.dims[dim];
    if spec.takes_each || columns > MOST_COLUMNS || (nest.count <= FEW_ITEMS && columns > FEW_ITEMS) {
        nest.spread(dim);
    }
}
