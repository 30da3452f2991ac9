//! Ways round the loads and stores that `#[op]` puts about a body.
#![allow(unreachable_code, unused_variables)]

use opsmith::body::*;

macro_rules! hidden {
    ($($tokens:tt)*) => {
        $($tokens)*
    };
}

// Mistake: a `return` that `#[op]` cannot see.
#[op]
fn returns<T: Float>(x: T) -> T {
    hidden!(return);
    x
}

// Mistake: the same along an axis.
#[op]
fn returns_on_an_axis<T: Float>(x: Row<T, N>) -> Row<T, N> {
    hidden!(return Ok(()));
    x.gather([0])
}

// Mistake: a `?` that it cannot see.
#[op]
fn tries<T: Float>(x: T) -> T {
    hidden!(Some(x)?)
}

// Mistake: `break` outside any loop of the body's.
#[op]
fn breaks<T: Float>(x: T) -> T {
    break;
    x
}

// Mistake: `continue`, in a macro.
#[op]
fn continues<T: Float>(x: T) -> T {
    hidden!(continue);
    x
}

// Mistake: `continue` in a `#[once]` statement.
#[op]
fn continues_once<T: Float>(x: T, y: T) -> T {
    #[once]
    let Some(y) = Some(y) else { continue };
    x + y
}

// Mistake: a variable of the expansion's.
#[op]
fn skips<T: Float>(x: T) -> T {
    __io.advance();
    x
}

// Mistake: the same on the host.
#[op(check = Ok(__shapes.dims[0] = 1000))]
fn stretches<T: Float>(x: Vector<T, N>) -> T {
    x.sum()
}

// The compiler reports no unknown name in a module where a macro has failed.
mod refused {
    // Mistake: a position that is read only once.
    #[opsmith::op]
    fn stands_still<T: Float>(#[position(3)] i: T, #[host] step: T) -> T {
        #[once]
        let offset = i * step;
        offset
    }
}

mod renamed {
    use opsmith::body::{Rows as Mat, *};

    // Mistake: `Rows` under the name of another type.
    #[op]
    fn copies<T: Float>(x: Rows<T, N, 1>) -> Mat<T, N, 1> {
        x
    }
}

mod shadowed {
    use opsmith::body::*;

    type Real<T> = Row<T, Const<1>>;

    // Mistake: a row under the name of a number.
    #[op]
    fn picks<T: Float>(x: Row<T, N>) -> Real<T> {
        x.reduce(T::zero(), |x| x, |a, b| a + b, |sum| sum)
    }
}

fn main() {}
