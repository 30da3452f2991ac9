//! Loop shapes that the factorisations share.

use opsmith_kernels::lane::{Dim, Float, Ring};
use opsmith_macros::lanewise;
use std::ops::Range;

/// Calls `step` with each index below `dim`. A small constant is unrolled, so the loops inside get constant bounds.
#[lanewise]
pub(crate) fn unrolled<N: Dim>(dim: N, mut step: impl FnMut(usize)) {
    macro_rules! steps {
        ($($index:literal)*) => {$(
            if const { matches!(N::FIXED, Some(len) if $index < len && len <= 6) } {
                step($index);
            }
        )*};
    }
    steps!(0 1 2 3 4 5);
    if const { !matches!(N::FIXED, Some(..=6)) } {
        for index in 0..dim.get() {
            step(index);
        }
    }
}

/// Runs `work` out of line, for code that is rare or long. Bodies then share one copy, and compile several times faster.
///
/// It should capture copies: a matrix whose address escapes cannot stay in registers.
#[lanewise]
pub(crate) fn apart<R: Float, X>(work: impl FnOnce() -> X) -> X {
    let mut result = None;
    R::outlined(|| result = Some(work()));
    let Some(result) = result else { unreachable!("it has run") };
    result
}

/// Runs a long routine [`apart`] unless its dimension is a constant. A call is nothing beside its loops.
#[lanewise]
pub(crate) fn apart_unless_fixed<R: Float, N: Dim, X>(_: N, work: impl FnOnce() -> X) -> X {
    if const { N::FIXED.is_some() } { work() } else { apart::<R, X>(work) }
}

/// Whether a dimension is short enough for a matrix to stay in registers.
pub(crate) const fn is_tiny<N: Dim>() -> bool {
    matches!(N::FIXED, Some(..=6))
}

/// For each index in `outputs`, folds `terms` into a sum that comes from `start` and goes to `finish`.
///
/// Several sums run side by side, to hide the latency of each and to share loads. Every sum takes its terms in the
/// same order however they are grouped. `N` is the dimension that `outputs` lies in.
#[lanewise]
pub(crate) fn sums<N: Dim, S: ?Sized, T: Ring>(
    _: N,
    state: &mut S,
    outputs: Range<usize>,
    terms: impl Iterator<Item = usize> + Clone,
    start: impl Fn(&S, usize) -> T,
    add_term: impl Fn(&S, usize, usize, T) -> T,
    finish: impl Fn(&mut S, usize, T),
) {
    let mut first = outputs.start;
    macro_rules! blocks {
        ($($sum:ident $ahead:literal),*) => {
            let [$(mut $sum),*] = [$(start(state, first + $ahead)),*];
            for term in terms.clone() {
                $($sum = add_term(state, first + $ahead, term, $sum);)*
            }
            $(finish(state, first + $ahead, $sum);)*
            first += [$($ahead),*].len();
        };
    }
    if const { !is_tiny::<N>() } {
        while first + 4 <= outputs.end {
            blocks!(a 0, b 1, c 2, d 3);
        }
    }
    while first < outputs.end {
        blocks!(a 0);
    }
}
