//! The inverse by a team of threads.

use crate::cuda::*;

static TEMPLATE: Template =
    Template { name: "inverse", sources: &[TEAMS, ELIMINATION, include_str!("../solve/kernel.cu")] };

cooperative!(KERNEL: |nest| LastTraced([8, 7, 7, 5]).is_past_order(nest) && !yields(nest, BLOCKED), run);

fn run(job: Job<'_>) -> Result<()> {
    system(job, &TEMPLATE, [job.nest.dims[0]; 2], &[])
}
