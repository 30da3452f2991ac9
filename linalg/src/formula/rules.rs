//! How the results of each routine change with its operands. Pull-backs are the transposes of these.
//!
//! Where no other source is named, it is Giles, "Collected matrix derivative results for forward and reverse mode
//! algorithmic differentiation" (2008). What a factorisation leaves open, such as the phase of a complex vector, changes
//! as little as it can.

use super::{Matrix, Operator, Part, Pattern, Routine};

impl Routine {
    /// How many of its first operands have tangents.
    pub fn moving(self) -> usize {
        1 + usize::from(matches!(self, Self::Solve(_) | Self::HermitianFunction))
    }

    /// The tangents of the results, or `None` if it has no rule.
    pub fn tangents<'f>(
        self,
        operands: &[Matrix<'f>],
        results: &[Matrix<'f>],
        tangents: &[Matrix<'f>],
    ) -> Option<Vec<Matrix<'f>>> {
        let (a, x, da) = (operands[0], results[0], tangents[0]);
        let inverse = || a.solve(a.identity());
        let trace_with = |other: Matrix<'f>| other.t().times_each(da).sum();
        Some(match self {
            Self::Solve(triangle) => {
                vec![a.solve_with(triangle, tangents[1] - triangle.map_or(da, |part| da.keep(part)) * x)]
            }
            Self::Inverse => vec![x * da * -x],
            // Jacobi's formula, in the form that holds for a singular matrix too.
            Self::Determinant => vec![trace_with(a.call(Self::Adjugate, &[])[0])],
            Self::LogDeterminant => {
                let change = trace_with(inverse());
                vec![change.imaginary().times_each(x), change.re()]
            }
            Self::Adjugate => {
                let inverse = inverse();
                vec![x.times_each(trace_with(inverse)) - x * da * inverse]
            }
            Self::Cholesky => vec![cholesky(x, da)],
            Self::Lu => vec![lu(x, results[1], da), a.zeros(results[1].shape())],
            Self::Qr { .. } => qr(x, results[1], da),
            Self::Eigh => eigh(x, results[1], da),
            Self::Eig => eig(x, results[1], da),
            Self::Svd { .. } => svd(x, results[1], results[2], da),
            Self::PseudoInverse { .. } if a.rows() >= a.cols() => vec![pseudo_inverse(a, x, da)],
            Self::PseudoInverse { .. } => vec![pseudo_inverse(a.t(), x.t(), da.t()).t()],
            Self::Exponential | Self::Logarithm | Self::SquareRoot => vec![a.frechet(self, da)],
            Self::Rotation => vec![rotation(operands[1], operands[2], operands[3], da)],
            // Daleckii and Krein, "Integration and differentiation of functions of Hermitian operators" (1965).
            Self::HermitianFunction => {
                let (v, differences, slopes) = (operands[2], operands[3], operands[4]);
                let by_exponent = tangents[1].times_each(slopes).times_each(a.identity()).keep(Part::Diagonal);
                vec![v * ((v.adjoint() * da.hermitian_part() * v).times_each(differences) + by_exponent) * v.adjoint()]
            }
            Self::DividedDifferences(..) => return None,
        })
    }
}

/// Murray, "Differentiation of the Cholesky decomposition" (2016).
fn cholesky<'f>(l: Matrix<'f>, da: Matrix<'f>) -> Matrix<'f> {
    let whitened = l.solve_with(Some(Part::Lower), da.hermitian_part()).over_upper(l.adjoint());
    l * (whitened.keep(Part::StrictlyLower) + whitened.keep(Part::Diagonal).scaled(0.5))
}

/// De Hoog, Anderssen and Lukas, "Differentiation of matrix functionals using triangular factorization" (2011).
fn lu<'f>(packed: Matrix<'f>, order: Matrix<'f>, da: Matrix<'f>) -> Matrix<'f> {
    let (l, u) = (packed.keep(Part::StrictlyLower) + packed.identity(), packed.keep(Part::Upper));
    let permutation = order.entrywise(Operator::Equal, order.constant(Pattern::Counting, [1, order.rows()]));
    let inner = l.solve_with(Some(Part::Lower), permutation * da).over_upper(u);
    l * inner.keep(Part::StrictlyLower) + inner.keep(Part::Upper) * u
}

/// Walter, Lehmann and Lamour, "On evaluating higher-order derivatives of the QR decomposition of tall matrices" (2012).
fn qr<'f>(full_q: Matrix<'f>, full_r: Matrix<'f>, da: Matrix<'f>) -> Vec<Matrix<'f>> {
    let p = da.rows().min(da.cols());
    let (q, r) = (full_q.first_columns(p), full_r.block([0, 0], [p, da.cols()]));
    let moved = da.first_columns(p).over_upper(r.first_columns(p));
    let inner = q.adjoint() * moved;
    let below = inner.keep(Part::StrictlyLower);
    let spin = below - below.adjoint() + inner.keep(Part::Diagonal).imaginary();
    let dq = if q.rows() > p { q * (spin - inner) + moved } else { q * spin };
    let dr = if r.cols() > p { q.adjoint() * da - spin * r } else { (inner - spin).keep(Part::Upper) * r };
    vec![completed(full_q, dq), dr.keep(Part::Upper).embed([0, 0], full_r.shape())]
}

