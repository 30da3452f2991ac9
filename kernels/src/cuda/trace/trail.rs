//! Rows that a traced body leaves in global memory.

use super::io::{read, write};
use super::{replace, symbols};
use crate::lane::{State, Step};
use opsmith_gpu::program::{Length, Symbol, define, in_hand, statement};

/// An input, an output, or a *spool* of rows that the body has computed.
#[derive(Clone, Copy)]
pub enum Trail {
    /// If `across`, its columns stand for rows. An element has `parts` lanes.
    Slot {
        slot: usize,
        across: bool,
        parts: usize,
    },
    Spool(usize),
}

impl Trail {
    pub fn spool(rows: Length, lanes: usize) -> Self {
        in_hand(|program| {
            program.spools.push((rows, lanes));
            Self::Spool(program.spools.len() - 1)
        })
    }

    /// The C++ for the element that holds a lane of a row.
    fn place(self, step: Step, lane: usize, like: Symbol) -> String {
        let row = step.symbol.map_or_else(|| format!("{}ll", step.index), |counter| counter.to_string());
        match self {
            Self::Slot { slot, across, parts } => {
                let index =
                    if across { format!("{}, {row}", lane / parts) } else { format!("{row}, {}", lane / parts) };
                format!("Item<{slot}>(call, thread.item())({index})")
            }
            Self::Spool(spool) => in_hand(|program| {
                let earlier = program.spools[..spool].iter().map(|(rows, lanes)| format!("{rows} * {lanes} + "));
                let (earlier, lanes) = (String::from_iter(earlier), program.spools[spool].1);
                format!("thread.spooled<{:?}>(call, {earlier}{row} * {lanes} + {lane})", like.kind())
            }),
        }
    }

    /// Replaces every lane of `row`.
    pub fn read(self, step: Step, row: &mut impl State) {
        replace(row, &mut |lane, like| match (self, self.place(step, lane, like)) {
            (Self::Slot { parts, .. }, place) => read(like.kind(), lane % parts, &place),
            (Self::Spool(_), place) => define(like.kind(), format_args!("{place}")),
        });
    }

    pub fn write(self, step: Step, row: &mut impl State) {
        let parts = if let Self::Slot { parts, .. } = self { parts } else { 1 };
        statement(format_args!("if (thread.is_live()) {{"));
        for (element, lanes) in symbols(row).chunks(parts).enumerate() {
            write(&self.place(step, element * parts, lanes[0]), lanes);
        }
        statement(format_args!("}}"));
    }
}
