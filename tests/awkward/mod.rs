//! Matrices that are hard to factor, and backward errors measured more precisely than they were made.

use opsmith::dtype::{DType, c128};
use opsmith::law::Grid;
use opsmith::registry::Op;
use opsmith::{AnyTensor, Tensor};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Random,
    IllConditioned,
    Graded,
    GradedUpward,
    Clustered,
    RankDeficient,
    Sparse,
    Constant,
}

pub const FAMILIES: [Family; 8] = {
    use Family::*;
    [Random, IllConditioned, Graded, GradedUpward, Clustered, RankDeficient, Sparse, Constant]
};

pub fn epsilon(dtype: DType) -> f64 {
    if dtype.real() == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

/// Seeded matrices of one dtype.
pub struct Source {
    pub dtype: DType,
    pub state: u64,
}

impl Source {
    /// In [-1, 1).
    fn real(&mut self) -> f64 {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    }

    pub fn noise(&mut self, rows: usize, cols: usize) -> Grid {
        Grid::from_fn(rows, cols, |_, _| {
            c128::new(self.real(), if self.dtype.is_complex() { self.real() } else { 0.0 })
        })
    }

    /// `matrix` times a few random reflections from the left, or from both sides.
    pub fn stirred(&mut self, mut matrix: Grid, both_sides: bool) -> Grid {
        for _ in 0..4 {
            let v = self.noise(matrix.rows(), 1);
            let weighted = v.map(|_, _, z| z * (2.0 / v.norm().powi(2)).into()).adjoint();
            let reflect = |matrix: &Grid| matrix - &(&v * &(&weighted * matrix));
            matrix = if both_sides { reflect(&reflect(&matrix).adjoint()) } else { reflect(&matrix) };
        }
        matrix
    }

    /// With `hermitian`, the families that have a spectrum are positive semidefinite.
    pub fn matrix(&mut self, family: Family, rows: usize, cols: usize, hermitian: bool) -> Grid {
        let (count, epsilon) = (rows.min(cols), epsilon(self.dtype));
        let decay = |k: usize, to: f64| to.powf(k as f64 / count.saturating_sub(1).max(1) as f64);
        let (noise, density) = (self.noise(rows, cols), self.real());
        let noise = if hermitian { &noise + &noise.adjoint() } else { noise };
        let value = |k: usize| match family {
            Family::IllConditioned => decay(k, 100.0 * epsilon),
            Family::Clustered => [1.0, 0.5, 1e-3][k % 3] * (1.0 + k as f64 * epsilon),
            _ => f64::from(k < count / 2),
        };
        let grade = |i: usize, j: usize| c128::from(decay(i.min(count), epsilon) * decay(j.min(count), epsilon));
        match family {
            Family::Random => noise,
            Family::Graded => noise.map(|i, j, z| z * grade(i, j)),
            Family::GradedUpward => noise.map(|i, j, z| z * grade(rows - 1 - i, cols - 1 - j)),
            Family::Sparse => noise.map(|_, _, z| f64::from(z.re > 0.6 + 0.35 * density)),
            Family::Constant => noise.map(|_, _, _| density),
            _ => {
                let stirred =
                    self.stirred(Grid::from_fn(rows, cols, |i, j| if i == j { value(i) } else { 0.0 }), hermitian);
                if hermitian { stirred } else { self.stirred(stirred.adjoint(), false).adjoint() }
            }
        }
    }

    /// A matrix of the family as the op wants it, rounded to the dtype.
    pub fn input(&mut self, op: &str, family: Family, rows: usize, cols: usize) -> Grid {
        let matrix = self.matrix(family, rows, cols, matches!(op, "Cholesky" | "SelfAdjointEigV2"));
        let has_spectrum = matches!(family, Family::IllConditioned | Family::Clustered | Family::RankDeficient);
        let matrix = match op {
            "Cholesky" if !has_spectrum => &matrix * &matrix.adjoint(),
            "MatrixTriangularSolve" => matrix.only(|i, j| i >= j),
            _ => matrix,
        };
        let matrix = match op {
            "Cholesky" | "SelfAdjointEigV2" => matrix.map(|i, j, z| {
                if i == j {
                    z.re.into()
                } else if i > j {
                    z
                } else {
                    matrix[(j, i)].conj()
                }
            }),
            _ => matrix,
        };
        self.rounded(&matrix)
    }

    pub fn rounded(&self, matrix: &Grid) -> Grid {
        grids(&stacked(std::slice::from_ref(matrix), self.dtype)).remove(0)
    }
}

pub fn stacked(matrices: &[Grid], dtype: DType) -> AnyTensor {
    let wide = Tensor::from_fn([matrices.len(), matrices[0].rows(), matrices[0].cols()], |[item, i, j]| {
        matrices[item][(i, j)]
    });
    AnyTensor::from(wide.unwrap()).view().cast(dtype).unwrap()
}

/// The items along a tensor's first axis.
pub fn grids(tensor: &AnyTensor) -> Vec<Grid> {
    let [count, rows, cols] = [0, 1, 2].map(|axis| tensor.shape().get(axis).copied().unwrap_or(1));
    let wide = Tensor::<c128>::try_from(tensor.view().cast(DType::C128).unwrap()).unwrap().into_vec();
    (0..count).map(|item| Grid::from_fn(rows, cols, |i, j| wide[(item * rows + i) * cols + j])).collect()
}

/// Each item's outputs, unless it failed.
pub fn run(op: &'static Op, dtype: DType, matrices: &[Grid], rhs: &Grid, full: bool) -> Vec<Option<Vec<Grid>>> {
    let mut call = op.call().input(stacked(matrices, dtype));
    if op.inputs().len() == 2 {
        call = call.input(stacked(std::slice::from_ref(rhs), dtype));
    }
    if full {
        call = call.attr("full_matrices", true);
    }
    let (outputs, statuses) = call.run_with_status().unwrap();
    let (outputs, statuses) =
        (Vec::from_iter(outputs.iter().map(grids)), opsmith::Tensor::<opsmith::Status>::try_from(statuses).unwrap());
    let item = |index: usize| Vec::from_iter(outputs.iter().map(|output| output[index].clone()));
    statuses.as_slice().iter().enumerate().map(|(index, status)| status.is_ok().then(|| item(index))).collect()
}

/// The norm of `a * b - c * d`, from sums in twice the precision (Ogita, Rump and Oishi, 2005).
fn distance(a: &Grid, b: &Grid, c: &Grid, d: &Grid) -> f64 {
    let entry = |i, j| {
        let (mut sums, mut errors) = ([0.0_f64; 2], [0.0; 2]);
        let first = (0..a.cols()).map(|k| (a[(i, k)], b[(k, j)]));
        let second = (0..c.cols()).map(|k| (c[(i, k)] * c128::from(-1.0), d[(k, j)]));
        for (x, y) in first.chain(second) {
            for (part, x, y) in [(0, x.re, y.re), (0, -x.im, y.im), (1, x.re, y.im), (1, x.im, y.re)] {
                if x != 0.0 && y != 0.0 {
                    let (product, before) = (x * y, sums[part]);
                    sums[part] += product;
                    let added = sums[part] - before;
                    errors[part] += x.mul_add(y, -product) + (before - (sums[part] - added)) + (product - added);
                }
            }
        }
        c128::new(sums[0] + errors[0], sums[1] + errors[1])
    };
    Grid::from_fn(a.rows(), b.cols(), entry).norm()
}

/// The relative residual of an op's `outputs`, and their loss of orthogonality, in Frobenius norms.
pub fn errors(op: &str, a: &Grid, rhs: &Grid, outputs: &[Grid]) -> [f64; 2] {
    let ratio = |error: f64, scale: f64| if error == 0.0 { 0.0 } else { error / scale };
    let off = |x: &Grid, y: &Grid, wanted: &Grid| distance(x, y, wanted, &Grid::identity(wanted.cols()));
    let loss = |q: &Grid| ratio(off(&q.adjoint(), q, &Grid::identity(q.cols())), (q.cols() as f64).sqrt());
    let diagonal =
        |values: &Grid, rows, cols| Grid::from_fn(rows, cols, |i, j| if i == j { values[(i, 0)] } else { 0.0.into() });
    match (op, outputs) {
        ("Cholesky", [l]) => [ratio(off(l, &l.adjoint(), a), a.norm()), 0.0],
        ("Lu", [lu, p]) => {
            let (lower, reordered) =
                (&lu.only(|i, j| i > j) + &Grid::identity(a.rows()), a.map(|i, j, _| a[(p[(i, 0)].re as usize, j)]));
            [ratio(off(&lower, &lu.only(|i, j| i <= j), &reordered), a.norm()), 0.0]
        }
        ("MatrixInverse", [x]) => [ratio(off(a, x, &Grid::identity(a.rows())), a.norm() * x.norm()), 0.0],
        ("MatrixSolve" | "MatrixTriangularSolve", [x]) => [ratio(off(a, x, rhs), a.norm() * x.norm()), 0.0],
        ("Qr", [q, r]) => [ratio(off(q, r, a), a.norm()), loss(q)],
        ("SelfAdjointEigV2", [e, v]) => [ratio(distance(a, v, v, &diagonal(e, a.rows(), a.rows())), a.norm()), loss(v)],
        ("Svd", [s, u, v]) => {
            let middle = diagonal(s, u.cols(), v.cols());
            // A wide matrix has more to its right than a thin `v` spans, so it is checked from the left.
            let residual = match a.rows() >= a.cols() {
                true => distance(a, v, u, &middle),
                false => distance(&u.adjoint(), a, &middle, &v.adjoint()),
            };
            [ratio(residual, a.norm()), loss(u) + loss(v)]
        }
        _ => unreachable!("{op} with {} outputs", outputs.len()),
    }
}
