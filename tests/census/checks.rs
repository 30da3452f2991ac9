//! The ops, and how each is judged.

mod factors;
mod functions;
mod solvers;
mod spectral;

use crate::matrix::{Matrix, Number, sum};
use crate::survey::{Source, Stack, tensor};
use opsmith::dtype::DType;
use opsmith::registry::{Call, Op, Route};
use opsmith::{AnyTensor, Context, Cpu, Failure};

/// One matrix, its right-hand side, and what an op made of them.
pub struct Item<'a> {
    pub a: Matrix<'a>,
    pub b: Matrix<'a>,
    pub outputs: [Matrix<'a>; 3],
    pub failure: Option<Failure>,
    pub dtype: DType,
    pub source: Source,
}

/// The verdict on what may never happen.
const FAULT: f64 = f64::INFINITY;

impl Item<'_> {
    fn epsilon(&self) -> f64 {
        if self.dtype.real() == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }

    fn least_normal(&self) -> f64 {
        if self.dtype.real() == DType::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
    }

    /// `3 (n + 2) ε`. Among a billion matrices, the few roundings of a single reflection can come to more than `6 ε`.
    fn rounding(&self) -> f64 {
        3.0 * (self.a.rows.max(self.a.cols) + 2) as f64 * self.epsilon()
    }

    /// An `error` over the rounding of something of this `size`.
    fn share(&self, error: f64, size: f64) -> f64 {
        if error == 0.0 { 0.0 } else { error / (self.rounding() * size) }
    }

    fn is_finite(&self) -> bool {
        self.outputs.iter().all(|output| output.norm().is_finite())
    }

    /// How far `a` is from losing rank, over its rounding. Complete pivoting may overstate that a few times.
    fn distance_from_singular(&self, a: Matrix<'_>) -> f64 {
        // The squares in a norm would underflow.
        let largest = a.entries().iter().fold(f64::MIN_POSITIVE, |most, entry| most.max(entry.l1_norm()));
        let scaled = Vec::from_iter(a.entries().iter().map(|entry| entry / largest));
        let a = Matrix::new(&scaled, a.rows, a.cols);
        self.share(a.pivots().last().map_or(0.0, |pivot| pivot.norm()), 4.0 * a.norm())
    }
}

