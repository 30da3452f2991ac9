//! Makes a kernel of an op's own body, by running it once on lanes that record what is done to them.

mod body;
pub(crate) mod control;
mod io;
mod lanes;
pub(crate) mod numbers;
pub(crate) mod reduce;
mod trail;

pub use body::{Outline, run_traced};
pub use io::{Staging, Tracer};
pub use lanes::Symbolic;
pub use trail::Trail;

use super::job::Job;
use crate::driver::Walk;
use crate::lane::State;
use crate::op::AttrValue;
use opsmith_gpu::program::{Length, Symbol};

/// The variables of a state, in order.
#[inline(never)]
fn symbols(state: &mut impl State) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    state.each_symbol(&mut |symbol| symbols.push(*symbol));
    symbols
}

/// Gives each lane of a state another variable. `change` also gets the lane's place in the state.
#[inline(never)]
fn replace(state: &mut impl State, change: &mut dyn FnMut(usize, Symbol) -> Symbol) {
    let mut index = 0;
    state.each_symbol(&mut |symbol| (*symbol, index) = (change(index, *symbol), index + 1));
}

/// The source that gives lanes their types.
fn lane_source(width: usize) -> String {
    format!("using Real = f{};\n{}", 8 * width, include_str!("../source/lane.cuh"))
}

impl Walk<'_> {
    fn length(&self, length: Length) -> usize {
        match length {
            Length::Fixed(length) => length,
            Length::Dim(dim) => self.dims[dim],
        }
    }
}

impl Job<'_> {
    /// Identifies all that a body can see while it is traced, apart from the dimensions in the bit set `long`.
    fn trace_key(&self, long: u32) -> Vec<u64> {
        let (walk, arguments) = (self.walk, self.walk.launch.arguments);
        let (spec, mut key) = (arguments.spec, self.key(std::ptr::from_ref(arguments.spec).addr()));
        key.extend([
            walk.launch.shapes.types[0] as u64,
            if spec.takes_rank { walk.launch.shapes.rank as u64 } else { 0 },
        ]);
        key.extend((0..spec.dims.len()).filter(|dim| long >> dim & 1 == 0).map(|dim| walk.dims[dim] as u64));
        for attr in arguments.attrs {
            match *attr {
                AttrValue::Bool(switch) => key.push(switch.into()),
                AttrValue::Str(text) => key.extend([text.len() as u64].into_iter().chain(text.bytes().map(u64::from))),
                _ => {}
            }
        }
        if spec.has_plain_values {
            key.extend(numbers::words(&arguments));
            for shape in arguments.inputs.iter().map(|input| input.view().shape()) {
                key.extend([shape.len()].iter().chain(shape).map(|&length| length as u64));
            }
        }
        key
    }
}
