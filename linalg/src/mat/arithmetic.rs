//! The operators of matrices.
//!
//! Each has one implementation for any right side, so that a wrong one gets the message of a trait of ours.

use super::Mat;
use super::long::{long_product, may_be_long};
use super::loops::{apart_unless_fixed, sums};
use opsmith_kernels::__private::SHORT_SUM;
use opsmith_kernels::__private::notation::{Factor, Literal, Scalar};
use opsmith_kernels::lane::{Const, Dim, Field, Longer, Ring};
use opsmith_macros::lanewise;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

/// A `Mat<T, R, C>`, owned or borrowed.
#[diagnostic::on_unimplemented(
    message = "expected a matrix with `{R}` rows and `{C}` columns, found `{Self}`",
    label = "the shapes must be equal",
    note = "`t()` transposes, and `block(..)` cuts"
)]
pub trait SameShape<T: Ring, R: Dim, C: Dim> {
    fn matrix(&self) -> &Mat<T, R, C>;
}

/// What can be added to a `Mat<T, R, C>`, or taken from it. A number goes with every entry.
#[diagnostic::on_unimplemented(
    message = "expected a matrix with `{R}` rows and `{C}` columns or a number of type `{T}`, found `{Self}`",
    label = "the shapes must be equal",
    note = "`t()` transposes, and `block(..)` cuts"
)]
pub trait Addend<T: Ring, R: Dim, C: Dim> {
    fn join(self, left: &Mat<T, R, C>, combine: impl Fn(T, T) -> T) -> Mat<T, R, C>;
}

#[lanewise]
#[diagnostic::do_not_recommend]
impl<T: Ring, R: Dim, C: Dim, S: Scalar + Into<T>> Addend<T, R, C> for S {
    fn join(self, left: &Mat<T, R, C>, combine: impl Fn(T, T) -> T) -> Mat<T, R, C> {
        let number = self.into();
        left.map(|entry| combine(entry, number))
    }
}

/// A lane on the left of a matrix.
pub struct Scale<T>(T);

/// What can stand to the right of a `Mat<T, R, C>` in a product.
#[diagnostic::on_unimplemented(
    message = "a matrix with `{C}` columns cannot be multiplied by `{Self}`",
    label = "expected a matrix with `{C}` rows, or a number of type `{T}`",
    note = "`t()` transposes, `dot` and `outer` multiply vectors, and `zip_map` goes entry by entry"
)]
pub trait Multiplier<T: Ring, R: Dim, C: Dim> {
    type Product;

    fn multiply(self, left: &Mat<T, R, C>) -> Self::Product;
}

/// Equal types, as a bound. A matrix that failed to match outright would be taken for a number, and get two errors.
pub trait Is<D> {}

impl<D> Is<D> for D {}

#[lanewise]
#[diagnostic::do_not_recommend]
impl<T: Ring, R: Dim, C: Dim, S: Scalar + Into<T>> Multiplier<T, R, C> for S {
    type Product = Mat<T, R, C>;

    fn multiply(self, left: &Mat<T, R, C>) -> Mat<T, R, C> {
        let factor = self.into();
        left.map(|entry| entry * factor)
    }
}

#[lanewise]
impl<T: Ring, R: Dim, C: Dim> Mat<T, R, C> {
    /// Applies `combine` to the entries in each place.
    pub fn zip_map(&self, other: impl SameShape<T, R, C>, combine: impl Fn(T, T) -> T) -> Self {
        let ((rows, cols), own, other) = (self.dims(), self.entries(), self.alike(&other).entries());
        Self::from_flat_fn(rows, cols, |at| combine(own[at], other[at]))
    }

    /// Run-time dimensions of one type may still differ.
    pub(super) fn alike<'a>(&self, other: &'a impl SameShape<T, R, C>) -> &'a Self {
        let other = other.matrix();
        assert!((self.rows(), self.cols()) == (other.rows(), other.cols()), "the shapes differ");
        other
    }

    fn product<K: Dim>(&self, other: &Mat<T, impl Dim, K>) -> Mat<T, R, K> {
        assert!(self.cols() == other.rows(), "the inner dimensions differ");
        let ((rows, inner), (_, cols)) = (self.dims(), other.dims());
        let mut product = Mat::zeros(rows, cols);
        if const { may_be_long::<C, Const<1>>() } && inner.get() > SHORT_SUM {
            long_product(product.entries_mut(), self.entries(), other.entries(), inner.get());
        } else {
            short_product(product.entries_mut(), self.entries(), other.entries(), (rows, inner, cols));
        }
        product
    }
}

