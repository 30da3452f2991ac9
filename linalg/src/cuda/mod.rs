//! What the ops' cooperative CUDA kernels share. Those are for matrices that are too large for a thread each.

mod footprint;
mod host;
mod team;

pub(crate) use footprint::{LAST_ORDER, LastTraced, held};
pub(crate) use host::{BLOCKED, SPECTRAL, yields};
pub(crate) use opsmith_kernels::__private::{Job, LoopNest, Template};
pub(crate) use opsmith_kernels::Result;
pub(crate) use team::{Task, padded, scalar_bytes, system};

pub(crate) const SCALAR: &str = include_str!("scalar.cuh");
/// The start of a kernel whose last source defines `run_task`.
pub(crate) const TEAMS: &str = concat!(
    include_str!("scalar.cuh"),
    include_str!("field.cuh"),
    include_str!("team.cuh"),
    include_str!("matrix.cuh")
);
pub(crate) const UPDATE: &str = include_str!("update.cuh");
pub(crate) const ELIMINATION: &str = concat!(include_str!("update.cuh"), include_str!("elimination.cuh"));
pub(crate) const REFLECTOR: &str = include_str!("reflector.cuh");
pub(crate) const SPECTRUM: &str =
    concat!(include_str!("reflector.cuh"), include_str!("sweeps.cuh"), include_str!("jacobi.cuh"));

/// Declares a kernel, from a test of whether it takes a call and a function that launches it.
macro_rules! cooperative {
    ($name:ident: $takes:expr, $run:expr) => {
        #[expect(unsafe_code)]
        pub(super) static $name: opsmith_kernels::__private::Cooperative =
            // SAFETY: each template takes the arrays that its task lists, and stores every output.
            unsafe { opsmith_kernels::__private::Cooperative::new($takes, $run) };
    };
}
pub(crate) use cooperative;
