//! LU with partial pivoting, where each item picks its own pivots.

use super::prelude::*;
use crate::mat::loops::is_tiny;

/// Rows that some item picked as its pivot are exchanged this many at a time.
const MOST_PICKS: usize = 16;

/// A unit lower `L` and an upper `U`, whose product is the matrix with its rows in another order.
#[derive(Debug)]
pub struct LuFactors<T: Field, N: Dim> {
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
        let is_lost = factors.packed.has_lost_pivot();
        if n > 1 && is_lost.rarely() {
            // For the determinant.
            factors.packed[(n - 1, n - 1)] = select::<T>(is_lost, T::zero(), factors.packed[(n - 1, n - 1)]);
        }
        require(regular & !is_lost, Failure::Singular)?;
        factors
    }

    /// The factors, and the items in which no pivot is zero or NaN.
    pub(super) fn eliminate(self) -> (LuFactors<T, N>, Mask<T>) {
        let (n, dim, mut regular) = (self.order(), self.dims().0, Mask::<T>::from(true));
        let pivots = Mat::zeros(dim, Const);
        let mut factors = LuFactors { input: self.for_rule(), packed: self, pivots, odd: false.into() };
        // Crout's order: each entry is one dot product, and is stored once.
        unrolled(dim, |k| {
            sums(
                dim,
                &mut factors.packed,
                k..n,
                0..k,
                |a, i| a[(i, k)],
                |a, i, p, sum| (-a[(i, p)]).mul_add(a[(p, k)], sum),
                |a, i, sum| a[(i, k)] = sum,
            );
            let size = factors.pivot(k);
            regular = regular & size.gt(Ring::zero());
            let a = &mut factors.packed;
            // Under a zero pivot all is zero, and stays so for the determinant.
            let divisor = select::<T>(size.eq(Ring::zero()), T::one(), a[(k, k)]).divisor();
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
        (factors, regular)
    }
}

#[lanewise]
impl<T: Field, N: Dim> LuFactors<T, N> {
    /// Brings the largest entry of column `k` onto the diagonal, and gives its size.
    fn pivot(&mut self, k: usize) -> T::Real {
        let n = self.packed.order();
        let (mut largest, mut row) = (self.packed[(k, k)].abs1(), row_number::<T>(k));
        for i in k + 1..n {
            let size = self.packed[(i, k)].abs1();
            row = select::<Int<T>>(size.gt(largest), row_number::<T>(i), row);
            largest = largest.max(size);
        }
        (self.pivots[k], self.odd) = (row, select(row.eq(row_number::<T>(k)), self.odd, !self.odd));
        exchange(&mut self.packed, k, row);
        largest
    }

    /// Puts the rows of `x` in the order of those of `L * U`.
    fn reordered<X: Ring<Real = T::Real>, K: Dim>(&self, mut x: Mat<X, N, K>) -> Mat<X, N, K> {
        assert!(x.rows() == self.packed.order(), "the numbers of rows differ");
        unrolled(x.dims().0, |k| exchange(&mut x, k, self.pivots[k]));
        x
    }

    fn row_order(&self) -> Vector<Int<T>, N> {
        self.reordered(Mat::from_fn(self.packed.dims().0, Const, |i, _| row_number::<T>(i)))
    }

    /// `L` without its diagonal and `U` in one matrix, and the row order: row `i` of `L * U` is row `order[i]` of the matrix.
    pub fn into_packed(self) -> (Mat<T, N, N>, Vector<Int<T>, N>) {
        let order = self.row_order();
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
        self.ruled(Routine::Solve(None), rhs.for_rule(), self.substitute(self.reordered(rhs)))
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
        self.ruled(Routine::Inverse, None, self.substitute(self.permutation()))
    }

    pub(super) fn permutation(&self) -> Mat<T, N, N> {
        let ((dim, _), order) = (self.packed.dims(), self.row_order());
        Mat::from_fn(dim, dim, |i, j| select::<T>(order[i].eq(row_number::<T>(j)), T::one(), T::zero()))
    }

    fn substitute<K: Dim>(&self, mut x: Mat<T, N, K>) -> Mat<T, N, K> {
        let a = &self.packed;
        assert!(x.rows() == a.order());
        x.substitute_down(|i, k| a[(i, k)], |_| None);
        x.substitute_up(|i, k| a[(i, k)], |i| Some(a[(i, i)]));
        x
    }
}

/// No square matrix that fits in memory has too many rows, so the loops are spared a check.
#[lanewise]
fn row_number<T: Lanewise>(row: usize) -> Int<T> {
    i64::from(row as i32 & i32::MAX).into()
}

/// Exchanges row `k` with each item's `row`, which is not above it.
#[lanewise]
fn exchange<T: Ring, N: Dim, C: Dim>(matrix: &mut Mat<T, N, C>, k: usize, row: Int<T>) {
    let n = matrix.rows();
    if const { is_tiny::<N>() } {
        for i in k + 1..n {
            matrix.swap_rows_if(row.eq(row_number::<T>(i)), k, i);
        }
    } else if matrix.cols() == 1 {
        let mut entry = matrix[(k, 0)];
        for (i, other) in matrix.entries_mut().iter_mut().enumerate().skip(k + 1) {
            (entry, *other) = select(row.eq(row_number::<T>(i)), (*other, entry), (entry, *other));
        }
        matrix[(k, 0)] = entry;
    } else {
        // Listing the rows that any item picked takes no branch that could be mispredicted.
        let mut next = k + 1;
        while next < n {
            let (mut picks, mut count) = ([0; MOST_PICKS], 0);
            while next < n && count < MOST_PICKS {
                picks[count] = next as u32;
                (count, next) = (count + usize::from(row.eq(row_number::<T>(next)).maybe()), next + 1);
            }
            exchange_among(matrix, k, row, &picks[..count]);
        }
    }
}

/// Stores bound this, so a few entries of row `k` stay in registers while they meet all the `picks`.
#[lanewise]
fn exchange_among<T: Ring, N: Dim, C: Dim>(matrix: &mut Mat<T, N, C>, k: usize, row: Int<T>, picks: &[u32]) {
    let mut first = if picks.is_empty() { matrix.cols() } else { 0 };
    macro_rules! blocks {
        ($($entry:ident $ahead:literal),*) => {
            let width = [$($ahead),*].len();
            while first + width <= matrix.cols() {
                let [$(mut $entry),*] = [$(matrix[(k, first + $ahead)]),*];
                for &i in picks {
                    let picked = row.eq(row_number::<T>(i as usize));
                    let other = &mut matrix.row_mut(i as usize)[first..][..width];
                    $(($entry, other[$ahead]) = select(picked, (other[$ahead], $entry), ($entry, other[$ahead]));)*
                }
                $(matrix[(k, first + $ahead)] = $entry;)*
                first += width;
            }
        };
    }
    if const { !matches!(C::FIXED, Some(..4)) } {
        blocks!(a 0, b 1, c 2, d 3);
    }
    blocks!(a 0, b 1);
    blocks!(a 0);
}
