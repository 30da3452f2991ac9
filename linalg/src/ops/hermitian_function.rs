//! HermitianFunction.

use super::prelude::*;
use crate::formula::Function;
use opsmith_kernels::__private::Value;
use opsmith_kernels::Error;
use opsmith_kernels::dtype::DType;
use opsmith_kernels::lane::{Plain, Real};

const THRESHOLD: Threshold = Threshold([80, 60, 72, 56]);

/// A `function` of a Hermitian matrix: `"exp"`, `"log"`, `"sqrt"`, or `"pow"` for the power `exponent`.
///
/// The upper triangle and the imaginary part of the diagonal are not read. It has derivatives where eigenvalues are
/// equal. A matrix that is not finite fails, and so does one with an eigenvalue that the function cannot take: as
/// singular for zero, and otherwise for a negative eigenvalue. One that only rounding made negative counts as zero.
///
/// ```
/// assert_eq!(opsmith::linalg::hermitian_function(&[[4.0, 0.0], [0.0, 9.0]], "sqrt")?.as_slice(), [2.0, 0.0, 0.0, 3.0]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(
    name = "HermitianFunction",
    check = is_known(function, exponent),
    cost = N * N * (8 * N + 30) + 100 * N,
    last_fixed = 3,
    large(when = THRESHOLD.is_past::<T>(N), run = one_at_a_time),
    __formula = formula!(|arguments, [a]| {
        let (function, spectrum) = (Function::named(arguments.attr(0)), a.call(Routine::Eigh, &[]));
        let differences = spectrum[0].call(Routine::DividedDifferences(function, arguments.named("exponent")), &[]);
        a.call(Routine::HermitianFunction, &[a.number(0.0), spectrum[1], differences[0], a.number(0.0)])
    }),
    law = undoes_its_inverse
)]
pub fn hermitian_function<T: Field>(
    #[hermitian]
    #[sample(of_positive_spectrum)]
    input: Mat<T, N, N>,
    #[attr(examples = ["exp", "log", "sqrt", "pow"])] function: &str,
    #[attr(default = 1.0, examples = [-2.0, -0.5, 1.5])] exponent: Real<T>,
) -> Checked<Mat<T, N, N>> {
    input.hermitian_function(Function::named(function), exponent)?
}

fn is_known(function: &str, exponent: f64) -> Result<()> {
    match () {
        () if !Function::NAMES.contains(&function) => {
            Err(Error::invalid(format_args!("`function` must be one of {:?}, but is {function:?}", Function::NAMES)))
        }
        () if !exponent.is_finite() => {
            Err(Error::invalid(format_args!("`exponent` must be finite, but is {exponent}")))
        }
        () => Ok(()),
    }
}

fn one_at_a_time<T: Faer<Entry: Dense>>(
    large: &mut Worker<'_>,
    input: In<'_, T>,
    function: &str,
    exponent: f64,
    mut output: Out<'_, T>,
) -> Result<Status> {
    let (n, function, exponent) = (input.shape()[0], Function::named(function), Plain::from(exponent));
    let (epsilon, least_normal) = match T::DTYPE.real() {
        DType::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        _ => (f64::EPSILON, f64::MIN_POSITIVE),
    };
    let lower =
        || (0..n).flat_map(|i| (0..=i).map(move |j| (i, j, input.get(&[i, j]).expect("it is square").to_value())));
    let least = function.least_unscaled(epsilon, least_normal);
    let is_tiny = lower().all(|(i, j, entry)| entry.re().abs() < least && (i == j || entry.im().abs() < least));
    let scale = if is_tiny { epsilon * epsilon } else { 1.0 };
    with_matrices::<T, 3>(large, [[n, 1], [n, n], [n, n]], |large, [values, vectors, scaled]| {
        for (i, j, entry) in lower() {
            scaled.as_mut_slice()[i * n + j] = T::from_value(Value::Complex(entry.re() / scale, entry.im() / scale));
        }
        let status = run(large, |scratch, par| {
            Dense::eigh(scratch, par, read(scaled.view()), write(values.view_mut()), Some(write(vectors.view_mut())))
        })?;
        if !status.is_ok() {
            return Ok(status);
        }
        let value = |k: usize| values[[k, 0]].to_value().re();
        let noise = Plain::from(value(0).abs().max(value(n - 1).abs()) * 4.0 * n as f64 * epsilon);
        let of_scale = function.apply(scale.into(), exponent);
        for k in 0..n {
            let image = match function.admitted(value(k).into(), exponent, noise).into_result() {
                Ok(value) if is_tiny => function.of_product(function.apply(value, exponent), of_scale).value(),
                Ok(value) => function.apply(value, exponent).value(),
                Err(failure) => return Ok(failure.into()),
            };
            for i in 0..n {
                let entry = vectors[[i, k]].to_value();
                scaled.as_mut_slice()[i * n + k] =
                    T::from_value(Value::Complex(entry.re() * image, entry.im() * image));
            }
        }
        run(large, |scratch, par| {
            Product::matmul(
                scratch,
                par,
                read(scaled.view()),
                false,
                read(vectors.view()),
                true,
                write(output.view_mut()),
            )
        })?;
        make_hermitian(output);
        Ok(Status::OK)
    })
}

/// Its eigenvalues are from 1/2 to 3/2.
fn of_positive_spectrum(random: Grid) -> Grid {
    let shrink = 0.25 / (random.norm() + 1.0);
    random.map(|i, j, entry| entry * shrink.into() + f64::from(i == j).into())
}

fn undoes_its_inverse(trial: &Trial) -> bool {
    let (input, output) = (mirrored(&trial["input"]), &trial["output"]);
    let power = |matrix: &Grid, times| (0..times).fold(Grid::identity(matrix.rows()), |power, _| &power * matrix);
    let is_power = |exponent: f64| {
        let (halves, one) = ((2.0 * exponent) as i32, power(&input, 0));
        let (left, right) = (&power(output, 2) * &power(&input, -halves), power(&input, halves));
        trial.is_near(&left, &right, 16.0 * one.norm())
    };
    let holds = match trial.attr("function").to_string().trim_matches('"') {
        "exp" => is_exponential(trial, output, &input, 2.0),
        "log" => is_exponential(trial, &input, output, 2.0),
        "sqrt" => is_power(0.5),
        _ => is_power(trial.number("exponent")),
    };
    holds && *output == output.adjoint()
}
