//! Householder reflectors `I - weight v vᴴ`, alone and in blocks.
//!
//! A block is `I - V S Vᴴ`, with `S` upper triangular: Schreiber and Van Loan, "A storage-efficient WY representation for
//! products of Householder transformations" (1989). `V` is stored whole, with its ones and zeros, so that applying a block
//! takes three plain products.

use std::ops::Range;

use faer::linalg::householder::make_householder_in_place;
use faer::linalg::matmul::{dot, matmul};
use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::traits::math_utils::{conj, from_real, one};
use faer::{Accum, ColMut, ColRef, Conj, MatMut, MatRef, Par};

use crate::copy::{copy, set_identity_columns};
use crate::number::Number;
use crate::pipeline::panel_width;
use crate::product::inner_products;
use crate::scaling::power_of_two;
use crate::threads::share;
use crate::views::{blocks, column, column_blocks, column_mut};

/// What is left of a constant matrix is the rounding error of the last step, all the way down to underflow, and so many
/// parallel reflectors would lose their orthogonality. They end at this fraction of the first.
pub(crate) const NEGLIGIBLE: f64 = power_of_two(-150);
/// Inner products longer than this are summed in halves.
const LONG_COLUMN: usize = 512;
/// Up to this many reflectors are applied one at a time.
const FEW_REFLECTORS: usize = 16;
/// The most columns that a thread takes through all the blocks at once.
const WIDEST_STRIP: usize = 12 * TILE;
/// Products are fastest on a multiple of this many columns.
const TILE: usize = 12;

/// The reflector that takes a vector to a multiple of the first axis.
pub(crate) struct Reflector<T> {
    /// That multiple.
    pub image: T,
    /// Zero if the vector was on the axis already.
    pub weight: f64,
    /// What took the vector's tail to that of `v`.
    pub scale: T,
}

impl<T: Number> Reflector<T> {
    /// Replaces `x` by `v`, whose first element is one. If all of `x` is below `least`, its tail counts as zero.
    pub fn new(x: &mut [T], least: f64) -> Self {
        if x[0].magnitude() < least && T::largest_part(x) < least {
            x[1..].fill(T::zeroed());
        }
        let (head, tail) = x.split_first_mut().expect("a reflector has a length");
        let info = make_householder_in_place(head, ColMut::from_slice_mut(tail));
        let weight = from_real::<T>(&info.tau).widen().re.recip();
        let scale = if weight == 0.0 { T::zeroed() } else { info.head_with_beta_inv };
        Self { image: std::mem::replace(head, one()), weight, scale }
    }
}

/// Multiplies `target` on the left by one reflector.
pub(crate) fn reflect<T: Number>(v: ColRef<T>, weight: T, target: MatMut<T>) {
    if v.nrows() <= FEW_REFLECTORS {
        // A call of faer would take longer than so short a column.
        let v = column(v.as_mat(), 0);
        for col in target.col_iter_mut().map(|col| column_mut(col.as_mat_mut(), 0)) {
            let step = -v.iter().zip(&*col).fold(T::zeroed(), |sum, (v, &x)| sum + conj(v) * x) * weight;
            col.iter_mut().zip(v).for_each(|(x, &v)| *x += v * step);
        }
        return;
    }
    for col in target.col_iter_mut() {
        let step = -pairwise_dot(v, col.rb()) * weight;
        matmul(col.as_mat_mut(), Accum::Add, v.as_mat(), MatRef::from_repeated_ref(&step, 1, 1), one(), Par::Seq);
    }
}

/// Its error grows as the logarithm of the length, not as the length.
fn pairwise_dot<T: Number>(x: ColRef<T>, y: ColRef<T>) -> T {
    if x.nrows() <= LONG_COLUMN {
        return dot::inner_prod(x.transpose(), Conj::Yes, y, Conj::No);
    }
    let half = (x.nrows() / 2).next_multiple_of(LONG_COLUMN);
    pairwise_dot(x.get(..half), y.get(..half)) + pairwise_dot(x.get(half..), y.get(half..))
}

