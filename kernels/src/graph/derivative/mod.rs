//! The derivatives of a graph, which are graphs again.
//!
//! `forward` pushes tangents along the nodes, and `reverse` pulls cotangents back. Both take the local derivatives from
//! `linear`, and record into the graph in hand. A [`Rule`](super::Rule) gives only tangents: its pull-back is that of its
//! own nodes, which is their transpose (Radul and others, "You only linearize once", 2023).

mod activity;
mod forward;
mod linear;
mod loops;
mod reverse;
mod whole;

pub(crate) use whole::{Form, differentiate, sweep};

use super::record::{differentiating, open_with};
use super::{Region, Type, Var, close, push, tracing};
use forward::Forward;
use linear::{copy, real};
use reverse::{Cotangent, Reverse};

/// Records nothing yet, so that the caller can interleave the nodes with their derivatives.
fn traced(at: &[Var], function: &mut dyn FnMut(&[Var]) -> Vec<Var>) -> Region {
    // The function may also capture the variables of `at`, which are constants to it.
    let parameters = Vec::from_iter(at.iter().map(|&var| copy(var)));
    open_with(parameters.clone());
    close(differentiating(|| function(&parameters)))
}

/// The derivatives of a function's values by each variable of `at` in turn.
pub fn jacobian(at: &[Var], function: &mut dyn FnMut(&[Var]) -> Vec<Var>) -> Vec<Vec<Var>> {
    let region = traced(at, function);
    region.nodes.iter().cloned().for_each(push);
    let columns = region.parameters.iter().map(|&parameter| {
        Forward::through(region.instance(&region.parameters), [(parameter, real(1.0))], tracing().order == 0)
            .map(linear::or_zero)
            .collect()
    });
    columns.collect()
}

/// The derivative of a function by each variable of `at`.
pub fn gradient(at: &[Var], function: &mut dyn FnMut(&[Var]) -> Vec<Var>) -> Vec<Var> {
    let (region, mut reverse) = (traced(at, function), Reverse::new(tracing().order == 0));
    reverse.through(&region, region.parameters.clone(), [Some(Cotangent::unguarded(real(1.0)))]);
    let slopes = region.parameters.iter().map(|&var| if var.kind() == Type::Real { reverse.settled(var) } else { var });
    slopes.collect()
}
