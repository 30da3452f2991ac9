//! The derivatives of an op that picks elements of a row, and says which.
//!
//! It is linear while the same ones are picked. So at any order, a result picks from one seed, spreads one out, or is zero.

use super::matrices;
use crate::call::{Request, transfer};
use crate::dtype::DType;
use crate::error::Result;
use crate::graph::{Mode, Pass};
use crate::op::Launch;
use crate::op::rows::ROW;
use crate::op::spec::{Kind, Spec};
use crate::tensor::{AnyInput, AnyTensor, AnyViewMut};

/// Of the plans for a row, only that has two results.
pub(super) fn is_selection(spec: &Spec) -> bool {
    matches!(spec.kind, Kind::Axis(_)) && !spec.has_lines && spec.outputs.len() == 2
}

pub(super) fn run(launch: &Launch<'_>, passes: &[Pass], outputs: Vec<Option<AnyViewMut<'_>>>) -> Result<()> {
    let (arguments, root) = (launch.arguments, launch.arguments.of_root());
    // The output that is not zero, the input that it comes from, and whether it picks from that.
    let live = passes.iter().try_fold((root.inputs.len(), ROW, true), |(output, input, picks), pass| {
        let find = |pairs: &[(usize, usize)], slot| Some(pairs.iter().find(|pair| pair.0 == slot)?.1);
        match pass.mode {
            Mode::PushForward => Some((find(&pass.results, output)?, find(&pass.seeds, input)?, picks)),
            Mode::PullBack => Some((find(&pass.results, input)?, find(&pass.seeds, output)?, !picks)),
        }
    });
    for (slot, mut output) in (arguments.inputs.len()..).zip(outputs).filter_map(|(slot, output)| Some((slot, output?)))
    {
        let Some((_, seed, picks)) = live.filter(|&(own, seed, _)| own == slot && !arguments.is_absent(seed)) else {
            matrices::clear(&mut output, launch.context)?;
            continue;
        };
        let (mut inputs, mut picked) =
            (Vec::from_iter(root.inputs.iter().map(|it| AnyInput::from(*it.view()))), [None, None]);
        Request { spec: root.spec, context: launch.context, attrs: root.attrs, device: None }.run(
            &mut inputs,
            &mut picked,
            None,
        )?;
        let positions = picked[1].take().expect("it gives them").view().cast(DType::I64)?;

        let (axis, len) = (launch.shapes.axis, root.shape(ROW)[launch.shapes.axis]);
        let (count, inner) = (positions.shape()[axis], positions.shape()[axis + 1..].iter().product::<usize>());
        let (from, mut to) =
            (arguments.inputs[seed].view().cast(DType::F64)?, AnyTensor::zeros(DType::F64, output.view().shape())?);
        let (numbers, places) = (from.as_slice::<f64>(), to.view_mut().into_slice::<f64>().expect("it is row-major"));
        for (short, &position) in positions.as_slice::<i64>().iter().enumerate() {
            let long = (short / (count * inner) * len + position as usize) * inner + short % inner;
            if picks { places[short] = numbers[long] } else { places[long] = numbers[short] }
        }
        transfer::assign(&mut output, &to.view(), launch.context)?;
    }
    Ok(())
}
