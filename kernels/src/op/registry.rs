//! Finds ops by name.

use super::Op;
use crate::error::{Error, ErrorKind, Result, ensure, listed};
use std::collections::BTreeMap;

/// Exports each op's struct and function from its module, and lists them all in `TABLES`, so none is left unregistered.
#[doc(hidden)]
#[macro_export]
macro_rules! __export_ops {
    ($($(#[$condition:meta])? $module:ident: $($options:ident $function:ident),+;)*) => {
        $($(#[$condition])? pub use $module::{$($options, $function),+};)*

        pub(crate) const TABLES: &[&[&$crate::Op]] = &[$($(#[$condition])? &[$($options::op()),+]),*];
    };
}

/// A set of ops with distinct names. Nothing registers itself: callers compose tables.
#[derive(Clone, Debug, Default)]
pub struct Registry {
    ops: BTreeMap<&'static str, &'static Op>,
}

impl Registry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a table of ops.
    ///
    /// # Errors
    /// If a name is taken.
    pub fn with(mut self, ops: &[&'static Op]) -> Result<Self> {
        for op in ops {
            ensure!(self.ops.insert(op.name(), op).is_none(), "two ops are named `{}`", op.name());
        }
        Ok(self)
    }

    /// The op with this name.
    ///
    /// # Errors
    /// [`NotFound`](ErrorKind::NotFound), with the names that exist.
    pub fn find(&self, name: &str) -> Result<&'static Op> {
        self.ops.get(name).copied().ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format_args!("there is no op `{name}`; there are: {}", listed(self.ops.keys())),
            )
        })
    }

    /// Every op, by name.
    pub fn ops(&self) -> impl ExactSizeIterator<Item = &'static Op> + '_ {
        self.ops.values().copied()
    }
}
