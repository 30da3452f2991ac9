//! The kernels that carry out the plans of axis ops.

use super::job::Job;
use super::traced;
use crate::codegen::Template;
use crate::codegen::axis::{self, ORDER};
use crate::error::Result;
use crate::op::RowPlan;
use opsmith_gpu::cuda::WARP;

pub(super) const ROWS: &str = include_str!("source/rows.cuh");
/// The most entries of a top-k that each thread of a warp keeps.
const DEEPEST: usize = 8;

static FIRST: Template = Template { name: "first", sources: &[ROWS, ORDER, include_str!("source/first.cu")] };
static COUNT: Template = Template { name: "count", sources: &[ROWS, ORDER, include_str!("source/count.cu")] };
static TOP: Template = Template { name: "top", sources: &[ROWS, ORDER, include_str!("source/top.cu")] };

pub(super) fn run(job: Job<'_>, plan: RowPlan<'_>) -> Result<()> {
    match plan {
        RowPlan::First(keys) => axis::first(&job, &FIRST, keys),
        RowPlan::Top(keys, count) if count > DEEPEST * WARP => axis::top_by_sorting(&job, keys),
        RowPlan::Top(keys, count) => {
            axis::top_by_lists(&job, &TOP, keys, count, [WARP, count.div_ceil(WARP).next_power_of_two()])
        }
        RowPlan::Count { keys, targets, limit, ties } => axis::count(&job, &COUNT, keys, targets, limit, ties),
        RowPlan::Gather(sources) => axis::gather(&job, sources),
        RowPlan::Reduce { fields, width, trace } => traced::reduce(job, fields, width, trace),
    }
}
