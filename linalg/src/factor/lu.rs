//! LU with partial pivoting, where each item picks its own pivots. Its two orders of work give the same bits.

use super::exchange::{exchange, row_number, update_and_exchange};
use super::prelude::*;
use crate::mat::loops::is_tiny;

/// A unit lower `L` and an upper `U`, whose product is the matrix with its rows in another order.
#[derive(Debug)]
pub struct LuFactors<T: Field, N: Dim> {
    /// See [`Self::IS_RIGHT_LOOKING`] for the order of the rows of `L`.
    pub(super) packed: Mat<T, N, N>,
    /// The row that each step exchanged with its own.
    pivots: Vector<Int<T>, N>,
    /// Whether it took an odd number of exchanges.
    pub(super) odd: Mask<T>,
    input: Option<Symbols>,
}

impl<T: Field, N: Dim> Lanewise for LuFactors<T, N> {
    type Real = T::Real;
}

#[lanewise]
impl<T: Field, N: Dim> Mat<T, N, N> {
    /// Factors a matrix. Pivots are chosen by `|re| + |im|`.
    ///
    /// One that is zero, NaN, or nothing but the rounding error of the sum that made it is `Singular`.
    pub fn lu(self) -> Checked<LuFactors<T, N>> {
        let (n, (mut factors, regular)) = (self.order(), self.eliminate());
        let is_lost = factors.has_lost_pivot();
        if n > 1 && is_lost.rarely() {
            // For the determinant.
            factors.packed[(n - 1, n - 1)] = select::<T>(is_lost, T::zero(), factors.packed[(n - 1, n - 1)]);
        }
        require(regular & !is_lost, Failure::Singular)?;
        factors
    }

    /// The factors, and the items in which no pivot is zero or NaN.
    pub(super) fn eliminate(self) -> (LuFactors<T, N>, Mask<T>) {
        apart_unless_fixed::<T::Real, _, _>(self.dims().0, move || {
            let pivots = Mat::zeros(self.dims().0, Const);
            let mut factors = LuFactors { input: self.for_rule(), packed: self, pivots, odd: false.into() };
            let regular =
                if const { LuFactors::<T, N>::IS_RIGHT_LOOKING } { factors.right_looking() } else { factors.crout() };
            (factors, regular)
        })
    }
}

#[lanewise]
impl<T: Field, N: Dim> LuFactors<T, N> {
    /// Lanes this wide take only low orders, where some item picks nearly every row. Exchanges then store every entry
    /// anyway, so each step updates them all on the way. As in LINPACK, later exchanges leave a column of `L` alone.
    const IS_RIGHT_LOOKING: bool = !T::COMPLEX && !is_tiny::<N>() && size_of::<T::Real>() >= 64;

    /// Each entry is one dot product, and is stored once.
    fn crout(&mut self) -> Mask<T> {
        let (n, dim, mut regular) = (self.packed.order(), self.packed.dims().0, Mask::<T>::from(true));
        unrolled(dim, |k| {
            sums(
                dim,
                &mut self.packed,
                k..n,
                0..k,
                |a, i| a[(i, k)],
                |a, i, p, sum| (-a[(i, p)]).mul_add(a[(p, k)], sum),
                |a, i, sum| a[(i, k)] = sum,
            );
            let size = self.choose_pivot(k, |a, i| a[(i, k)], |_, _| {});
            regular = regular & size.gt(Ring::zero());
            let a = &mut self.packed;
            exchange(a, (k, self.pivots[k]), n);
            let divisor = divisor(a[(k, k)], size);
            for i in k + 1..n {
                a[(i, k)] = a[(i, k)].divide(divisor);
            }
            sums(
                dim,
                a,
                k + 1..n,
                0..k,
                |a, j| a[(k, j)],
                |a, j, p, sum| (-a[(k, p)]).mul_add(a[(p, j)], sum),
                |a, j, sum| a[(k, j)] = sum,
            );
        });
        regular
    }

    /// Each step first makes the update that the one before left to it. The first adds -0, which changes no real.
    fn right_looking(&mut self) -> Mask<T> {
        let (n, mut regular) = (self.packed.order(), Mask::<T>::from(true));
        let mut multipliers = Vector::<T, N>::zeros(self.packed.dims().0, Const);
        for k in 0..n {
            let above = if k == 0 { T::zero() } else { self.packed[(k - 1, k)] };
            let updated = |a: &mut Mat<T, N, N>, i: usize| {
                let entry = (-multipliers[i]).mul_add(above, a[(i, k)]);
                a[(i, k)] = entry;
                entry
            };
            let top = updated(&mut self.packed, k);
            let mut pivot = top;
            let size = self.choose_pivot(k, updated, |leads, entry| pivot = select::<T>(leads, entry, pivot));
            regular = regular & size.gt(Ring::zero());
            let (a, row, divisor) = (&mut self.packed, self.pivots[k], divisor(pivot, size));
            update_and_exchange(a, (k, row), k + 1, |i| multipliers[i]);
            a[(k, k)] = pivot;
            for i in k + 1..n {
                let multiplier = select::<T>(row.eq(row_number::<T>(i)), top, a[(i, k)]).divide(divisor);
                (multipliers[i], a[(i, k)]) = (multiplier, multiplier);
            }
        }
        regular
    }

