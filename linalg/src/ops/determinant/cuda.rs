//! Determinants by a team of threads.

use crate::cuda::*;

static TEMPLATE: Template = Template { name: "determinant", sources: &[TEAMS, ELIMINATION, include_str!("kernel.cu")] };

const LAST: LastTraced = LastTraced([8, 8, 8, 6]);

cooperative!(KERNEL: takes, |job| run(job, false));
cooperative!(LOGARITHM: takes, |job| run(job, true));

fn takes(nest: &LoopNest<'_>) -> bool {
    LAST.is_past_order(nest) && !yields(nest, BLOCKED)
}

fn run(job: Job<'_>, as_logarithm: bool) -> Result<()> {
    let [n] = job.nest.first_dims();
    Task::square(n, &[padded(n, n)]).run(job, &TEMPLATE, &[("AS_LOGARITHM", as_logarithm.into())], &[])
}
