//! MatrixSolve by a team of threads.

use crate::cuda::*;

static TEMPLATE: Template = Template { name: "solve", sources: &[TEAMS, ELIMINATION, include_str!("kernel.cu")] };

cooperative!(KERNEL: takes, |job| system(job, &TEMPLATE, job.nest.first_dims(), &[]));

fn takes(nest: &LoopNest<'_>) -> bool {
    let [n, columns] = nest.first_dims();
    LastTraced([8, 6, 6, 4]).is_past(nest, [n, n, held(columns)], |[n, _, k]| n * (n + k)) && !yields(nest, BLOCKED)
}