/// The largest, or NaN if there is one.
fn worst<const N: usize>(errors: [f64; N]) -> f64 {
    errors.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

fn demand(condition: bool) -> f64 {
    if condition { 0.0 } else { FAULT }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shapes {
    Square,
    Any,
    /// With thousands of rows too.
    Long,
}

#[derive(Clone, Copy)]
enum Arguments {
    Matrix,
    System,
    LeastSquares,
    /// The diagonals at these distances to the right of the main one, and the right-hand side.
    Bands(&'static [isize]),
}

pub struct Check {
    pub name: &'static str,
    op: &'static str,
    switch: Option<(&'static str, bool)>,
    arguments: Arguments,
    pub shapes: Shapes,
    /// The time that a matrix takes, beside others.
    pub cost: f64,
    /// Whether any factor leaves the result in range.
    pub is_scale_free: bool,
    /// Makes a matrix with so many columns into one that the op takes.
    pub prepare: fn(&mut [Number], usize),
    /// The error, as a fraction of the bound.
    pub judge: fn(&Item<'_>) -> f64,
}

const fn check(name: &'static str, op: &'static str, judge: fn(&Item<'_>) -> f64) -> Check {
    let (arguments, shapes) = (Arguments::Matrix, Shapes::Square);
    Check { name, op, switch: None, arguments, shapes, cost: 1.0, is_scale_free: true, prepare: |_, _| (), judge }
}

pub static CHECKS: &[Check] = {
    use {Arguments::*, Shapes::*};
    &[
        Check { shapes: Any, cost: 0.5, ..check("svd", "Svd", factors::svd) },
        Check { shapes: Any, switch: Some(("compute_uv", false)), ..check("singular values", "Svd", factors::values) },
        Check { prepare: mirror, cost: 0.5, ..check("eigh", "SelfAdjointEigV2", factors::eigh) },
        Check {
            prepare: mirror,
            switch: Some(("compute_v", false)),
            ..check("hermitian values", "SelfAdjointEigV2", factors::values)
        },
        Check { shapes: Any, ..check("qr", "Qr", factors::qr) },
        check("lu", "Lu", factors::lu),
        Check { prepare: gram, ..check("cholesky", "Cholesky", factors::cholesky) },
        check("determinant", "MatrixDeterminant", factors::determinant),
        check("log determinant", "LogMatrixDeterminant", factors::log_determinant),
        check("inverse", "MatrixInverse", solvers::inverse),
        Check { arguments: System, ..check("solve", "MatrixSolve", solvers::solve) },
        Check {
            arguments: System,
            prepare: keep_bands::<{ usize::MAX }, 0>,
            ..check("triangular", "MatrixTriangularSolve", solvers::substitution)
        },
        Check {
            arguments: Bands(&[0, -1, -2]),
            prepare: keep_bands::<2, 0>,
            cost: 2.0,
            ..check("banded", "BandedTriangularSolve", solvers::substitution)
        },
        Check {
            arguments: Bands(&[1, 0, -1]),
            prepare: keep_bands::<1, 1>,
            cost: 2.0,
            ..check("tridiagonal", "TridiagonalSolve", solvers::solve)
        },
        Check { shapes: Any, cost: 4.0, ..check("pseudo-inverse", "MatrixPseudoInverse", solvers::pseudo_inverse) },
        Check {
            arguments: LeastSquares,
            shapes: Long,
            switch: Some(("fast", false)),
            cost: 4.0,
            ..check("least norm", "MatrixSolveLs", solvers::least_norm)
        },
        Check {
            arguments: LeastSquares,
            shapes: Long,
            cost: 2.0,
            ..check("normal equations", "MatrixSolveLs", solvers::normal_equations)
        },
        Check { shapes: Any, cost: 4.0, ..check("polar", "Polar", spectral::polar) },
        Check { cost: 4.0, ..check("nearest rotation", "NearestRotation", spectral::nearest_rotation) },
        Check { prepare: gram, cost: 4.0, ..check("hermitian root", "HermitianFunction", spectral::square_root) },
        Check { cost: 6.0, ..check("eig", "Eig", functions::eig) },
        Check { cost: 12.0, is_scale_free: false, ..check("exponential", "MatrixExponential", functions::exponential) },
        Check { cost: 12.0, ..check("square root", "MatrixSquareRoot", functions::square_root) },
        Check { cost: 24.0, ..check("logarithm", "MatrixLogarithm", functions::logarithm) },
    ]
};

impl Check {
    fn op(&self) -> &'static Op {
        opsmith::registry::built_in().find(self.op).unwrap()
    }

    pub fn takes(&self, dtype: DType) -> bool {
        self.op().inputs().next().unwrap().dtypes().contains(&dtype)
    }

    pub fn is_large(&self, dtype: DType, n: usize) -> bool {
        let [matrices, sides] = [n, 1].map(|cols| AnyTensor::zeros(dtype, &[1, n, cols]).unwrap());
        self.call(&Context::serial(), &matrices, &sides).route(Cpu).unwrap() == Route::OneAtATime
    }

    pub fn call<'a>(&self, context: &'a Context, matrices: &'a AnyTensor, sides: &'a AnyTensor) -> Call<'a> {
        let mut call = self.op().call().context(context);
        call = match self.arguments {
            Arguments::Matrix => call.input(matrices),
            Arguments::System => call.input(matrices).input(sides),
            Arguments::LeastSquares => {
                call.input(matrices).input(sides).input(tensor(&[Number::ZERO], &[], DType::F64))
            }
            Arguments::Bands(offsets) => call.input(bands(matrices, offsets)).input(sides),
        };
        if self.op == "Eig" {
            call = call.attr("Tout", matrices.dtype().complex());
        }
        if self.op == "HermitianFunction" {
            call = call.attr("function", "sqrt");
        }
        self.switch.into_iter().fold(call, |call, (name, value)| call.attr(name, value))
    }
}

fn bands(matrices: &AnyTensor, offsets: &[isize]) -> AnyTensor {
    let (stack, count, n) = (Stack::of(matrices), matrices.shape()[0], matrices.shape()[1]);
    let mut entries = Vec::new();
    for (a, &offset) in (0..count).flat_map(|index| std::iter::repeat(stack.item(index)).zip(offsets)) {
        let place = |i: usize| i.checked_add_signed(offset).filter(|&j| j < n);
        entries.extend((0..n).map(|i| place(i).map_or(Number::ZERO, |j| a.at(i, j))));
    }
    tensor(&entries, &[count, offsets.len(), n], matrices.dtype()).view().to(matrices.device()).unwrap()
}

fn keep_bands<const BELOW: usize, const ABOVE: usize>(a: &mut [Number], n: usize) {
    for (i, row) in a.chunks_exact_mut(n).enumerate() {
        row[..i.saturating_sub(BELOW)].fill(Number::ZERO);
        row[(i + ABOVE + 1).min(n)..].fill(Number::ZERO);
    }
}

/// The Hermitian matrix that the upper triangle stands for.
fn mirror(a: &mut [Number], n: usize) {
    for i in 0..n {
        a[i * n + i].im = 0.0;
        (0..i).for_each(|j| a[i * n + j] = a[j * n + i].conj());
    }
}

fn gram(a: &mut [Number], n: usize) {
    let factor = a.to_vec();
    for i in 0..n {
        (i..n).for_each(|j| a[i * n + j] = sum(n, |k| factor[i * n + k] * factor[j * n + k].conj()));
    }
    mirror(a, n);
}
