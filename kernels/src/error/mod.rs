//! Why a call failed.

pub(crate) mod abandon;
mod status;

pub use status::{Failure, Status};

use std::borrow::Cow;
use std::fmt;

/// The result of anything that opsmith can refuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`], named as in TensorFlow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A dtype, shape, attribute or value is not one that the op takes.
    InvalidArgument,
    /// An output or scratch space does not fit in memory.
    ResourceExhausted,
    /// The registry has no such op or kernel.
    NotFound,
    /// The context's flag was raised.
    Cancelled,
    /// A GPU, its driver or its compiler is missing. The message says what to install.
    Unavailable,
    /// The device has no kernel for the call, and a strict context refuses to go through the host.
    Unimplemented,
    /// The GPU's driver or compiler failed. A fault on the device is reported by the next call that waits for it.
    Internal,
}

/// An error that names the op, the argument and the value.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    op: Option<&'static str>,
    /// For a failed item, what failed: borrowed, so that a real-time caller's failure does not allocate.
    text: Cow<'static, str>,
    item: Option<(usize, Failure)>,
}

impl Error {
    /// An [`InvalidArgument`](ErrorKind::InvalidArgument), for a spec's own checks. The op's name is added later.
    #[cold]
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    /// A [`ResourceExhausted`](ErrorKind::ResourceExhausted), for a spec's own checks.
    #[cold]
    pub fn exhausted(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::ResourceExhausted, message)
    }

    #[doc(hidden)]
    #[cold]
    pub fn unimplemented(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unimplemented, message)
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, op: None, text: message.to_string().into(), item: None }
    }

    #[cold]
    pub(crate) fn not_built(kind: &str) -> Self {
        Self::new(ErrorKind::Unavailable, format_args!("opsmith was built without its feature `{kind}`"))
    }

    #[cold]
    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the call was cancelled")
    }

    #[cold]
    pub(crate) fn failed(subject: Cow<'static, str>, index: usize, failure: Failure) -> Self {
        Self { kind: ErrorKind::InvalidArgument, op: None, text: subject, item: Some((index, failure)) }
    }

    #[cold]
    pub(crate) fn in_op(mut self, op: &'static str) -> Self {
        self.op.get_or_insert(op);
        self
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The name of the op that was called, if any.
    pub fn op(&self) -> Option<&'static str> {
        self.op
    }

    /// Why an item of the batch failed, if that is the error.
    pub fn failure(&self) -> Option<Failure> {
        self.item.map(|(_, failure)| failure)
    }

    /// The lowest failing item, counted through the broadcast batch in row-major order.
    pub fn batch_index(&self) -> Option<usize> {
        self.item.map(|(index, _)| index)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(op) = self.op {
            write!(f, "{op}: ")?;
        }
        match self.item {
            Some((index, failure)) => write!(f, "{} at batch index {index} {failure}", self.text),
            None => f.write_str(&self.text),
        }
    }
}

/// Reads as the message does, since `unwrap` and `main` print errors this way.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Error {}

/// Returns an `InvalidArgument` with a formatted message unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        match $condition {
            true => {}
            false => return Err($crate::error::Error::invalid(format_args!($($message)*))),
        }
    };
}
pub(crate) use ensure;

/// Lists things in a message.
pub(crate) fn listed(items: impl IntoIterator<Item: ToString>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
