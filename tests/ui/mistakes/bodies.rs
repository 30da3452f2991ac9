use opsmith::body::*;

// Mistake: `if` on a mask.
#[op]
fn branches<T: Float>(x: T) -> T {
    if x.lt(0.0) { -x } else { x }
}

// Mistake: `if` on a comparison by an operator.
#[op]
fn compares<T: Float>(x: T) -> T {
    if x < 0.0 { -x } else { x }
}

// Mistake: `while` on a mask, in a helper.
#[lanewise]
fn loops<T: Float>(mut x: T) -> T {
    while x.gt(1.0) {
        x *= 0.5;
    }
    x
}

// Mistake: `if` on two masks.
#[op]
fn branches_twice<T: Float>(x: T) -> T {
    if x.gt(0.0) && x.lt(1.0) { x } else { -x }
}

// Mistake: inner dimensions that differ.
#[op]
fn multiplies<T: Float>(a: Mat<T, 3, 3>, x: Vector<T, 2>) -> Vector<T, 3> {
    a * x
}

// Mistake: a sum of different shapes.
#[op]
fn adds<T: Float>(a: Mat<T, M, N>, b: Mat<T, N, M>) -> Mat<T, M, N> {
    a + b
}

fn unmarked<T: Float>(x: T) -> T {
    x * x
}

// Mistake: a helper without its attribute.
#[op]
fn forgets<T: Float>(x: T) -> T {
    unmarked(x)
}

#[lanewise]
fn root<T: Float>(x: T) -> T {
    x.sqrt()
}

// Mistake: a helper for real numbers, in an op that also takes complex ones.
#[op]
fn too_general<T: Field>(x: T) -> T {
    root(x)
}

// Mistake: an adaptor that may stay out of line.
#[op]
fn adapts<T: Float>(x: T) -> T {
    Some(x).map_or(x, |x| x * x)
}

// Mistake: `?` in a closure.
#[op]
fn fails_in_a_fold<T: Float>(rows: Rows<T, N, 1>) -> Checked<T> {
    rows.fold(T::zero(), |sum, row| sum + (&row * row.t()).cholesky()?.lower().sum())
}

// Mistake: a fraction for a dtype that may be an integer.
#[op]
fn clips<T: Signed>(x: T) -> T {
    x.max(0.5)
}

fn main() {}
