//! The impls that all lanes share, written from the few that differ.

/// Derives `+=`, `Sum` and the like from the plain operators, and the forms with a constant on the right.
macro_rules! derived_operators {
    (ring [$($generics:tt)*] $lane:ty) => {
        derived_operators!(@assign [$($generics)*] $lane: AddAssign add_assign +);
        derived_operators!(@assign [$($generics)*] $lane: SubAssign sub_assign -);
        derived_operators!(@assign [$($generics)*] $lane: MulAssign mul_assign *);

        impl<$($generics)*> std::iter::Sum for $lane {
            #[inline(always)]
            fn sum<Terms: Iterator<Item = Self>>(terms: Terms) -> Self {
                $crate::lane::pairwise::sum(terms)
            }
        }
    };
    (integer [$($generics:tt)*] $lane:ty) => {
        derived_operators!(ring [$($generics)*] $lane);
        derived_operators!(@constant [$($generics)*] $lane, i64: Add add AddAssign add_assign |x, c| {
            x + Self::constant(Value::Int(c.into()))
        });
        derived_operators!(@constant [$($generics)*] $lane, i64: Sub sub SubAssign sub_assign |x, c| {
            x - Self::constant(Value::Int(c.into()))
        });
        derived_operators!(@constant [$($generics)*] $lane, i64: Mul mul MulAssign mul_assign |x, c| {
            x * Self::constant(Value::Int(c.into()))
        });
    };
    (field [$($generics:tt)*] $lane:ty) => {
        derived_operators!(ring [$($generics)*] $lane);
        derived_operators!(@assign [$($generics)*] $lane: DivAssign div_assign /);
        derived_operators!(@constant [$($generics)*] $lane, f64: Add add AddAssign add_assign |x, c| x + Self::from(c));
        derived_operators!(@constant [$($generics)*] $lane, f64: Sub sub SubAssign sub_assign |x, c| x - Self::from(c));
        derived_operators!(@constant [$($generics)*] $lane, f64: Mul mul MulAssign mul_assign |x, c| {
            x.scale(Real::<Self>::from(c))
        });
        derived_operators!(@constant [$($generics)*] $lane, f64: Div div DivAssign div_assign |x, c| {
            x.map_parts(#[inline(always)] |part| part / Real::<Self>::from(c))
        });
    };
    (@assign [$($generics:tt)*] $lane:ty: $trait:ident $method:ident $operator:tt) => {
        impl<$($generics)*> std::ops::$trait for $lane {
            #[inline(always)]
            fn $method(&mut self, other: Self) {
                *self = *self $operator other;
            }
        }
    };
    (
        @constant [$($generics:tt)*] $lane:ty, $number:ty:
        $trait:ident $method:ident $assign_trait:ident $assign:ident |$x:ident, $c:ident| $body:expr
    ) => {
        impl<$($generics)*> std::ops::$assign_trait<$number> for $lane {
            #[inline(always)]
            fn $assign(&mut self, constant: $number) {
                *self = std::ops::$trait::$method(*self, constant);
            }
        }

        impl<$($generics)*> std::ops::$trait<$number> for $lane {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $c: $number) -> Self {
                let $x = self;
                $body
            }
        }
    };
}

/// Implements operator traits from a table of methods.
macro_rules! operators {
    (impl<$param:ident: $bound:path> $lane:ty { $($trait:ident: fn $method:ident $arguments:tt $body:block)* }) => {$(
        impl<$param: $bound> std::ops::$trait for $lane {
            type Output = Self;

            #[inline(always)]
            fn $method $arguments -> Self $body
        }
    )*};
}
/// Implements `Field` for a real lane, given its absolute value.
macro_rules! real_field {
    ([$($generics:tt)*] $lane:ty, |$x:ident| $abs:expr) => {
        #[opsmith_macros::lanewise]
        impl<$($generics)*> Field for $lane {
            /// Multiplying by a reciprocal would round twice, and overflow for a subnormal.
            type Divisor = Self;

            fn from_parts(re: Self, _: Self) -> Self {
                re
            }

            fn from_real(re: Self) -> Self {
                re
            }

            fn map_parts(self, change: impl Fn(Self) -> Self) -> Self {
                change(self)
            }

            fn scale(self, factor: Self) -> Self {
                self * factor
            }

            fn re(self) -> Self {
                self
            }

            fn im(self) -> Self {
                Self::zero()
            }

            fn abs(self) -> Self {
                let $x = self;
                $abs
            }

            fn abs1(self) -> Self {
                self.abs()
            }

            fn abs_squared(self) -> Self {
                self * self
            }

            fn is_finite(self) -> $crate::lane::Mask<Self> {
                self.abs().lt(Self::from(f64::INFINITY))
            }

            fn divisor(self) -> Self {
                self
            }

            fn divide(self, divisor: Self) -> Self {
                self / divisor
            }
        }
    };
}

pub(crate) use {derived_operators, operators, real_field};
