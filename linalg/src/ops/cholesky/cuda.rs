//! Cholesky by a team of threads.

use crate::cuda::*;

static TEMPLATE: Template = Template { name: "cholesky", sources: &[TEAMS, UPDATE, include_str!("kernel.cu")] };

cooperative!(KERNEL: |nest| LastTraced([8, 8, 8, 8]).is_past_order(nest) && !yields(nest, BLOCKED), run);

fn run(job: Job<'_>) -> Result<()> {
    let [n] = job.nest.first_dims();
    Task::square(n, &[padded(n, n)]).run(job, &TEMPLATE, &[], &[])
}
