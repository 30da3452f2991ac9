//! Remembers the kernels that were made of graphs, so that a warm call traces nothing.

use super::axis::Sharing;
use super::launcher::{Launcher, MOST_KERNELS};
use crate::error::Result;
use crate::graph::{Graph, Length, Tracing};
use crate::op::{LoopNest, Memo, TracedBody};
use crate::tensor::DeviceMemory;
use std::sync::Arc;

/// What the printer's statements call, in any dialect. It follows the back end's types of lanes.
pub(crate) const WRAPPING: &str = include_str!("source/wrapping.h");

/// A back end's kernel for a graph.
pub(crate) struct Traced<K> {
    pub kernel: K,
    scratch: Vec<(Length, usize)>,
}

impl<K> Traced<K> {
    /// Room for the scratch arrays of all the items, if there are any.
    pub fn scratch(&self, job: &impl Launcher, width: usize) -> Result<Option<DeviceMemory>> {
        let nest = job.nest();
        let lanes = self.scratch.iter().map(|&(rows, width)| rows.among(&nest.dims).saturating_mul(width));
        let lanes = lanes.fold(0, usize::saturating_add);
        (lanes > 0).then(|| job.allocate(&[nest.count, lanes, width])).transpose()
    }
}

enum Known<K> {
    Traced(Arc<Traced<K>>),
    TooLarge,
    /// The body looks at a long dimension, so the key needs that too.
    ByLength,
}

impl<K> Clone for Known<K> {
    fn clone(&self) -> Self {
        match self {
            Self::Traced(traced) => Self::Traced(traced.clone()),
            Self::TooLarge => Self::TooLarge,
            Self::ByLength => Self::ByLength,
        }
    }
}

pub(crate) struct Traces<K> {
    known: Memo<Known<K>>,
    /// Whether the back end takes a graph whose lanes have so many bytes.
    takes: fn(&mut Graph, usize) -> bool,
}

impl<K> Traces<K> {
    pub const fn new(takes: fn(&mut Graph, usize) -> bool) -> Self {
        Self { known: Memo::new(MOST_KERNELS), takes }
    }

    fn graph(&self, nest: &LoopNest<'_>, body: &TracedBody<'_>) -> Option<Graph> {
        let mut graph = body.graph(nest, Tracing::FOR_COMPILER).ok()?;
        (self.takes)(&mut graph, body.width).then_some(graph)
    }

    /// Declines a call that is only surveyed, if it would have no kernel.
    pub fn survey(&self, nest: &LoopNest<'_>, body: &TracedBody<'_>) -> Result<()> {
        self.graph(nest, body).map_or_else(|| nest.launch.decline(), |_| Ok(()))
    }

    /// `None` if the graph is too large. `variant` is whatever else `compile` depends on.
    pub fn find(
        &self,
        job: &impl Launcher,
        body: &TracedBody<'_>,
        variant: impl Iterator<Item = u64> + Clone,
        compile: impl FnOnce(&Graph) -> Result<K>,
    ) -> Result<Option<Arc<Traced<K>>>> {
        let (nest, long_dims) = (job.nest(), job.nest().launch.arguments.spec.long_dims);
        let key = |unknown_dims: u32| {
            let mut key = job.key(0);
            key.extend(body.key(nest, unknown_dims));
            key.extend(variant.clone().chain([unknown_dims.into()]));
            key
        };
        let traced = |known| if let Known::Traced(traced) = known { Some(traced) } else { None };
        let known = match self.known.get(&key(long_dims)) {
            Some(Known::ByLength) => self.known.get(&key(0)),
            known => known,
        };
        if let Some(known) = known {
            return Ok(traced(known));
        }
        let graph = self.graph(nest, body);
        // One that was given up may have been too large only at this length.
        let unknown_dims = if graph.as_ref().is_none_or(|graph| graph.depends_on_lengths) { 0 } else { long_dims };
        let known = match graph {
            Some(graph) => Known::Traced(Arc::new(Traced { kernel: compile(&graph)?, scratch: graph.scratch })),
            None => Known::TooLarge,
        };
        if unknown_dims != long_dims {
            self.known.insert(&key(long_dims), Known::ByLength);
        }
        self.known.insert(&key(unknown_dims), known.clone());
        Ok(traced(known))
    }
}

/// The name of a body's kernel: the op's, and its short dimensions.
pub(crate) fn body_name(nest: &LoopNest<'_>) -> String {
    let spec = nest.launch.arguments.spec;
    let dims = (0..spec.dims.len()).filter(|&dim| !spec.is_long(dim));
    dims.fold(spec.name.to_owned(), |name, dim| format!("{name}_{}", nest.dims[dim]))
}

/// Identifies the kernel of a reduction.
pub(crate) fn reduction_key(job: &impl Launcher, sharing: Sharing, state_bytes: usize) -> Vec<u64> {
    let mut key = job.key(0);
    key.extend(job.nest().trace_key(0));
    key.extend(sharing.constants(job, state_bytes).map(|(_, value)| value as u64));
    key
}
