//! BatchMatMulV2.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use super::prelude::*;

const THRESHOLD: Threshold = Threshold([32, 24, 32, 16]);

/// The matrix product `x * y`, with `xᴴ` for `x` if `adj_x`, and `yᴴ` for `y` if `adj_y`.
///
/// Integers wrap around. Sums of `f16` and `bf16` are kept in `f32`.
///
/// ```
/// assert_eq!(opsmith::linalg::matmul(&[[1, 2], [3, 4]], &[[1], [10]])?.as_slice(), [21, 43]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "BatchMatMulV2",
    cost = M * K * N / 2,
    independent = N,
    large(when = THRESHOLD.is_past_product::<T>([M, K, N]), run = one_at_a_time),
    __native = native!(cpu::KERNEL, cuda::KERNEL),
    __formula = formula!(|it, [x, y]| [x.adjoint_if(it.named("adj_x")) * y.adjoint_if(it.named("adj_y"))]),
    law = is_the_plain_product
)]
pub fn matmul<T: Ring>(
    #[adjoint_if(adj_x)] x: Mat<T, M, K>,
    #[adjoint_if(adj_y)] y: Mat<T, K, N>,
    #[attr(default = false)] adj_x: bool,
    #[attr(default = false)] adj_y: bool,
) -> Mat<T, M, N> {
    #[once]
    let left = x;
    &left * y
}

fn one_at_a_time<T: Faer<Entry: Product>>(
    large: &mut Worker<'_>,
    x: In<'_, T>,
    y: In<'_, T>,
    adj_x: bool,
    adj_y: bool,
    output: Out<'_, T>,
) -> Result<Status> {
    run(large, |scratch, par| Product::matmul(scratch, par, read(x), adj_x, read(y), adj_y, write(output)))
}

fn is_the_plain_product(trial: &Trial) -> bool {
    let (x, y) = (trial["x"].adjoint_if(trial.flag("adj_x")), trial["y"].adjoint_if(trial.flag("adj_y")));
    multiply_to(trial, &x, &y, &trial["output"])
}