    /// Notes the pivot's row, and gives its size. `offer` learns in which items each `entry` under the diagonal leads.
    fn choose_pivot(
        &mut self,
        k: usize,
        entry: impl Fn(&mut Mat<T, N, N>, usize) -> T,
        mut offer: impl FnMut(Mask<T>, T),
    ) -> T::Real {
        let (mut largest, mut row) = (self.packed[(k, k)].abs1(), row_number::<T>(k));
        for i in k + 1..self.packed.order() {
            let next = entry(&mut self.packed, i);
            let size = next.abs1();
            let leads = size.gt(largest);
            offer(leads, next);
            (row, largest) = (select::<Int<T>>(leads, row_number::<T>(i), row), largest.max(size));
        }
        (self.pivots[k], self.odd) = (row, select(row.eq(row_number::<T>(k)), self.odd, !self.odd));
        largest
    }

    /// `packed` or its like, with the rows of `L` in the order of those of `L * U`.
    pub(super) fn settled<X: Ring<Real = T::Real>>(&self, mut packed: Mat<X, N, N>) -> Mat<X, N, N> {
        if const { Self::IS_RIGHT_LOOKING } {
            for k in 1..packed.order() {
                exchange(&mut packed, (k, self.pivots[k]), k);
            }
        }
        packed
    }

    /// Puts the rows of `x` in the order of those of `L * U`.
    fn reordered<X: Ring<Real = T::Real>, K: Dim>(&self, mut x: Mat<X, N, K>) -> Mat<X, N, K> {
        assert!(x.rows() == self.packed.order(), "the numbers of rows differ");
        let cols = x.cols();
        unrolled(x.dims().0, |k| exchange(&mut x, (k, self.pivots[k]), cols));
        x
    }

    fn row_order(&self) -> Vector<Int<T>, N> {
        self.reordered(Mat::from_fn(self.packed.dims().0, Const, |i, _| row_number::<T>(i)))
    }

    /// `L` without its diagonal and `U` in one matrix, and the row order: row `i` of `L * U` is row `order[i]` of the matrix.
    pub fn into_packed(self) -> (Mat<T, N, N>, Vector<Int<T>, N>) {
        let order = self.row_order();
        if const { Self::IS_RIGHT_LOOKING } {
            return (self.settled(self.packed.clone()), order);
        }
        if const { has_rules::<T::Real>() }
            && let Some(input) = self.input
        {
            let (mut packed, mut numbers) = (held(self.packed), order.map(|row| T::from_real(row.to_float())));
            follow(Routine::Lu, &[input], &mut [&mut packed, &mut numbers]);
            return (packed, order);
        }
        (self.packed, order)
    }

    /// Solves `matrix * x = rhs`.
    pub fn solve<K: Dim>(&self, rhs: Mat<T, N, K>) -> Mat<T, N, K> {
        self.ruled(Routine::Solve(None), rhs.for_rule(), self.past_upper(self.past_lower(rhs)))
    }

    fn past_lower<K: Dim>(&self, mut x: Mat<T, N, K>) -> Mat<T, N, K> {
        let (a, cols) = (&self.packed, x.cols());
        if const { !Self::IS_RIGHT_LOOKING } {
            x = self.reordered(x);
            x.substitute_down(|i, k| a[(i, k)], |_| None);
        } else if a.order() > 0 {
            assert!(x.rows() == a.order(), "the numbers of rows differ");
            exchange(&mut x, (0, self.pivots[0]), cols);
            for k in 1..a.order() {
                update_and_exchange(&mut x, (k, self.pivots[k]), 0, |i| a[(i, k - 1)]);
            }
        }
        x
    }

    fn past_upper<K: Dim>(&self, mut x: Mat<T, N, K>) -> Mat<T, N, K> {
        x.substitute_up(|i, k| self.packed[(i, k)], |i| Some(self.packed[(i, i)]));
        x
    }

    /// A result of the factors takes its derivative straight from the matrix, which is less work.
    fn ruled<K: Dim>(&self, routine: Routine, rhs: Option<Symbols>, mut result: Mat<T, N, K>) -> Mat<T, N, K> {
        if const { has_rules::<T::Real>() }
            && let Some(input) = self.input.filter(|_| wants_rules())
        {
            result = held(result);
            follow(routine, &Vec::from_iter([input].into_iter().chain(rhs)), &mut [&mut result]);
        }
        result
    }

    /// The inverse of the matrix.
    pub fn inverse(&self) -> Mat<T, N, N> {
        self.ruled(Routine::Inverse, None, self.past_upper(self.identity_past_lower()))
    }

    /// As `past_lower`, but a permutation is quicker to write than to make by exchanges.
    pub(super) fn identity_past_lower(&self) -> Mat<T, N, N> {
        let ((dim, _), order) = (self.packed.dims(), self.row_order());
        let mut x = Mat::from_fn(dim, dim, |i, j| select::<T>(order[i].eq(row_number::<T>(j)), T::one(), T::zero()));
        let settled = if const { Self::IS_RIGHT_LOOKING } { &self.settled(self.packed.clone()) } else { &self.packed };
        x.substitute_down(|i, k| settled[(i, k)], |_| None);
        x
    }
}

/// Under a zero pivot all is zero, and stays so for the determinant.
#[lanewise]
fn divisor<T: Field>(pivot: T, size: T::Real) -> T::Divisor {
    select::<T>(size.eq(Ring::zero()), T::one(), pivot).divisor()
}