/// The tangent of orthonormal columns, given that of the first. The others only stay orthogonal to those.
fn completed<'f>(all: Matrix<'f>, first: Matrix<'f>) -> Matrix<'f> {
    let p = first.cols();
    if all.cols() == p {
        return first;
    }
    let rest = all.block([0, p], [all.rows(), all.cols() - p]);
    first.embed([0, 0], all.shape()) - (all.first_columns(p) * (first.adjoint() * rest)).embed([0, p], all.shape())
}

/// `values[j] - values[i]`, and 1 on the diagonal.
fn gaps(values: Matrix<'_>) -> Matrix<'_> {
    let gaps = values.t() - values;
    gaps + gaps.identity()
}

fn eigh<'f>(values: Matrix<'f>, v: Matrix<'f>, da: Matrix<'f>) -> Vec<Matrix<'f>> {
    let inner = v.adjoint() * da.hermitian_part() * v;
    vec![inner.diagonal().re(), v * inner.keep(Part::OffDiagonal).over_each(gaps(values))]
}

/// Boeddeker and others, "On the computation of complex-valued gradients" (2017). Each vector keeps its length.
fn eig<'f>(values: Matrix<'f>, v: Matrix<'f>, da: Matrix<'f>) -> Vec<Matrix<'f>> {
    let inner = v.solve(da * v);
    let moved = v * inner.keep(Part::OffDiagonal).entrywise(Operator::Div, gaps(values));
    vec![inner.diagonal(), moved - v.times_each(v.conj().times_each(moved).summed_to([1, v.cols()]))]
}

/// What the SVD and its rotation share. Townsend, "Differentiating the singular value decomposition" (2016).
struct Turned<'f> {
    /// `uᴴ da v`.
    inner: Matrix<'f>,
    /// How far `u` turns against `v`, which needs no gap between the values.
    twist: Matrix<'f>,
    /// How each leaves its own span.
    u_outward: Matrix<'f>,
    v_outward: Matrix<'f>,
}

fn turned<'f>(u: Matrix<'f>, s: Matrix<'f>, v: Matrix<'f>, da: Matrix<'f>) -> Turned<'f> {
    let (image, sums) = (da * v, s.t() + s);
    let inner = u.adjoint() * image;
    let skew = inner - inner.adjoint();
    // A real matrix has a derivative even where one value is zero.
    let twist = match da.is_complex() {
        true => skew.over_each(sums),
        false => skew.keep(Part::OffDiagonal).over_each(sums.keep(Part::OffDiagonal) + sums.identity()),
    };
    let u_outward = if u.rows() > u.cols() { (image - u * inner).over_each(s.t()) } else { u.zeros(u.shape()) };
    let v_outward = if v.rows() > v.cols() {
        (da.adjoint() * u - v * inner.adjoint()).over_each(s.t())
    } else {
        v.zeros(v.shape())
    };
    Turned { inner, twist, u_outward, v_outward }
}

fn svd<'f>(s: Matrix<'f>, full_u: Matrix<'f>, full_v: Matrix<'f>, da: Matrix<'f>) -> Vec<Matrix<'f>> {
    let (u, v) = (full_u.first_columns(s.rows()), full_v.first_columns(s.rows()));
    let Turned { inner, twist, u_outward, v_outward } = turned(u, s, v, da);
    let (together, apart) = (inner.hermitian_part().keep(Part::OffDiagonal).over_each(gaps(s)), twist.scaled(0.5));
    let (du, dv) = (u * (together + apart) + u_outward, v * (together - apart) + v_outward);
    vec![inner.diagonal().re(), completed(full_u, du), completed(full_v, dv)]
}

/// It solves a Sylvester equation in the singular bases: Gawlik and Leok, "Iterative computation of the Fréchet derivative
/// of the polar decomposition" (2017).
fn rotation<'f>(u: Matrix<'f>, s: Matrix<'f>, v: Matrix<'f>, da: Matrix<'f>) -> Matrix<'f> {
    let Turned { twist, u_outward, v_outward, .. } = turned(u, s, v, da);
    (u * twist + u_outward) * v.adjoint() + u * v_outward.adjoint()
}

/// For a matrix that is not wide, and keeps its rank. Golub and Pereyra, "The differentiation of pseudo-inverses" (1973).
fn pseudo_inverse<'f>(a: Matrix<'f>, x: Matrix<'f>, da: Matrix<'f>) -> Matrix<'f> {
    let (da_adjoint, x_adjoint) = (da.adjoint(), x.adjoint());
    let (out_of_range, across) = (da_adjoint - da_adjoint * a * x, da_adjoint * x_adjoint);
    x * x_adjoint * out_of_range + (across - x * a * across - x * da) * x
}
