use opsmith::body::*;

#[op]
fn unknown_set<T: Number>(x: T) -> T {
    x
}

#[op(price = 3)]
fn unknown_option<T: Float>(x: T) -> T {
    x
}

#[op]
fn unbound_dimension<T: Float>(x: Mat<T, N, N>) -> Mat<T, N, K> {
    x
}

#[op]
fn unnamed_outputs<T: Float>(x: T) -> (T, T) {
    (x, x)
}

#[op]
fn baked_in_number<T: Float>(x: T, #[attr(default = 1.0)] factor: f64) -> T {
    x * factor
}

#[op]
fn drops_a_failure<T: Float>(x: Mat<T, N, N>) -> Mat<T, N, N> {
    x.cholesky()?.into_lower()
}

fn main() {}
