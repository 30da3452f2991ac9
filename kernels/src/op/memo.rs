//! Remembers what a shape class needs, so that a warm call traces nothing.

use crate::error::Result;
use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

pub(crate) struct Memo<V> {
    entries: RwLock<BTreeMap<Vec<u64>, V>>,
    /// A program may meet new shapes for ever. Forgetting one costs a trace, but no compilation.
    most: usize,
}

impl<V: Clone> Memo<V> {
    pub const fn new(most: usize) -> Self {
        Self { entries: RwLock::new(BTreeMap::new()), most }
    }

    pub fn get(&self, key: &[u64]) -> Option<V> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    pub fn insert(&self, key: &[u64], value: V) {
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= self.most {
            entries.clear();
        }
        entries.insert(key.to_vec(), value);
    }

    pub fn get_or_make(&self, key: &[u64], make: impl FnOnce() -> Result<V>) -> Result<V> {
        self.get(key).map_or_else(|| make().inspect(|value| self.insert(key, value.clone())), Ok)
    }
}
