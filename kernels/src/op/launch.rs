//! A checked call whose outputs exist, as a kernel sees it.
#![expect(unsafe_code)]

use super::{Arguments, Backend, Context, Shapes};
use crate::error::{Error, ErrorKind, Result, Status, listed};
use crate::graph::Refusal;
use crate::tensor::raw::Raw;
use crate::tensor::{AnyViewMut, Queue};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};

/// The outputs may be uninitialised, and one may be the very memory of an input of the same shape. They count as
/// written only once a back end says so, whatever the op's own code returns.
pub struct Launch<'a> {
    pub arguments: Arguments<'a>,
    pub shapes: &'a Shapes,
    pub(crate) context: &'a Context,
    pub(crate) target: Target<'a>,
    pub(crate) outputs: &'a [AnyViewMut<'a>],
    pub(crate) statuses: Option<&'a Raw>,
    pub(crate) report: Report,
}

#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    /// The kernels that were compiled for the CPU.
    Cpu,
    /// Another way to run on host memory.
    Host(&'a dyn Backend),
    /// `first_failure` is the address of that word on the device, if it is wanted.
    Device { backend: &'a dyn Backend, queue: &'a dyn Queue, first_failure: usize },
    /// Nothing runs, and no tensor exists: the question is only what the back end would do.
    Survey(&'a dyn Backend),
}

/// What a back end has said of a launch.
pub(crate) struct Report {
    /// The lowest failing item's index, above a byte for its cause.
    pub first_failure: AtomicU64,
    pub declined: AtomicBool,
    /// Whether a kernel that was written for the device took the place of the body.
    pub native: AtomicBool,
    pub written: AtomicBool,
}

impl Default for Report {
    #[inline]
    fn default() -> Self {
        Self { first_failure: u64::MAX.into(), declined: false.into(), native: false.into(), written: false.into() }
    }
}

impl Launch<'_> {
    pub(crate) fn backend(&self) -> &dyn Backend {
        match self.target {
            Target::Host(backend) | Target::Device { backend, .. } | Target::Survey(backend) => backend,
            Target::Cpu => unreachable!("the call is on the CPU"),
        }
    }

    /// For a back end that has written, or queued the writing of, every element of every item that did not fail.
    #[inline]
    pub(crate) fn note_written(&self) {
        self.report.written.store(true, Ordering::Relaxed);
    }

    /// For a back end that has no kernel for the call, which then goes through the host.
    pub(crate) fn decline(&self) -> Result<()> {
        self.report.declined.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// The error for a call that needs a graph, and has none.
    #[cold]
    pub(crate) fn refused(&self, refusal: Refusal) -> Error {
        let dims =
            self.arguments.spec.dims.iter().zip(self.shapes.dims).map(|(name, length)| format!("{name} = {length}"));
        let why = match refusal {
            Refusal::TooLarge => format!("its graph would be too large, with the dimensions {}", listed(dims)),
            Refusal::NotDifferentiable(what) => format!("{what} has no derivative"),
        };
        Error::new(ErrorKind::Unimplemented, why)
    }

    pub(crate) fn is_declined(&self) -> bool {
        self.report.declined.load(Ordering::Relaxed)
    }

    /// Records the failure of the item that comes `index`th in the batch.
    #[cold]
    pub(crate) fn fail(&self, index: usize, status: Status) {
        self.report.first_failure.fetch_min((index as u64) << 8 | u64::from(status.0), Ordering::Relaxed);
        if let Some(statuses) = self.statuses {
            assert!(index < statuses.layout.count());
            // SAFETY: the statuses are the launch's own bytes. Threads that split one item's columns may both write.
            unsafe { AtomicU8::from_ptr(statuses.at(statuses.layout.nth_offset(index))) }
                .store(status.0, Ordering::Relaxed);
        }
    }
}
