//! What the back ends that compile source at run time share: the printer of graphs, and the plans of their launches.
//!
//! The files in `source` are written in what C and C++ have in common, with the macros of each back end's headers.

pub(crate) mod axis;
pub(crate) mod copy;
pub(crate) mod launcher;
pub(crate) mod print;
pub(crate) mod stages;
pub(crate) mod traced;

pub use launcher::{Constants, Template};

use crate::error::{Error, ErrorKind};

#[doc(hidden)]
impl From<opsmith_gpu::Error> for Error {
    #[cold]
    fn from(error: opsmith_gpu::Error) -> Self {
        use opsmith_gpu::Error::*;
        match error {
            Unavailable(message) => Self::new(ErrorKind::Unavailable, message),
            OutOfMemory(message) => Self::new(ErrorKind::ResourceExhausted, message),
            WrongImage(message) | Failed(message) => Self::new(ErrorKind::Internal, message),
            Pending => Self::new(ErrorKind::Internal, "the device is not ready"),
        }
    }
}
