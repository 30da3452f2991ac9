//! Holds a lane body to its slots: it loads only inputs, and stores every output of a group before it moves on.

use super::LoopNest;

/// In a body that `#[op]` wrote, the compiler can answer all these checks but that of an optional output.
pub(crate) struct Slots {
    inputs: usize,
    /// A bit for the slot of each output.
    outputs: u32,
    wanted: u32,
    /// The outputs that the group at hand has not stored.
    unwritten: u32,
}

impl Slots {
    #[inline(always)]
    pub fn new(nest: &LoopNest<'_>, inputs: usize, outputs: usize) -> Self {
        let bits = ((1 << outputs) - 1) << inputs;
        Self { inputs, outputs: bits, wanted: wanted(nest, inputs, outputs), unwritten: bits }
    }

    #[inline(always)]
    pub fn check_input(&self, slot: usize) {
        assert!(slot < self.inputs, "a body loads only inputs");
    }

    /// Comes before a store that covers all of the group's items.
    #[inline(always)]
    pub fn note_store(&mut self, slot: usize) {
        assert!(slot < u32::BITS as usize && self.outputs >> slot & 1 == 1, "a body stores only to outputs");
        self.unwritten &= !(1 << slot);
    }

    #[inline(always)]
    pub fn end_group(&mut self) {
        assert!(self.unwritten & self.wanted == 0, "the body gave nothing for an output that was asked for");
        self.unwritten = self.outputs;
    }
}

#[inline(never)]
fn wanted(nest: &LoopNest<'_>, inputs: usize, outputs: usize) -> u32 {
    let (spec, attrs) = (nest.launch.arguments.spec, nest.launch.arguments.attrs);
    assert!((inputs, outputs) == (spec.inputs.len(), spec.outputs.len()), "the body is not this op's");
    spec.outputs.iter().zip(inputs..).map(|(output, slot)| u32::from(output.is_wanted(attrs)) << slot).sum()
}
