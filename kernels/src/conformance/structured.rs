//! Matrices with structure, which meet the ties, zeros and repeated values that random ones never do.

use super::values::Random;
use crate::dtype::{DType, c128};

macro_rules! families {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A kind of matrix. Those that are made from their singular values are Hermitian half the time, if square.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Family {
            $($(#[$doc])* $name,)*
        }

        impl Family {
            /// All of them.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

families! {
    /// Independent entries.
    Random,
    /// Whole numbers from -2 to 2.
    SmallIntegers,
    /// Zeros and ones, at any density.
    ZerosAndOnes,
    /// One number throughout.
    Constant,
    /// One entry of modulus 1 in each row and column.
    Permutation,
    /// Each row is the one above, moved along by one.
    Circulant,
    /// A corner of a Hadamard matrix.
    Walsh,
    /// Random, but for some rows and columns of zeros.
    ZeroLines,
    /// A product of thin factors.
    LowRank,
    /// All singular values are 1.
    Orthogonal,
    /// Singular values in a few groups, within each a few ε apart.
    Clustered,
    /// The identity, give or take a few ε.
    NearIdentity,
    /// Singular values that fall evenly to about ε.
    IllConditioned,
    /// Three diagonals of ones, zeros and numbers near rounding error.
    Banded,
    /// Jordan blocks, half the time in another basis.
    Defective,
    /// Rows, columns or both that shrink from first to last.
    GradedDown,
    /// The same from last to first.
    GradedUp,
    /// The same in no order.
    MixedUnits,
}

/// A seeded source of structured matrices, with entries no larger than about 2.
pub struct Structured {
    random: Random,
    dtype: DType,
    cols: usize,
    entries: Vec<c128>,
    /// A number for each row and column.
    lines: Vec<c128>,
}

impl Structured {
    /// For matrices that suit a floating-point `dtype`. They are not rounded to it.
    pub fn new(dtype: DType, seed: u64) -> Self {
        Self { random: Random(seed), dtype, cols: 0, entries: Vec::new(), lines: Vec::new() }
    }

    /// From 0 up to 1.
    pub fn fraction(&mut self) -> f64 {
        self.random.below(usize::MAX) as f64 / (usize::MAX as f64).next_up()
    }

    /// A matrix, row by row.
    pub fn draw(&mut self, family: Family, rows: usize, cols: usize) -> &[c128] {
        self.cols = cols;
        self.entries.resize(rows * cols, 0.0.into());
        if !self.entries.is_empty() {
            self.shape(family, rows, cols);
        }
        &self.entries
    }

    fn shape(&mut self, family: Family, rows: usize, cols: usize) {
        let (short, epsilon, level) = (rows.min(cols), self.dtype.epsilon(), self.fraction());
        match family {
            Family::Random => self.fill(|it, _, _| it.number()),
            Family::SmallIntegers => self.fill(|it, _, _| it.whole()),
            Family::ZerosAndOnes => self.fill(|it, _, _| f64::from(it.fraction() < level).into()),
            Family::Constant => {
                let value = self.number();
                self.fill(|_, _, _| value);
            }
            Family::Permutation => {
                self.fill(|it, i, j| if i != j { 0.0.into() } else { it.phase(level < 0.5) });
                for i in 1..rows {
                    let other = self.random.below(i + 1);
                    (0..cols).for_each(|j| self.entries.swap(i * cols + j, other * cols + j));
                }
            }
            Family::Circulant => {
                self.draw_lines(cols, |it, _| if level < 0.5 { it.whole() } else { it.number() });
                self.fill(|it, i, j| it.lines[(j + cols - i % cols) % cols]);
            }
            Family::Walsh => self.fill(|_, i, j| if (i & j).count_ones() % 2 == 0 { 1.0 } else { -1.0 }.into()),
            Family::ZeroLines => {
                self.draw_lines(rows + cols, |it, _| f64::from(it.fraction() > level / 2.0).into());
                self.fill(|it, i, j| it.number() * it.lines[i] * it.lines[rows + j]);
            }
            Family::LowRank => {
                let rank = 1 + self.random.below((short - 1).max(1));
                self.fill(|_, _, _| 0.0.into());
                for _ in 0..rank {
                    self.draw_lines(rows + cols, |it, _| if level < 0.5 { it.whole() } else { it.number() });
                    let shrink = c128::from(0.5 / rank.next_power_of_two() as f64);
                    self.fill(|it, i, j| it.entries[i * cols + j] + it.lines[i] * it.lines[rows + j] * shrink);
                }
            }
            Family::Orthogonal => self.stir(rows, |_, _| 1.0),
            Family::Clustered => self.stir(rows, |it, _| {
                it.random.pick(&[1.0, 1.0, level, 0.0]) * (1.0 + it.random.below(8) as f64 * epsilon)
            }),
            Family::NearIdentity => {
                let spread = c128::from(epsilon * 64.0_f64.powf(level) / 4.0);
                self.fill(|it, i, j| it.number() * spread + f64::from(i == j).into());
            }
            Family::IllConditioned => self.stir(rows, |_, k| epsilon.powf((0.5 + level) * k as f64 / short as f64)),
            Family::Banded => {
                let sizes = [0.0, 1.0, 1.0, 1.0, level, epsilon, 3.0 * epsilon, epsilon.sqrt(), epsilon * epsilon];
                let below = self.random.below(2);
                let in_band = |i: usize, j: usize| j <= i + 1 && i <= j + below;
                self.fill(|it, i, j| if in_band(i, j) { it.random.pick(&sizes) } else { 0.0 }.into());
            }
            Family::Defective => {
                let values = [self.whole(), self.number()];
                self.draw_lines(short + 1, |it, _| values[usize::from(it.random.one_in(4))]);
                self.fill(|it, i, j| match j.wrapping_sub(i) {
                    0 => it.lines[i],
                    1 => f64::from(!it.random.one_in(4)).into(),
                    _ => 0.0.into(),
                });
                if level < 0.5 {
                    self.reflect(rows, true);
                }
            }
            Family::GradedDown | Family::GradedUp | Family::MixedUnits => self.grade(family, rows, level),
        }
    }

    fn grade(&mut self, family: Family, rows: usize, level: f64) {
        let (cols, least) = (self.cols, self.dtype.epsilon().powf(level));
        self.draw_lines(rows.max(cols), |it, k| {
            let along = k as f64 / (rows.max(cols) - 1).max(1) as f64;
            let depth = match family {
                Family::GradedDown => along,
                Family::GradedUp => 1.0 - along,
                _ => it.fraction(),
            };
            least.powf(depth).into()
        });
        let (of_rows, of_cols) = self.random.pick(&[(true, false), (false, true), (true, true)]);
        self.fill(|it, i, j| {
            let weight = |applies: bool, k: usize| if applies { it.lines[k].re } else { 1.0 };
            let weight = weight(of_rows, i) * weight(of_cols, j);
            it.number() * weight.into()
        });
    }

    /// Hides a diagonal matrix behind reflections.
    fn stir(&mut self, rows: usize, mut value: impl FnMut(&mut Self, usize) -> f64) {
        self.fill(|it, i, j| if i == j { value(it, i) } else { 0.0 }.into());
        let is_similarity = self.random.one_in(2);
        (0..2).for_each(|_| self.reflect(rows, is_similarity));
    }

    /// Applies a random reflection to each side, and the same to both of a square if it `is_similarity`.
    fn reflect(&mut self, rows: usize, is_similarity: bool) {
        let cols = self.cols;
        for (is_left, len, count) in [(true, rows, cols), (false, cols, rows)] {
            if is_left || !is_similarity || rows != cols {
                self.draw_lines(len, |it, _| it.number());
            } else {
                self.lines.iter_mut().for_each(|entry| *entry = entry.conj());
            }
            let weight = 2.0 / self.lines.iter().map(|&z| (z * z.conj()).re).sum::<f64>();
            for line in 0..count {
                let place = |k: usize| if is_left { k * cols + line } else { line * cols + k };
                let terms = (0..len).map(|k| self.lines[k].conj() * self.entries[place(k)]);
                let step = terms.fold(c128::from(0.0), |sum, term| sum + term) * weight.into();
                (0..len).for_each(|k| self.entries[place(k)] = self.entries[place(k)] - self.lines[k] * step);
            }
        }
    }

    fn fill(&mut self, mut entry: impl FnMut(&mut Self, usize, usize) -> c128) {
        for i in 0..self.entries.len() / self.cols {
            for j in 0..self.cols {
                self.entries[i * self.cols + j] = entry(self, i, j);
            }
        }
    }

    fn draw_lines(&mut self, len: usize, mut entry: impl FnMut(&mut Self, usize) -> c128) {
        self.lines.clear();
        for k in 0..len {
            let own = entry(self, k);
            self.lines.push(own);
        }
    }

    fn parts(&mut self, mut part: impl FnMut(&mut Self) -> f64) -> c128 {
        c128::new(part(self), if self.dtype.is_complex() { part(self) } else { 0.0 })
    }

    fn number(&mut self) -> c128 {
        self.parts(|it| 2.0 * it.fraction() - 1.0)
    }

    fn whole(&mut self) -> c128 {
        self.parts(|it| it.random.below(5) as f64 - 2.0)
    }

    fn phase(&mut self, is_one: bool) -> c128 {
        let quarters = [c128::new(1.0, 0.0), c128::new(-1.0, 0.0), c128::new(0.0, 1.0), c128::new(0.0, -1.0)];
        quarters[if is_one { 0 } else { self.random.below(if self.dtype.is_complex() { 4 } else { 2 }) }]
    }
}