#[derive(Clone, Copy)]
pub(crate) struct BlockReflector<'a, T> {
    pub v: MatRef<'a, T>,
    pub s: MatRef<'a, T>,
}

impl<'a, T: Number> BlockReflector<'a, T> {
    /// The first row of `s` comes with the weights. `spare` has its columns, and twice its rows.
    pub fn new(v: MatRef<'a, T>, mut s: MatMut<'a, T>, spare: MatMut<T>) -> Self {
        let (mut gram, carry) = spare.submatrix_mut(0, 0, 2 * v.ncols(), v.ncols()).split_at_row_mut(v.ncols());
        if v.ncols() > 1 {
            inner_products(Par::Seq, gram.rb_mut(), v, v, carry);
        }
        for j in 0..v.ncols() {
            let (earlier, rest) = s.rb_mut().split_at_col_mut(j);
            let own = column_mut(rest, 0);
            let weight = own[0];
            own.fill(T::zeroed());
            own[j] = weight;
            for i in 0..j {
                let factor = -gram[(i, j)] * weight;
                own.iter_mut().zip(&column(earlier.rb(), i)[..=i]).for_each(|(own, &s)| *own += s * factor);
            }
        }
        Self { v, s: s.into_const() }
    }

    /// Multiplies `target` on the left. `spare` has its columns, and twice as many rows as the block has reflectors.
    pub fn apply(self, adjoint: bool, target: MatMut<T>, spare: MatMut<T>) {
        let count = self.v.ncols();
        if count == 1 {
            return reflect(self.v.col(0), self.s[(0, 0)], target);
        }
        let (mut shadow, mut step) = spare.submatrix_mut(0, 0, 2 * count, target.ncols()).split_at_row_mut(count);
        inner_products(Par::Seq, shadow.rb_mut(), self.v, target.rb(), step.rb_mut());
        if adjoint {
            matmul(step.rb_mut(), Accum::Replace, self.s.adjoint(), shadow.rb(), one(), Par::Seq);
        } else {
            matmul(step.rb_mut(), Accum::Replace, self.s, shadow.rb(), one(), Par::Seq);
        }
        matmul(target, Accum::Add, self.v, step.rb(), -one::<T>(), Par::Seq);
    }
}

/// The top left corner of a matrix that is otherwise the identity.
pub(crate) struct Corner<'a, T> {
    pub order: usize,
    /// Writes these of its columns.
    pub write: &'a (dyn Fn(MatMut<T>, Range<usize>) + Sync),
}

/// A product `Q` of reflectors.
#[derive(Clone, Copy)]
pub(crate) struct Reflectors<'a, T> {
    /// Unit lower trapezoidal.
    pub v: MatRef<'a, T>,
    /// The `S` of each block, side by side.
    pub s: MatRef<'a, T>,
}

impl<'a, T: Number> Reflectors<'a, T> {
    /// The shape of `s` for `count` reflectors.
    pub fn factors_shape(count: usize) -> (usize, usize) {
        (if count <= FEW_REFLECTORS { 1 } else { panel_width::<T>(count) }, count)
    }

    /// The first row of `s` comes with the weights.
    pub fn new(v: MatRef<'a, T>, mut s: MatMut<'a, T>, workspaces: &mut Workspaces<T>) -> Self {
        let width = s.nrows();
        share(workspaces.each(), column_blocks(s.rb_mut(), width), |workspace, (block, s)| {
            BlockReflector::new(
                v.get(block.start.., block.clone()),
                s.subrows_mut(0, block.len()),
                workspace.spare.rb_mut(),
            );
        });
        Self { v, s: s.into_const() }
    }

