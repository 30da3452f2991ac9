//! The derivatives of the matrix ops at any size: a formula is differentiated, and its steps are calls of batched ops.

mod steps;
mod tensors;

use crate::formula::derivative::{Matrices, differentiate};
use crate::formula::{Formula, Kind, Matrix};
use opsmith_kernels::__private::{Arguments, FormulaCall};
use opsmith_kernels::{Error, Result};

/// Gives an op's outputs from its tensor inputs.
type Build = for<'f> fn(Arguments<'_>, &[Matrix<'f>]) -> Vec<Matrix<'f>>;

pub(super) fn run(call: &mut FormulaCall<'_, '_>, build: Build) -> Result<()> {
    let formula = Formula::new(call.dtype.is_complex());
    let (mut inputs, mut arguments) = (Matrices::new(), Vec::new());
    for (slot, view) in call.inputs[..call.root_inputs].iter().enumerate().filter_map(|(slot, it)| Some((slot, (*it)?)))
    {
        let argument = formula.add(Kind::Argument(slot), &[], *view.shape().last_chunk().expect("it is a matrix"));
        inputs.insert(slot, argument);
        arguments.push(if view.dtype().is_complex() { argument } else { argument.re() });
    }
    let mut outputs = Matrices::from_iter((call.root_inputs..).zip(build(call.root, &arguments)));
    for pass in call.passes {
        let refused = || Error::unimplemented("at this size there is only a first derivative");
        outputs = differentiate(&formula, &mut inputs, &outputs, pass).ok_or_else(refused)?;
    }
    tensors::evaluate(call, &formula, &outputs)
}
