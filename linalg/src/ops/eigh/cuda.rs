//! The Hermitian eigenproblem by a team of threads.

use crate::cuda::*;

static TEMPLATE: Template = Template { name: "eigh", sources: &[TEAMS, SPECTRUM, include_str!("kernel.cu")] };

cooperative!(KERNEL: takes, run);

fn takes(nest: &LoopNest<'_>) -> bool {
    LastTraced([8, 7, 6, 5]).is_past_order(nest) && (nest.flag("compute_v") || !yields(nest, SPECTRAL))
}

fn run(job: Job<'_>) -> Result<()> {
    let ([n], with_vectors) = (job.nest.first_dims(), job.nest.flag("compute_v"));
    let arrays = &[padded(n + 1, n), if with_vectors { padded(n, n) } else { 0 }, n, n, n, 2 * n];
    Task::square(n, arrays).run(job, &TEMPLATE, &[("WITH_VECTORS", with_vectors.into())], &[])
}