    /// Each block, with the first row that it touches.
    pub fn blocks(self) -> impl DoubleEndedIterator<Item = (usize, BlockReflector<'a, T>)> {
        blocks(self.s.ncols(), self.s.nrows()).map(move |block| {
            (
                block.start,
                BlockReflector { v: self.v.get(block.start.., block.clone()), s: self.s.get(..block.len(), block) },
            )
        })
    }

    /// Writes the leading columns of `diag(I, Q) diag(corner, I)`.
    pub fn write(self, corner: Option<Corner<T>>, workspaces: &mut Workspaces<T>, out: MatMut<T>) {
        let (rows, order) = (out.nrows(), corner.as_ref().map_or(0, |corner| corner.order));
        let (unreflected, width) = (rows - self.v.nrows(), workspaces.width_for(out.ncols()));
        // The last columns are the most work.
        let count = out.ncols();
        share(workspaces.each(), column_blocks(out.reverse_cols_mut(), width), |workspace, (from_end, out)| {
            let (cols, out) = (count - from_end.end..count - from_end.start, out.reverse_cols_mut());
            let mut own = workspace.columns.rb_mut().submatrix_mut(0, 0, rows, cols.len());
            set_identity_columns(own.rb_mut(), cols.start);
            if let Some(corner) = corner.as_ref().filter(|_| cols.start < order) {
                let cols = cols.start..cols.end.min(order);
                (corner.write)(own.rb_mut().submatrix_mut(0, 0, order, cols.len()), cols);
            }
            for (first, block) in self.blocks().rev() {
                // Columns of the identity to the left of a block are zero in all the rows that it touches.
                let first = unreflected + first;
                let untouched = if cols.start < order { 0 } else { first.saturating_sub(cols.start) };
                if untouched < cols.len() {
                    block.apply(false, own.rb_mut().get_mut(first.., untouched..), workspace.spare.rb_mut());
                }
            }
            copy(out, own.rb());
        });
    }
}

/// Each thread's memory for applying reflectors.
pub(crate) struct Workspaces<'a, T> {
    columns: MatMut<'a, T>,
    spare: MatMut<'a, T>,
    threads: usize,
}

pub(crate) struct Workspace<'a, T> {
    pub columns: MatMut<'a, T>,
    pub spare: MatMut<'a, T>,
}

impl<'a, T: Number> Workspaces<'a, T> {
    /// What [`Self::new`] takes for up to `count` reflectors, and outputs of up to `rows` by `cols`.
    pub fn shapes(par: Par, count: usize, rows: usize, cols: usize) -> [(usize, usize); 2] {
        let (block, threads) = (panel_width::<T>(count).max(48).min(count), Self::threads(par, count, cols));
        let width = cols.div_ceil(threads).min(WIDEST_STRIP).next_multiple_of(TILE).min(cols).max(1);
        [(if cols == 0 { 0 } else { rows }, width * threads), (2 * block, block.max(WIDEST_STRIP) * threads)]
    }

    pub fn new(par: Par, count: usize, cols: usize, [columns, spare]: [MatMut<'a, T>; 2]) -> Self {
        Self { columns, spare, threads: Self::threads(par, count, cols) }
    }

    fn threads(par: Par, count: usize, cols: usize) -> usize {
        par.degree().min(count.max(cols) / 32).max(1)
    }

    /// Splits `cols` evenly between the threads.
    pub fn width_for(&self, cols: usize) -> usize {
        cols.div_ceil(cols.div_ceil(WIDEST_STRIP).max(1).next_multiple_of(self.threads)).max(1).next_multiple_of(TILE)
    }

    pub fn each(&mut self) -> impl ExactSizeIterator<Item = Workspace<'_, T>> {
        let [columns, spare] = [self.columns.rb_mut(), self.spare.rb_mut()].map(|a| {
            let width = a.ncols() / self.threads;
            column_blocks(a, width)
        });
        columns.zip(spare).map(|((_, columns), (_, spare))| Workspace { columns, spare })
    }
}
