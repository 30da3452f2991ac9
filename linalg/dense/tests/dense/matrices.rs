//! Seeded matrices, ordinary and awkward.

use faer::Mat;

use crate::support::{Number, Wide, adjoint, c128, map, product, rounded, scaled};

/// A linear congruential generator, with Knuth's constants.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0
    }

    /// Uniform in `[-1, 1)`.
    fn real(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 52) as f64 - 1.0
    }

    pub fn matrix<T: Number>(&mut self, m: usize, n: usize) -> Wide {
        Mat::from_fn(m, n, |_, _| T::narrow(c128::new(self.real(), self.real())).widen())
    }

    /// `a` times a few random reflections.
    fn mixed<T: Number>(&mut self, mut a: Wide) -> Wide {
        for _ in 0..3 {
            let v = self.matrix::<T>(a.ncols(), 1);
            let (av, length) = (product(&a, &v), product(&adjoint(&v), &v)[(0, 0)].re);
            a = map(&a, |i, j, x| x - av[(i, 0)] * v[(j, 0)].conj() * (2.0 / length));
        }
        a
    }

    /// A matrix with the given singular values, self-adjoint if it is square.
    fn with_spectrum<T: Number>(&mut self, m: usize, n: usize, value: impl Fn(usize) -> f64) -> Wide {
        let diagonal = real_matrix(m, n, |i, j| if i == j { value(i) } else { 0.0 });
        let half_mixed = Random(self.0).mixed::<T>(adjoint(&diagonal));
        self.mixed::<T>(adjoint(&half_mixed))
    }

    /// Named matrices that have troubled one factorisation or another.
    pub fn awkward<T: Number>(&mut self, m: usize, n: usize) -> Vec<(String, Wide)> {
        let (a, size) = (self.matrix::<T>(m, n), m.min(n) as f64);
        let grade = |i: usize, len: usize| T::EPSILON.powf(2.0 * i as f64 / len as f64);
        let band = |diagonal: &dyn Fn(usize) -> f64, beside: &dyn Fn(usize) -> f64| {
            real_matrix(m, n, |i, j| match i.abs_diff(j) {
                0 => diagonal(i),
                1 => beside(i.min(j)),
                _ => 0.0,
            })
        };
        let cases = [
            ("random", a.clone()),
            ("huge", scaled(&a, T::HUGE)),
            ("tiny", scaled(&a, T::HUGE.recip())),
            ("small", scaled(&a, 1e-6)),
            ("near overflow", scaled(&a, T::MAX / (2 * (m + n)) as f64)),
            ("near underflow", scaled(&a, 4.0 * T::MIN_POSITIVE)),
            ("zero", real_matrix(m, n, |_, _| 0.0)),
            ("constant", real_matrix(m, n, |_, _| 1.0)),
            ("identity", real_matrix(m, n, |i, j| f64::from(i == j))),
            ("shift", real_matrix(m, n, |i, j| f64::from(i == j + 1))),
            ("triangle of ones", real_matrix(m, n, |i, j| f64::from(i <= j))),
            ("chessboard", real_matrix(m, n, |i, j| ((i + j) % 2) as f64)),
            ("blocks of ones", real_matrix(m, n, |i, j| f64::from(i / 7 == j / 7))),
            ("dense bits", map(&a, |_, _, x| f64::from(x.re > 0.0).into())),
            ("sparse bits", map(&a, |_, _, x| f64::from(x.re > 1.0 - 2.0 / size).into())),
            ("hilbert", real_matrix(m, n, |i, j| 1.0 / (i + j + 1) as f64)),
            ("nearly equal columns", map(&a, |i, _, x| a[(i, 0)] + x * (8.0 * m as f64 * T::EPSILON))),
            ("graded rows", map(&a, |i, _, x| x * grade(i, m))),
            ("graded downwards", map(&a, |i, j, x| x * grade(i, m) * grade(j, n))),
            ("graded upwards", map(&a, |i, j, x| x * grade(m - i, m) * grade(n - j, n))),
            ("rank three", product(&self.matrix::<T>(m, 3), &self.matrix::<T>(3, n))),
            ("ill-conditioned", self.with_spectrum::<T>(m, n, |i| grade(i, m.min(n)))),
            ("one cluster", self.with_spectrum::<T>(m, n, |i| 1.0 + i as f64 * T::EPSILON)),
            ("three clusters", self.with_spectrum::<T>(m, n, |i| (i % 3) as f64)),
            ("second difference", band(&|_| 2.0, &|_| -1.0)),
            ("wilkinson", band(&|i| (i as f64 - (size / 2.0).floor()).abs(), &|_| 1.0)),
            (
                "glued wilkinson",
                band(&|i| (i % 21).abs_diff(10) as f64, &|i| if i % 21 == 20 { T::EPSILON.sqrt() } else { 1.0 }),
            ),
        ];
        cases.map(|(name, a)| (format!("{name} {m}x{n}"), rounded::<T>(&a))).into()
    }
}

pub fn real_matrix(m: usize, n: usize, f: impl Fn(usize, usize) -> f64) -> Wide {
    Mat::from_fn(m, n, |i, j| f(i, j).into())
}

/// The self-adjoint matrix that the lower triangle of `a` stands for.
pub fn self_adjoint(a: &Wide) -> Wide {
    map(a, |i, j, x| {
        if i == j {
            x.re.into()
        } else if i > j {
            x
        } else {
            a[(j, i)].conj()
        }
    })
}

/// `a` with NaN wherever a self-adjoint matrix is not read.
pub fn with_unread_nan(a: &Wide) -> Wide {
    map(a, |i, j, x| c128::new(if i < j { f64::NAN } else { x.re }, if i <= j { f64::NAN } else { x.im }))
}
