//! A call on a device, as the shared code sees it: how its kernels are told apart, and what they are given.

use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::op::{LoopNest, Target};
use crate::tensor::{DeviceMemory, MAX_RANK, Queue};

/// Those of each kind that are remembered.
pub(crate) const MOST_KERNELS: usize = 4096;
/// The first words of our own kernels hold the addresses of their scratch, or 0. They are `BUFFER(0)` and so on.
pub(crate) const BUFFERS: usize = 2;
/// The words that a traced kernel has before the call's numbers.
pub(crate) const OWN_WORDS: usize = BUFFERS + 2;

/// A kernel written by hand. Its sources follow the back end's headers and its constants, and define
/// `KERNEL(threads) { .. }`, in which `call` is the call. It must stay within the call's items and its own scratch.
pub struct Template {
    pub name: &'static str,
    pub sources: &'static [&'static str],
}

/// Each becomes a constant of the source, and each value a kernel of its own.
pub type Constants<'a> = &'a [(&'static str, i64)];

impl Template {
    pub(crate) fn name_with(&self, constants: Constants<'_>) -> String {
        constants.iter().fold(self.name.to_owned(), |name, (_, value)| format!("{name}_{value}"))
    }
}

/// A loop nest whose operands are on a device, and ordered for use on a queue.
pub(crate) trait Launcher {
    fn nest(&self) -> &LoopNest<'_>;
    fn queue(&self) -> &dyn Queue;
    /// The size of a block, a power of two.
    fn threads(&self) -> usize;
    /// How many blocks are on processors of their own.
    fn processors(&self) -> usize;
    /// Queues a launch of a template, in enough blocks for so many threads.
    fn cover(&self, template: &'static Template, constants: Constants<'_>, threads: usize, words: &[u64])
    -> Result<()>;

    /// Uninitialised memory of as many bytes as the product of `factors`. It may be dropped after the last launch.
    fn allocate(&self, factors: &[usize]) -> Result<DeviceMemory> {
        self.queue().allocate(bytes(factors)?)
    }

    /// Identifies all that a back end adds to the source of `owner`.
    fn key(&self, owner: usize) -> Vec<u64> {
        let (nest, mut key) = (self.nest(), Vec::with_capacity(64));
        let ordinal = self.queue().device().ordinal() as usize;
        key.extend([owner, ordinal, axes_compiled(nest), nest.operands.len()].map(|word| word as u64));
        key.extend(nest.operands.iter().map(|operand| operand.dtype as u64));
        key
    }

    fn template_key(&self, template: &'static Template, constants: Constants<'_>, words: &[u64]) -> Vec<u64> {
        let mut key = self.key(std::ptr::from_ref(template).addr());
        key.extend(constants.iter().map(|&(_, value)| value as u64).chain([words.len() as u64]));
        key
    }

    /// An op's name is any text.
    fn kernel_name(&self, name: &str) -> String {
        format!("opsmith_{name}_{}", self.nest().launch.shapes.types[0])
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    }

    /// The lengths of the arrays in the headers' `Call`.
    fn sizes(&self, words: usize) -> [(&'static str, i64); 4] {
        let nest = self.nest();
        [
            ("OPERANDS", nest.operands.len()),
            ("AXES", axes_compiled(nest)),
            ("DIMS", nest.dims.len()),
            ("WORDS", words.max(1)),
        ]
        .map(|(name, size)| (name, size as i64))
    }

    /// The headers' `Call`. `pointer` gives the word for each address but those among `words`: that of the statuses, that
    /// of the first failure, and then each operand's.
    fn argument(&self, words: &[u64], mut pointer: impl FnMut(usize) -> u64) -> Vec<u64> {
        let (nest, mut call) = (self.nest(), Vec::with_capacity(128));
        let by_axis = |values: [isize; MAX_RANK + 1], filler: isize| {
            (0..axes_compiled(nest)).map(move |axis| if axis < nest.axes { values[axis] } else { filler } as u64)
        };
        let first_failure =
            if let Target::Device { first_failure, .. } = nest.launch.target { first_failure } else { 0 };
        call.push(nest.count as u64);
        call.extend(by_axis(nest.lengths.map(|length| length as isize), 1).chain(by_axis(nest.order, 0)));
        call.extend(
            [nest.launch.statuses.map_or(0, |statuses| statuses.start.addr()), first_failure].map(&mut pointer),
        );
        call.extend(nest.dims.map(|length| length as u64));
        for operand in &*nest.operands {
            call.extend([pointer(operand.start.addr()), operand.rows as u64, operand.cols as u64]);
            call.extend([operand.row_stride as u64, operand.col_stride as u64, operand.conjugated.into()]);
            call.extend(by_axis(operand.strides, 0));
        }
        call.extend(if words.is_empty() { &[0] } else { words });
        call
    }
}

/// How many batch axes a kernel is compiled for. Rare counts share one kernel.
fn axes_compiled(nest: &LoopNest<'_>) -> usize {
    if nest.axes <= 4 { nest.axes } else { nest.lengths.len() }
}

pub(crate) fn bytes(factors: &[usize]) -> Result<usize> {
    let bytes = factors.iter().try_fold(1, |bytes: usize, &factor| bytes.checked_mul(factor));
    bytes.ok_or_else(|| Error::exhausted(format_args!("cannot allocate scratch of {factors:?} bytes")))
}

/// Its name in the headers.
pub(crate) fn type_name(dtype: DType) -> &'static str {
    if dtype == DType::Bool { "Flag" } else { dtype.name() }
}
