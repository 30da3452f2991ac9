//! A call on a device: the start of its kernels' source, their argument, and their launch.
#![expect(unsafe_code)]

use super::queue::stream_of;
use crate::dtype::DType;
use crate::error::Failure;
use crate::error::{Error, Result};
use crate::op::{LoopNest, Memo, Target};
use opsmith_gpu::{Geometry, Gpu, Kernel, Memory, Stream};
use std::fmt::Write;

pub(super) const ELEMENTS: &str = include_str!("source/elements.cuh");
/// The size of a block where nothing calls for another.
pub(super) const THREADS: usize = 256;
/// Those of each kind that are remembered.
pub(super) const MOST_KERNELS: usize = 4096;

/// A kernel written by hand. Its sources follow `elements.cuh`, `call.cuh` and its constants, and define
/// `KERNEL(threads) { .. }`, in which `call` is the call. It must stay within the call's items and its own scratch.
pub struct Template {
    pub name: &'static str,
    pub sources: &'static [&'static str],
}

/// Each becomes a `constexpr i64`, and each value a kernel of its own.
pub type Constants<'a> = &'a [(&'static str, i64)];

/// A loop nest whose operands are on a device, and ordered for use on a stream.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub nest: &'a LoopNest<'a>,
    pub(super) stream: &'a Stream,
    first_failure: usize,
}

impl LoopNest<'_> {
    /// How many batch axes a kernel is compiled for. Rare counts share one kernel.
    fn axes_compiled(&self) -> usize {
        if self.axes <= 2 { self.axes } else { self.lengths.len() }
    }
}

impl<'a> Job<'a> {
    /// `None` if the call is only surveyed.
    pub(super) fn of(nest: &'a LoopNest<'a>) -> Option<Self> {
        let Target::Device { queue, first_failure, .. } = nest.launch.target else { return None };
        Some(Self { nest, stream: stream_of(queue), first_failure })
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.stream.gpu()
    }

    /// Uninitialised memory of as many bytes as the product of `factors`. It may be dropped after the last launch.
    pub fn scratch(&self, factors: &[usize]) -> Result<Memory> {
        let bytes = factors.iter().try_fold(1, |bytes: usize, &factor| bytes.checked_mul(factor));
        let bytes =
            bytes.ok_or_else(|| Error::exhausted(format_args!("cannot allocate scratch of {factors:?} bytes")))?;
        Ok(Memory::new(self.stream, bytes)?)
    }

    pub(super) fn upload(&self, words: &[u64]) -> Result<Memory> {
        let memory = self.scratch(&[size_of_val(words)])?;
        // SAFETY: the memory is new, and that long.
        unsafe { self.stream.upload(bytemuck::cast_slice(words), memory.address()) }?;
        Ok(memory)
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
        let mut key = self.key(std::ptr::from_ref(template).addr());
        key.extend(constants.iter().map(|&(_, value)| value as u64).chain([words.len() as u64]));
        let kernel = KERNELS.get_or_make(&key, || {
            let name = constants.iter().fold(template.name.to_owned(), |name, (_, value)| format!("{name}_{value}"));
            self.compile(&name, constants, words.len(), &template.sources.concat())
        })?;
        self.launch(kernel, geometry, words)
    }

    /// Identifies all that `compile` adds to the source of `owner`.
    pub(super) fn key(&self, owner: usize) -> Vec<u64> {
        let (nest, mut key) = (self.nest, Vec::with_capacity(64));
        key.extend(
            [owner, self.gpu().ordinal as usize, nest.axes_compiled(), nest.operands.len()].map(|word| word as u64),
        );
        key.extend(nest.operands.iter().map(|operand| operand.dtype as u64));
        key
    }

    pub(super) fn compile(&self, name: &str, constants: Constants<'_>, words: usize, code: &str) -> Result<Kernel> {
        let nest = self.nest;
        // An op's name is any text.
        let name = format!("opsmith_{name}_{}", nest.launch.shapes.types[0])
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut source = format!("{ELEMENTS}\ntemplate <int SLOT> struct Slot;\n");
        for (slot, operand) in nest.operands.iter().enumerate() {
            let _ =
                writeln!(source, "template <> struct Slot<{slot}> {{ using Type = {}; }};", cpp_type(operand.dtype));
        }
        let sizes = [
            ("OPERANDS", nest.operands.len()),
            ("AXES", nest.axes_compiled()),
            ("DIMS", nest.dims.len()),
            ("WORDS", words.max(1)),
        ];
        for (name, value) in sizes.map(|(name, size)| (name, size as i64)).iter().chain(constants) {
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
        unsafe { kernel.launch(self.stream, geometry, &self.argument(words)) }?;
        self.nest.launch.note_written();
        Ok(())
    }

    /// The `Call` of `call.cuh`.
    fn argument(&self, words: &[u64]) -> Vec<u64> {
        let (nest, mut call) = (self.nest, Vec::with_capacity(128));
        let by_axis = |values: [isize; crate::tensor::MAX_RANK + 1], filler: isize| {
            (0..nest.axes_compiled()).map(move |axis| if axis < nest.axes { values[axis] } else { filler } as u64)
        };
        call.push(nest.count as u64);
        call.extend(by_axis(nest.lengths.map(|length| length as isize), 1).chain(by_axis(nest.order, 0)));
        call.extend([
            nest.launch.statuses.map_or(0, |statuses| statuses.start.addr()) as u64,
            self.first_failure as u64,
        ]);
        call.extend(nest.dims.map(|length| length as u64));
        for operand in &*nest.operands {
            call.extend([operand.start.addr(), operand.rows, operand.cols].map(|word| word as u64));
            call.extend([operand.row_stride as u64, operand.col_stride as u64, operand.conjugated.into()]);
            call.extend(by_axis(operand.strides, 0));
        }
        call.extend(if words.is_empty() { &[0] } else { words });
        call
    }
}

pub(super) fn cpp_type(dtype: DType) -> &'static str {
    if dtype == DType::Bool { "Flag" } else { dtype.name() }
}

/// Blocks of the usual size, for at least this many threads.
pub(super) fn covering(threads: usize) -> Geometry {
    Geometry { blocks: threads.div_ceil(THREADS), threads: THREADS, shared_bytes: 0 }
}
