//! What the typed `pull_back` and `push_forward` of an op forward to.

use super::spec::attrs_with;
use crate::call::Request;
use crate::device::Device;
use crate::error::Result;
use crate::graph::Mode;
use crate::op::spec::Kind;
use crate::tensor::{AnyInput, AnyTensor, AnyViewMut};

impl Request<'_> {
    /// The types of a sequence's results name its device, so the seeds have no say.
    fn derived_device(self) -> Option<Device> {
        self.device.or(matches!(self.spec.kind, Kind::Sequence(_)).then_some(Device::Cpu))
    }

    /// `inputs` end in the seeds.
    pub fn derivatives<const N: usize>(
        self,
        mode: Mode,
        inputs: &mut [AnyInput<'_>],
    ) -> Result<[Option<AnyTensor>; N]> {
        let (spec, mut outputs) = (&self.spec.derived(mode)?.0, [const { None }; N]);
        let attrs = attrs_with(self.attrs, (self.attrs.len()..spec.attrs.len()).map(|_| true));
        Request { spec, attrs: &attrs, device: self.derived_device(), ..self }
            .run(inputs, &mut outputs, None)
            .map(|()| outputs)
    }

    /// A gradient is wanted unless its place has the shape `[0]`.
    pub fn write_gradients(self, inputs: &[AnyInput<'_>], gradients: &mut [AnyViewMut<'_>]) -> Result<()> {
        let attrs = attrs_with(self.attrs, gradients.iter().map(|gradient| gradient.view().shape() != [0]));
        let spec = &self.spec.derived(Mode::PullBack)?.0;
        Request { spec, attrs: &attrs, device: self.derived_device(), ..self }.run_into(inputs, gradients, None, None)
    }
}
