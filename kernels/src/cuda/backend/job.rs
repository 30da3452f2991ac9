//! A call on a device: the start of its kernels' source, their argument, and their launch.
#![expect(unsafe_code)]

use super::queue::stream_of;
use crate::codegen::launcher::{self, Launcher, MOST_KERNELS, type_name};
use crate::codegen::{Constants, Template};
use crate::error::{Failure, Result};
use crate::op::{LoopNest, Memo, Target};
use crate::tensor::Queue;
use opsmith_gpu::cuda::{Geometry, Gpu, Kernel, Memory, Stream};
use std::fmt::Write;

pub(super) const ELEMENTS: &str = include_str!("source/elements.cuh");
/// The size of a block where nothing calls for another.
pub(super) const THREADS: usize = 256;

/// A loop nest whose operands are on a device, and ordered for use on a stream.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub nest: &'a LoopNest<'a>,
    pub(super) stream: &'a Stream,
}

impl<'a> Job<'a> {
    /// `None` if the call is only surveyed.
    pub(super) fn of(nest: &'a LoopNest<'a>) -> Option<Self> {
        let Target::Device { queue, .. } = nest.launch.target else { return None };
        Some(Self { nest, stream: stream_of(queue) })
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.stream.gpu()
    }

    pub(super) fn is_captured(&self) -> bool {
        self.stream.refuse_capture("go through the host").is_err()
    }

    /// Uninitialised memory of as many bytes as the product of `factors`. It may be dropped after the last launch.
    pub fn scratch(&self, factors: &[usize]) -> Result<Memory> {
        Ok(Memory::new(self.stream, launcher::bytes(factors)?)?)
    }

    /// Queues a launch of a template. `words` become `call.words`.
    pub fn run(
        &self,
        template: &'static Template,
        constants: Constants<'_>,
        geometry: Geometry,
        words: &[u64],
    ) -> Result<()> {
        static KERNELS: Memo<Kernel> = Memo::new(MOST_KERNELS);
        let kernel = KERNELS.get_or_make(&self.template_key(template, constants, words), || {
            self.compile(&template.name_with(constants), constants, words.len(), &template.sources.concat())
        })?;
        self.launch(kernel, geometry, words)
    }

    pub(super) fn compile(&self, name: &str, constants: Constants<'_>, words: usize, code: &str) -> Result<Kernel> {
        let (nest, name) = (self.nest, self.kernel_name(name));
        let mut source = format!("{ELEMENTS}\ntemplate <int SLOT> struct Slot;\n");
        for (slot, operand) in nest.operands.iter().enumerate() {
            let _ =
                writeln!(source, "template <> struct Slot<{slot}> {{ using Type = {}; }};", type_name(operand.dtype));
        }
        for (name, value) in self.sizes(words).iter().chain(constants) {
            let _ = writeln!(source, "constexpr i64 {name} = i64({value:#x}ull);");
        }
        let causes = String::from_iter(Failure::ALL.iter().map(|&cause| format!("{cause:?} = {}, ", cause as u8)));
        let _ = write!(
            source,
            "enum Failure {{ {causes}}};\n{}\n#define KERNEL(threads) \
             extern \"C\" __global__ void __launch_bounds__(threads) {name}(const Call call)\n{code}",
            include_str!("source/call.cuh")
        );
        Ok(Kernel::new(self.gpu(), &name, &source)?)
    }

    pub(super) fn launch(&self, kernel: Kernel, geometry: Geometry, words: &[u64]) -> Result<()> {
        // SAFETY: `compile` declared this layout, and the call ordered its tensors on the stream. Kernels are ours.
        unsafe { kernel.launch(self.stream, geometry, &self.argument(words, |address| address as u64)) }?;
        self.nest.launch.note_written();
        Ok(())
    }
}

impl Launcher for Job<'_> {
    fn nest(&self) -> &LoopNest<'_> {
        self.nest
    }

    fn queue(&self) -> &dyn Queue {
        self.stream
    }

    fn threads(&self) -> usize {
        THREADS
    }

    fn processors(&self) -> usize {
        self.gpu().multiprocessors
    }

    fn cover(
        &self,
        template: &'static Template,
        constants: Constants<'_>,
        threads: usize,
        words: &[u64],
    ) -> Result<()> {
        self.run(template, constants, covering(threads), words)
    }
}

/// Blocks of the usual size, for at least this many threads.
pub(super) fn covering(threads: usize) -> Geometry {
    Geometry { blocks: threads.div_ceil(THREADS), threads: THREADS, shared_bytes: 0 }
}
