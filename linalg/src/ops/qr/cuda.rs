//! QR by a team of threads.

use crate::cuda::*;

static TEMPLATE: Template = Template { name: "qr", sources: &[TEAMS, REFLECTOR, include_str!("kernel.cu")] };

cooperative!(KERNEL: |nest| LastTraced([8, 8, 8, 5]).is_past(nest, nest.first_dims(), |[m, n, p]| m * (n + p)), run);

fn run(job: Job<'_>) -> Result<()> {
    let [m, n, p] = job.nest.first_dims();
    let task = Task { sides: [m, n.max(p)], arrays: &[padded(n.max(p), m), m.min(n), m.min(n)], parts: 1 };
    task.run(job, &TEMPLATE, &[], &[])
}
