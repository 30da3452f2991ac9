//! Real products whose rows fill a register, which need no transposing into lanes.

use super::super::prelude::*;
use opsmith_dense::{Stacked, THIN};
use opsmith_kernels::__private::{LoopNest, SHORT_SUM, Shortcut, run_large, run_packed};
use opsmith_kernels::dtype::{DType, Element};

pub(super) static KERNEL: Shortcut = Shortcut(|nest| match nest.dtype(0) {
    DType::F32 => run::<f32>(nest),
    DType::F64 => run::<f64>(nest),
    _ => None,
});

fn run<T: Element + Faer<Entry = T> + Product + Stacked>(nest: &LoopNest<'_>) -> Option<Result<()>> {
    let dims @ [rows, depth, cols] = nest.first_dims();
    if rows.max(depth) <= THIN.short && cols > THIN.long && depth > 0 {
        let (adj_x, adj_y) = (nest.flag("adj_x"), nest.flag("adj_y"));
        return Some(run_large(nest, |large, item| {
            let output = item.output(2).expect("it is always wanted");
            super::one_at_a_time::<T>(large, item.input(0), item.input(1), adj_x, adj_y, output)
        }));
    }
    // Lanes would split a longer sum. Up to the last fixed order they are quicker, unless a row fills a register.
    let beats_lanes = rows.max(depth).max(cols) > 4 || cols * size_of::<T>() >= 32;
    let pays = depth <= SHORT_SUM && beats_lanes && T::can_stack(dims);
    pays.then(|| run_packed(nest, |[x, y], output| T::multiply_stacks(dims, x, y, output)))?
}
