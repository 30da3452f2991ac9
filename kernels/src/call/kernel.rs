//! Finds an op's kernels by device, dtype, rank and label.

use super::{Call, backends};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result, listed};
use crate::op::Op;
use crate::op::spec::Kind;
use std::collections::BTreeSet;
use std::fmt;

/// An op compiled for one device, dtype and rank.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    op: &'static Op,
    device: Device,
    dtype: DType,
    rank: usize,
    label: Option<&'static str>,
}

/// Narrows an op's kernels down to one. Made by [`Op::kernel`].
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `find`"]
pub struct KernelQuery<'a> {
    op: &'static Op,
    device: Device,
    constraints: Vec<(&'a str, DType)>,
    rank: Option<usize>,
    label: Option<&'a str>,
}

impl Op {
    /// Starts a call, whose kernel the inputs will pick.
    pub fn call<'a>(&'static self) -> Call<'a> {
        Call::new(self, None)
    }

    /// Every kernel. Those for a kind of GPU exist with its feature, and are listed for device 0.
    pub fn kernels(&'static self) -> impl Iterator<Item = Kernel> {
        let labels = [None].into_iter().chain(self.0.labels.iter().copied().map(Some));
        let devices = [Device::Cpu].into_iter().chain(backends::built().filter(|_| self.0.is_portable));
        devices.flat_map(move |device| labels.clone().map(move |label| (device, label))).flat_map(
            move |(device, label)| {
                self.0.instances.iter().flat_map(move |instance| {
                    let ranks = self.0.ranks.0..=self.0.ranks.1;
                    ranks.map(move |rank| Kernel { op: self, device, dtype: instance.dtype, rank, label })
                })
            },
        )
    }

    /// Starts to pick a kernel on `device`.
    pub fn kernel<'a>(&'static self, device: impl Into<Device>) -> KernelQuery<'a> {
        KernelQuery { op: self, device: device.into(), constraints: Vec::new(), rank: None, label: None }
    }
}

impl<'a> KernelQuery<'a> {
    /// Requires a type parameter, such as `"T"` or `"output_type"`, to allow `dtype`.
    pub fn constraint(mut self, name: &'a str, dtype: DType) -> Self {
        self.constraints.push((name, dtype));
        self
    }

    /// Requires this rank.
    pub fn rank(mut self, rank: usize) -> Self {
        self.rank = Some(rank);
        self
    }

    /// Requires this label. Without it, only unlabelled kernels match.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// The first kernel that matches, in the order of [`Op::kernels`].
    ///
    /// # Errors
    /// [`NotFound`](ErrorKind::NotFound), with the kernels that exist.
    pub fn find(self) -> Result<Kernel> {
        let allows = |kernel: &Kernel, &(name, dtype): &(&str, DType)| {
            kernel.constraints().any(|(own, allowed)| own == name && allowed.contains(&dtype))
        };
        let found = self.op.kernels().find(|kernel| {
            (kernel.device.kind(), kernel.label) == (self.device.kind(), self.label)
                && self.rank.is_none_or(|rank| rank == kernel.rank)
                && self.constraints.iter().all(|constraint| allows(kernel, constraint))
        });
        found.map(|kernel| Kernel { device: self.device, ..kernel }).ok_or_else(|| self.no_match())
    }

    fn no_match(&self) -> Error {
        let spec = &self.op.0;
        let wanted = [self.device.to_string()]
            .into_iter()
            .chain(self.constraints.iter().map(|(name, dtype)| format!("{name} = {dtype}")))
            .chain(self.rank.map(|rank| format!("rank {rank}")))
            .chain(self.label.map(|label| format!("label {label:?}")));
        let devices = BTreeSet::from_iter(self.op.kernels().map(|kernel| kernel.device.kind()));
        let types = spec.types.iter().map(|param| format!("{} in [{}]", param.name, listed(param.allowed)));
        let (wanted, devices, types, labels) = (listed(wanted), listed(devices), listed(types), listed(spec.labels));
        let (low, high) = spec.ranks;
        let message = format_args!(
            "no kernel for {wanted}; there are: {devices}; {types}; ranks {low} to {high}; labels: {labels}"
        );
        Error::new(ErrorKind::NotFound, message).in_op(spec.name)
    }
}

impl Kernel {
    /// Where it runs.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Where its inputs and outputs are: on its device, or with the label `"host"` in host memory.
    pub fn memory(&self) -> Device {
        if self.label == Some("host") { Device::Cpu } else { self.device }
    }

    /// The dtype of the op's first type parameter.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The highest rank among the tensor inputs.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// Its label.
    pub fn label(&self) -> Option<&'static str> {
        self.label
    }

    /// Each type parameter's name, and the dtypes that this kernel allows it.
    pub fn constraints(&self) -> impl Iterator<Item = (&'static str, &[DType])> {
        let own = std::slice::from_ref(&self.dtype);
        self.op.0.types.iter().enumerate().map(move |(i, param)| (param.name, if i == 0 { own } else { param.allowed }))
    }

    /// Starts a call that refuses inputs of another dtype or rank, or on another kind of device.
    pub fn call<'a>(&self) -> Call<'a> {
        let call = Call::new(self.op, Some(*self));
        if matches!(self.op.0.kind, Kind::Sequence(_)) { call.device(self.memory()) } else { call }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}<{}, rank {}> on {}", self.op.name(), self.dtype, self.rank, self.device)?;
        self.label.map_or(Ok(()), |label| write!(f, " labelled {label:?}"))
    }
}
