use opsmith::body::*;

// Mistake: an unknown dtype set.
#[op]
fn unknown_set<T: Number>(x: T) -> T {
    x
}

// Mistake: no dtype set.
#[op]
fn one_dtype(x: f32) -> f32 {
    x
}

// Mistake: an unknown option.
#[op(price = 3)]
fn unknown_option<T: Float>(x: T) -> T {
    x
}

// Mistake: an output dimension that no input binds.
#[op]
fn unbound_dimension<T: Float>(x: Mat<T, N, N>) -> Mat<T, N, K> {
    x
}

// Mistake: a dimension declared as a constant.
#[op]
fn declared_dimension<T: Float, const N: usize>(x: Vector<T, N>) -> T {
    x.sum()
}

// Mistake: a borrowed argument.
#[op]
fn borrows<T: Float>(x: &Vector<T, N>) -> T {
    x.sum()
}

// Mistake: several results without names.
#[op]
fn unnamed_outputs<T: Float>(x: T) -> (T, T) {
    (x, x)
}

// Mistake: a name used twice.
#[op(outputs(x, y))]
fn duplicate_name<T: Float>(x: T) -> (T, T) {
    (x, x)
}

// Mistake: a plain number as an attribute.
#[op]
fn baked_in_number<T: Float>(x: T, #[attr(default = 1.0)] factor: f64) -> T {
    x * factor
}

// Mistake: `?` in an op that cannot fail.
#[op]
fn drops_a_failure<T: Float>(x: Mat<T, N, N>) -> Mat<T, N, N> {
    x.cholesky()?.into_lower()
}

// Mistake: `Ok` around the result.
#[op]
fn wraps_its_result<T: Float>(x: Mat<T, N, N>) -> Checked<Mat<T, N, N>> {
    Ok(x.cholesky()?.into_lower())
}

// Mistake: `#[once]` after other statements.
#[op]
fn late_once<T: Float>(x: T, y: T) -> T {
    let square = x * x;
    #[once]
    let root = y.sqrt();
    square + root
}

fn main() {}
