use opsmith::body::*;

// Mistake: `%` on floats.
#[op]
fn remainder_of_floats<T: Float>(x: T, y: T) -> T {
    x % y
}

// Mistake: a shift of a float.
#[op]
fn shifted_float<T: Float>(x: T) -> T {
    x << 2
}

// Mistake: a lane as the index of a vector.
#[op]
fn indexed_by_a_lane<T: Float>(x: Vector<T, 4>, at: Int<T>) -> T {
    x[at]
}

// Mistake: a line inside a closure.
#[op]
fn line_in_a_closure<T: Float>(x: Line<T, N>) -> Line<T, N> {
    x.map(|own| own / x.sum())
}

// Mistake: matrices in a table.
#[op]
fn table_of_matrices<T: Float>(table: Table<Mat<T, 2, 2>, N>, at: Int<T>) -> Checked<T> {
    table.get(at)?.trace()
}

// Mistake: a `Table` as a result.
#[op]
fn table_as_a_result<T: Float>(x: T) -> Table<T, N> {
    x
}

// Mistake: a matrix beside a line.
#[op]
fn line_beside_a_matrix<T: Float>(x: Line<T, N>, m: Mat<T, 2, 2>) -> T {
    x.sum() + m.trace()
}

// Mistake: a total of an op along an axis.
#[op]
fn sum_of_rows<T: Float>(x: Line<T, N>) -> Sum<T> {
    x.sum()
}

// Mistake: a division that may fail, in an op that cannot.
#[op]
fn unchecked_division<T: Integer>(a: T, b: T) -> T {
    (a / b)?
}

fn main() {}
