//! Plain reference computations in double precision, which share no code with the library.

use std::fmt;

pub type Number = faer::c64;

#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    entries: &'a [Number],
    pub rows: usize,
    pub cols: usize,
}

impl<'a> Matrix<'a> {
    pub const EMPTY: Self = Self { entries: &[], rows: 0, cols: 0 };

    pub fn new(entries: &'a [Number], rows: usize, cols: usize) -> Self {
        Self { entries, rows, cols }
    }

    #[inline(always)]
    pub fn at(self, i: usize, j: usize) -> Number {
        self.entries[i * self.cols + j]
    }

    pub fn entries(self) -> &'a [Number] {
        self.entries
    }

    pub fn norm(self) -> f64 {
        norm(self.rows, self.cols, |i, j| self.at(i, j))
    }

    pub fn is_upper_triangular(self) -> bool {
        (0..self.rows).all(|i| (0..i.min(self.cols)).all(|j| self.at(i, j) == Number::ZERO))
    }

    pub fn times(self, other: Matrix<'_>) -> Vec<Number> {
        let mut product = vec![Number::ZERO; self.rows * other.cols];
        for (row, factors) in product.chunks_exact_mut(other.cols).zip(self.entries.chunks_exact(self.cols)) {
            for (factor, terms) in factors.iter().zip(other.entries.chunks_exact(other.cols)) {
                row.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
            }
        }
        product
    }

    /// How far its columns are from orthonormal, for each column.
    pub fn loss_of_orthogonality(self) -> f64 {
        let overlap = |i, j| sum(self.rows, |k| self.at(k, i).conj() * self.at(k, j));
        norm(self.cols, self.cols, |i, j| overlap(i, j) - f64::from(i == j)) / (self.cols as f64).sqrt()
    }

    /// Those of elimination with complete pivoting, whose sizes are near the singular values. Each is negated for an
    /// exchange, so their product is the determinant.
    pub fn pivots(self) -> Vec<Number> {
        let (mut a, cols) = (self.entries.to_vec(), self.cols);
        let step = |k: usize| {
            let (mut row, mut col, mut most) = (k, k, 0.0);
            for (i, j) in (k..self.rows).flat_map(|i| (k..cols).map(move |j| (i, j))) {
                if a[i * cols + j].norm_sqr() > most {
                    (row, col, most) = (i, j, a[i * cols + j].norm_sqr());
                }
            }
            (0..cols).for_each(|j| a.swap(k * cols + j, row * cols + j));
            (0..self.rows).for_each(|i| a.swap(i * cols + k, i * cols + col));
            let pivot = a[k * cols + k];
            for i in (k + 1..self.rows).filter(|_| most > f64::MIN_POSITIVE) {
                let multiplier = a[i * cols + k] / pivot;
                (k + 1..cols).for_each(|j| a[i * cols + j] = a[i * cols + j] - multiplier * a[k * cols + j]);
            }
            if (row == k) == (col == k) { pivot } else { -pivot }
        };
        (0..self.rows.min(cols)).map(step).collect()
    }

    /// By scaling and squaring its series, and the size of what is rounded on the way: the largest norm of the squares, or
    /// that of their terms if these cancel, as they do where the matrix is far from normal.
    pub fn exponential(self) -> (Vec<Number>, f64) {
        let (n, squarings) = (self.rows, (2.0 * self.norm()).log2().ceil().clamp(0.0, 1000.0) as i32);
        let mut excess = vec![Number::ZERO; n * n];
        for k in (1..=14).rev() {
            (0..n).for_each(|i| excess[i * n + i] += 1.0);
            excess = self.times(Matrix::new(&excess, n, n));
            excess.iter_mut().for_each(|entry| *entry *= 0.5_f64.powi(squarings) / f64::from(k));
        }
        let mut hump = 1.0_f64;
        for _ in 0..squarings {
            hump = hump.max(Matrix::new(&excess, n, n).norm().powi(2) / n as f64);
            let square = Matrix::new(&excess, n, n).times(Matrix::new(&excess, n, n));
            excess.iter_mut().zip(square).for_each(|(entry, square)| *entry = square + 2.0 * *entry);
            hump = hump.max(Matrix::new(&excess, n, n).norm());
        }
        (0..n).for_each(|i| excess[i * n + i] += 1.0);
        (excess, hump)
    }
}

/// Long sums are taken in halves.
#[inline(always)]
pub fn sum(len: usize, term: impl Fn(usize) -> Number) -> Number {
    fn halves(first: usize, len: usize, term: &impl Fn(usize) -> Number) -> Number {
        match len {
            ..=32 => (first..first + len).map(term).sum(),
            _ => halves(first, len / 2, term) + halves(first + len / 2, len - len / 2, term),
        }
    }
    if len <= 32 { (0..len).map(term).sum() } else { halves(0, len, &term) }
}

#[inline(always)]
pub fn norm(rows: usize, cols: usize, entry: impl Fn(usize, usize) -> Number) -> f64 {
    (0..rows).map(|i| (0..cols).map(|j| entry(i, j).norm_sqr()).sum::<f64>()).sum::<f64>().sqrt()
}

/// As Python reads it.
impl fmt::Display for Matrix<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.entries.len() > 100 {
            return f.write_str("too large to print");
        }
        let entry = |z: &Number| if z.im == 0.0 { format!("{:?}", z.re) } else { format!("{:?}{:+?}j", z.re, z.im) };
        let row = |row: &[Number]| format!("[{}]", Vec::from_iter(row.iter().map(entry)).join(", "));
        write!(f, "[{}]", Vec::from_iter(self.entries.chunks(self.cols).map(row)).join(", "))
    }
}
