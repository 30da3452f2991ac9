//! LU factorisation with partial pivoting.

pub(crate) mod elimination;
mod lost_pivot;
pub(crate) mod panels;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use crate::copy::{copy, copy_adjoint_if};
use crate::fault::Fault;
use crate::lu::elimination::{Fill, eliminate, swap_rows};
use crate::lu::panels::Panels;
use crate::number::Number;
use crate::pipeline::{panel_width, pipeline_threads};
use crate::pool::at_least;
use crate::scaling::{apply_shift, is_safe, safe_shift};
use crate::scratch::{LuScratch, Scratch};
use crate::threads::share;
use crate::triangular::is_pivot;
use crate::views::column_blocks;

pub(crate) fn lu<T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    out: MatMut<T>,
    mut p: MatMut<i64>,
) -> Result<(), Fault> {
    let n = a.nrows();
    let mut lu = Lu::new(&mut s.lu, n)?;
    let shift = lu.factor(par, a, false)?;
    let panels = lu.panels.blocks_mut().zip(column_blocks(out, panel_width::<T>(n)));
    share(pipeline_threads::<T>(par, n), panels, |(), ((cols, mut panel), (_, out))| {
        swap_rows(panel.rb_mut(), cols.end, &lu.swaps[cols.end..]);
        for (k, j) in cols.enumerate() {
            apply_shift(panel.rb_mut().submatrix_mut(0, k, j + 1, 1), -shift);
        }
        copy(out, panel.rb());
    });
    lu.rows.iter().enumerate().for_each(|(i, &row)| p[(i, 0)] = row as i64);
    Ok(())
}

/// A factorisation in scratch memory.
pub(crate) struct Lu<'a, T> {
    /// `L` below the diagonal, and `U` on and above it. A panel lacks the exchanges of the steps after it.
    pub panels: Panels<'a, T>,
    /// Column-major room for one panel.
    room: MatMut<'a, T>,
    /// Row `i` of `L U` is row `rows[i]` of the matrix.
    pub rows: &'a mut [usize],
    /// Step `i` exchanged row `i` with row `swaps[i]`.
    pub swaps: &'a mut [usize],
}

impl<'a, T: Number> Lu<'a, T> {
    /// Takes over `scratch`, which still holds the last factors if they had this order and type.
    pub fn new(scratch: &'a mut LuScratch, n: usize) -> Result<Self, Fault> {
        scratch.solved = None;
        let width = panel_width::<T>(n);
        let [panels, room] = scratch.factors.matrices([Panels::<T>::shape(n, width), (n, width.min(n))])?;
        let (rows, swaps) = at_least(&mut scratch.permutations, 2 * n)?.split_at_mut(n);
        Ok(Self { panels: Panels::new(panels, n, width), room, rows, swaps })
    }

    /// Factors `2^shift` times `a` or its adjoint, and returns the shift.
    pub fn factor(&mut self, par: Par, a: MatRef<T>, adjoint: bool) -> Result<i32, Fault> {
        self.eliminate_scaled(par, a, adjoint, 0)?;
        let unsafe_pivot = self.pivots().find(|pivot| !is_safe::<T>(pivot.magnitude()));
        let shift = unsafe_pivot.filter(|&pivot| pivot != T::zeroed()).map_or(0, |_| safe_shift(a));
        if shift != 0 {
            self.eliminate_scaled(par, a, adjoint, shift)?;
        }
        let has_pivots = unsafe_pivot.is_none() || self.pivots().all(is_pivot);
        if has_pivots && !self.has_lost_pivot() { Ok(shift) } else { Err(Fault::Singular) }
    }

    pub fn eliminate_scaled(&mut self, par: Par, a: MatRef<T>, adjoint: bool, shift: i32) -> Result<(), Fault> {
        self.eliminate(par, &|mut panel, cols| {
            copy_adjoint_if(adjoint, panel.rb_mut(), if adjoint { a.get(cols, ..) } else { a.get(.., cols) });
            apply_shift(panel, shift);
        })
    }

    /// What follows a pivot that is zero or NaN means nothing.
    pub fn eliminate(&mut self, par: Par, fill: Fill<T>) -> Result<(), Fault> {
        eliminate(par, fill, &mut self.panels, self.swaps, self.room.rb_mut())?;
        self.rows.iter_mut().enumerate().for_each(|(i, row)| *row = i);
        self.swaps.iter().enumerate().for_each(|(i, &other)| self.rows.swap(i, other));
        Ok(())
    }

    /// Whether rows were exchanged an odd number of times.
    pub fn is_odd(&self) -> bool {
        self.swaps.iter().enumerate().filter(|&(i, &other)| i != other).count() % 2 == 1
    }

    pub fn pivots(&self) -> impl Iterator<Item = T> {
        self.panels.blocks().flat_map(|(cols, panel)| cols.enumerate().map(move |(k, i)| panel[(i, k)]))
    }
}
