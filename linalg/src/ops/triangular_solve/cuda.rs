//! Substitution by a team of threads.

use crate::cuda::*;

static TEMPLATE: Template = Template { name: "triangular", sources: &[TEAMS, ELIMINATION, include_str!("kernel.cu")] };

cooperative!(KERNEL: takes, run);

fn takes(nest: &LoopNest<'_>) -> bool {
    let [n, columns] = nest.first_dims();
    LastTraced([8, 8, 8, 5]).is_past(nest, [n, n, held(columns)], |[n, _, k]| n * (n + 1) / 2 + n * k)
}

fn run(job: Job<'_>) -> Result<()> {
    let flag = |name| job.nest.flag(name);
    let switches = [flag("lower") == flag("adjoint"), flag("unit_diagonal"), flag("check_finite")];
    system(job, &TEMPLATE, job.nest.first_dims(), &switches)
}
