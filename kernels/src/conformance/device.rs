//! The properties of a GPU's kernels, each a comparison with the CPU.

use super::properties::{Baseline, Outcome};
use super::values::{Random, Scattered, compare, compare_at_scale};
use crate::call::Route;
use crate::device::{Cpu, Device};
use crate::error::{ErrorKind, Result};
use crate::op::Context;
use crate::op::spec::{Kind, TypeRef};
use crate::tensor::{AnyTensor, AnyView};

pub(super) struct OnGpu<'a> {
    pub baseline: &'a Baseline<'a>,
    pub gpu: Device,
    /// Whether a kernel that was written for the device takes the case.
    pub is_native: bool,
}

fn described<T>(result: Result<T>) -> Result<T, String> {
    result.map_err(|error| error.to_string())
}

impl OnGpu<'_> {
    pub(super) fn check(&self, random: &mut Random) -> Outcome {
        let (case, context) = (self.baseline.case, &Context::new());
        let inputs = described(case.inputs.iter().map(|input| input.view().to(self.gpu)).collect::<Result<Vec<_>>>())?;
        let (outputs, statuses) = described(case.call(context, &inputs).run_with_status())?;
        self.matches_device(outputs.iter().map(AnyTensor::view), statuses.view())?;

        let strict = case.call(&context.clone().with_strict(true), &inputs).run().err();
        let wanted = match described(case.call(context, &case.inputs).route(self.gpu))? {
            Route::Direct => strict == case.call(context, &case.inputs).run().err(),
            _ => strict.as_ref().is_some_and(|error| error.kind() == ErrorKind::Unimplemented),
        };
        if !wanted {
            return Err(format!("the plain call in a strict context gave {strict:?}"));
        }
        // Other strides take a kernel of their own.
        if random.one_in(2) { self.with_strides(random) } else { Ok(()) }
    }

    fn with_strides(&self, random: &mut Random) -> Outcome {
        let inputs =
            self.baseline.case.inputs.iter().map(|input| Scattered::copy_of(&input.view(), random).to(self.gpu));
        let inputs = described(inputs.collect::<Result<Vec<_>>>())?;
        let likes = self.baseline.outputs.iter().map(AnyTensor::view).chain([self.baseline.statuses.view().into()]);
        let blanks = likes.map(|like| Scattered::new(like.dtype(), like.shape(), 77.0, random).to(self.gpu));
        let mut results = described(blanks.collect::<Result<Vec<_>>>())?;
        let (statuses, outputs) = results.split_last_mut().expect("the statuses are there");
        let (context, mut views) = (Context::new(), Vec::from_iter(outputs.iter_mut().map(Scattered::view_mut)));
        let call = self.baseline.case.call(&context, inputs.iter().map(Scattered::view));
        described(call.run_into_with_status(&mut views, statuses.view_mut()))?;
        self.matches_device(outputs.iter().map(Scattered::view), statuses.view())
    }

    fn matches_device<'a>(&self, outputs: impl Iterator<Item = AnyView<'a>>, statuses: AnyView<'_>) -> Outcome {
        let (spec, fetch) = (&self.baseline.case.op.0, |view: AnyView<'_>| described(view.to(Cpu)));
        let outputs = outputs.map(fetch).collect::<Result<Vec<_>, _>>()?;
        compare(&fetch(statuses)?.view(), &self.baseline.statuses.view().into(), None)?;
        if self.is_native {
            // Another algorithm may pick other signs, pivots and bases, so only the law can judge it.
            return self.baseline.obeys_law(&outputs, &mut Random(self.baseline.case.seed));
        }
        if spec.has_lines || spec.has_totals {
            return self.baseline.agrees_in_another_order(&outputs);
        }
        // A GPU merges a row in another order, and a sum may cancel to far less than its terms, which are near 1.
        let is_reduction = matches!(spec.kind, Kind::Axis(_))
            && spec.outputs.iter().all(|it| it.core.is_empty() && it.dtype == TypeRef::Param(0));
        let tolerance = if is_reduction { Some(self.baseline.rounding()) } else { self.baseline.tolerance() };
        if is_reduction && self.baseline.case.is_awkward {
            return Ok(());
        }
        let scale = if is_reduction { 1.0 } else { 0.0 };
        outputs
            .iter()
            .zip(&self.baseline.outputs)
            .try_for_each(|(got, wanted)| compare_at_scale(&got.view(), &wanted.view(), tolerance, scale))
    }
}
