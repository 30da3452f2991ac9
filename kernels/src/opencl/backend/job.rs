//! A call on a device: the start of its kernels' source, their arguments, and their launch.

use super::queue::InOrder;
use crate::codegen::launcher::{BUFFERS, Launcher, MOST_KERNELS, type_name};
use crate::codegen::{Constants, Template};
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result};
use crate::op::{LoopNest, Memo, Target};
use crate::tensor::Queue;
use opsmith_gpu::opencl::{Device, Kernel, offset_of};
use std::any::Any;
use std::fmt::Write;

/// The size of a work-group where nothing calls for another.
pub(super) fn group_size(device: &Device) -> usize {
    1 << device.info.most_threads.min(256).ilog2()
}

/// The start of every source.
pub(super) fn elements(device: &Device) -> String {
    let (f64, atomics) = (u8::from(device.info.has_f64), u8::from(device.info.has_wide_atomics));
    format!("#define HAS_F64 {f64}\n#define HAS_WIDE_ATOMICS {atomics}\n{}", include_str!("source/elements.h"))
}

/// Refuses a dtype that the device cannot compute in, which is needed by `what`.
pub(super) fn check_dtype(device: &Device, dtype: DType, what: impl FnOnce() -> String) -> Result<()> {
    if dtype.real() == DType::F64 && !device.info.has_f64 {
        let (ordinal, name, what) = (device.ordinal, &device.info.name, what());
        return Err(Error::new(
            ErrorKind::Unimplemented,
            format_args!("opencl:{ordinal} ({name}) has no f64, for {what}"),
        ));
    }
    Ok(())
}

/// A loop nest whose operands are on a device.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub nest: &'a LoopNest<'a>,
    pub device: &'static Device,
    queue: &'a dyn Queue,
    /// The slots that stand for zeros, and have no memory.
    absent: &'a [usize],
}

impl<'a> Job<'a> {
    /// `None` if the call is only surveyed.
    pub fn of(nest: &'a LoopNest<'a>, absent: &'a [usize]) -> Result<Option<Self>> {
        let Target::Device { queue, .. } = nest.launch.target else { return Ok(None) };
        let &InOrder(device) = (queue as &dyn Any).downcast_ref().expect("it is a queue of this back end");
        let spec = nest.launch.arguments.spec;
        let names = spec.inputs.iter().map(|input| input.name).chain(spec.outputs.iter().map(|output| output.name));
        // A total's stand-in is wide whatever the call's dtypes are.
        for (_, (name, operand)) in
            names.zip(&*nest.operands).enumerate().filter(|(slot, _)| spec.total(*slot).is_none())
        {
            check_dtype(device, operand.dtype, || format!("`{name}` of {}", operand.dtype))?;
        }
        Ok(Some(Self { nest, device, queue, absent }))
    }

    /// Whether the device can take so many operands, add up the totals, and report a failure as the call wants.
    pub fn fits(&self) -> bool {
        let (nest, info, spec) = (self.nest, self.device.info, self.nest.launch.arguments.spec);
        let mut wide_totals = nest
            .operands
            .iter()
            .enumerate()
            .filter(|(slot, it)| spec.total(*slot).is_some() && it.dtype.real().size() == 8);
        let reports_first = matches!(nest.launch.target, Target::Device { first_failure: 1.., .. });
        // The call itself, the statuses and the first failure are buffers too.
        3 + nest.operands.len() + BUFFERS <= info.most_buffers
            && (info.has_wide_atomics || !reports_first)
            && wide_totals.all(|(_, total)| info.has_wide_atomics && (info.has_f64 || !total.dtype.is_inexact()))
    }

    pub fn compile(&self, name: &str, constants: Constants<'_>, words: usize, code: &str) -> Result<&'static Kernel> {
        let (name, operands, mut source) = (self.kernel_name(name), &*self.nest.operands, elements(self.device));
        for &(name, value) in self.sizes(words).iter().chain(constants) {
            // A slot's number is pasted into names, so it has to be one token.
            let _ = match value {
                0.. => writeln!(source, "#define {name} {value}"),
                _ => writeln!(source, "#define {name} ({} - 1)", value + 1),
            };
        }
        for (slot, operand) in operands.iter().enumerate() {
            let _ = writeln!(source, "#define DTYPE_{slot} {}", type_name(operand.dtype));
        }
        let slots = String::from_iter((0..operands.len()).map(|slot| format!(" X({slot})")));
        let call = include_str!("source/call.h");
        let _ = write!(source, "#define EACH_SLOT(X){slots}\n#define NAME {name}\n{call}{code}");
        Ok(Kernel::new(self.device, &name, source)?)
    }

    /// Runs at least `total` threads, in the groups of `threads` that the kernel was compiled for.
    pub fn launch(&self, kernel: &Kernel, total: usize, threads: usize, words: &[u64]) -> Result<()> {
        let mut addresses = Vec::with_capacity(2 + self.nest.operands.len() + BUFFERS);
        let argument = self.argument(words, |address| {
            addresses.push(address);
            offset_of(address) as u64
        });
        for (slot, (address, operand)) in addresses[2..].iter_mut().zip(&*self.nest.operands).enumerate() {
            // The address of what has no elements may be anywhere.
            if operand.rows == 0 || operand.cols == 0 || self.absent.contains(&slot) {
                *address = 0;
            }
        }
        addresses.extend(words[..BUFFERS].iter().map(|&address| address as usize));
        #[expect(unsafe_code)]
        // SAFETY: `compile` declared these parameters, and kernels are ours.
        unsafe { kernel.launch(total.div_ceil(threads), threads, &argument, &addresses) }?;
        self.nest.launch.note_written();
        Ok(())
    }
}

impl Launcher for Job<'_> {
    fn nest(&self) -> &LoopNest<'_> {
        self.nest
    }

    fn queue(&self) -> &dyn Queue {
        self.queue
    }

    fn threads(&self) -> usize {
        group_size(self.device)
    }

    fn processors(&self) -> usize {
        self.device.info.processors
    }

    fn cover(
        &self,
        template: &'static Template,
        constants: Constants<'_>,
        threads: usize,
        words: &[u64],
    ) -> Result<()> {
        static KERNELS: Memo<&Kernel> = Memo::new(MOST_KERNELS);
        let kernel = KERNELS.get_or_make(&self.template_key(template, constants, words), || {
            self.compile(template.name, constants, words.len(), &template.sources.concat())
        })?;
        self.launch(kernel, threads, self.threads(), words)
    }
}
