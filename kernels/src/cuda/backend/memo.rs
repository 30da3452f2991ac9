//! Remembers what a shape class needs, so that a warm call builds no source.

use crate::error::Result;
use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

/// A program may meet new shapes for ever. Forgetting one costs a trace, but no compilation.
const MOST_ENTRIES: usize = 4096;

pub(super) struct Memo<V>(RwLock<BTreeMap<Vec<u64>, V>>);

impl<V: Clone> Memo<V> {
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    pub fn get(&self, key: &[u64]) -> Option<V> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    pub fn insert(&self, key: &[u64], value: V) {
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= MOST_ENTRIES {
            entries.clear();
        }
        entries.insert(key.to_vec(), value);
    }

    pub fn get_or_make(&self, key: &[u64], make: impl FnOnce() -> Result<V>) -> Result<V> {
        self.get(key).map_or_else(|| make().inspect(|value| self.insert(key, value.clone())), Ok)
    }
}