/// `left * right`, each stored by rows.
#[lanewise]
fn short_product<T: Ring, R: Dim, L: Dim, K: Dim>(product: &mut [T], left: &[T], right: &[T], dims: (R, L, K)) {
    apart_unless_fixed::<T::Real, _, _>(Longer(dims.0, dims.1), move || {
        let (inner, cols) = (dims.1.get(), dims.2.get());
        for i in 0..dims.0.get() {
            let left = &left[i * inner..][..inner];
            sums(
                dims.2,
                &mut product[i * cols..][..cols],
                0..cols,
                0..inner,
                |_, _| T::zero(),
                |_, j, k, sum| left[k].mul_add(right[k * cols..][..cols][j], sum),
                |row, j, sum| row[j] = sum,
            );
        }
    });
}

/// What holds for a matrix whether it is owned or borrowed.
macro_rules! operators {
    ($($matrix:ty),*) => {$(
        #[lanewise]
        #[diagnostic::do_not_recommend]
        impl<T: Ring, R: Dim, C: Dim> SameShape<T, R, C> for $matrix {
            fn matrix(&self) -> &Mat<T, R, C> {
                self
            }
        }

        #[lanewise]
        #[diagnostic::do_not_recommend]
        impl<T: Ring, L: Dim, Inner: Dim, R: Dim + Is<Inner>, C: Dim> Multiplier<T, L, Inner> for $matrix {
            type Product = Mat<T, L, C>;

            fn multiply(self, left: &Mat<T, L, Inner>) -> Mat<T, L, C> {
                left.product(self.matrix())
            }
        }

        #[lanewise]
        impl<T: Ring, R: Dim, C: Dim, Other: Addend<T, R, C>> Add<Other> for $matrix {
            type Output = Mat<T, R, C>;

            fn add(self, other: Other) -> Mat<T, R, C> {
                other.join(self.matrix(), |a, b| a + b)
            }
        }

        #[lanewise]
        impl<T: Ring, R: Dim, C: Dim, Other: Addend<T, R, C>> Sub<Other> for $matrix {
            type Output = Mat<T, R, C>;

            fn sub(self, other: Other) -> Mat<T, R, C> {
                other.join(self.matrix(), |a, b| a - b)
            }
        }

        #[lanewise]
        impl<T: Ring, R: Dim, C: Dim, Other: Multiplier<T, R, C>> Mul<Other> for $matrix {
            type Output = Other::Product;

            fn mul(self, other: Other) -> Other::Product {
                other.multiply(self.matrix())
            }
        }

        #[lanewise]
        #[diagnostic::do_not_recommend]
        impl<T: Ring, R: Dim, C: Dim> Addend<T, R, C> for $matrix {
            fn join(self, left: &Mat<T, R, C>, combine: impl Fn(T, T) -> T) -> Mat<T, R, C> {
                left.zip_map(self, combine)
            }
        }

        #[lanewise]
        #[diagnostic::do_not_recommend]
        impl<T: Ring, R: Dim, C: Dim> Factor<T, Scale<T>> for $matrix {
            type Left = Scale<T>;

            fn left(left: T) -> Scale<T> {
                Scale(left)
            }
        }

        #[lanewise]
        impl<T: Ring, R: Dim, C: Dim> Mul<$matrix> for Scale<T> {
            type Output = Mat<T, R, C>;

            fn mul(self, matrix: $matrix) -> Mat<T, R, C> {
                matrix.map(|entry| self.0 * entry)
            }
        }

        #[lanewise]
        impl<T: Field, R: Dim, C: Dim> Mul<$matrix> for Literal {
            type Output = Mat<T, R, C>;

            fn mul(self, matrix: $matrix) -> Mat<T, R, C> {
                matrix * self.0
            }
        }

        #[lanewise]
        impl<T: Field, R: Dim, C: Dim, S: Scalar + Into<T>> Div<S> for $matrix {
            type Output = Mat<T, R, C>;

            fn div(self, divisor: S) -> Mat<T, R, C> {
                let divisor = divisor.into().divisor();
                self.map(|entry| entry.divide(divisor))
            }
        }

        #[lanewise]
        impl<T: Ring, R: Dim, C: Dim> Neg for $matrix {
            type Output = Mat<T, R, C>;

            fn neg(self) -> Mat<T, R, C> {
                self.map(|entry| -entry)
            }
        }
    )*};
}
operators!(Mat<T, R, C>, &Mat<T, R, C>);

macro_rules! assignments {
    ($($trait:ident $method:ident $operator:tt where T: $set:ident, Other: [$($bound:tt)*];)*) => {$(
        #[lanewise]
        impl<T: $set, R: Dim, C: Dim, Other: $($bound)*> $trait<Other> for Mat<T, R, C> {
            fn $method(&mut self, other: Other) {
                *self = &*self $operator other;
            }
        }
    )*};
}

assignments! {
    AddAssign add_assign + where T: Ring, Other: [Addend<T, R, C>];
    SubAssign sub_assign - where T: Ring, Other: [Addend<T, R, C>];
    MulAssign mul_assign * where T: Ring, Other: [Multiplier<T, R, C, Product = Self>];
    DivAssign div_assign / where T: Field, Other: [Scalar + Into<T>];
}
