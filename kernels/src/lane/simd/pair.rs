//! Two registers that act as one, so that each hides the other's latency and they share the cost of loops.

use super::Register;
use opsmith_macros::lanewise;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pair<V>(V, V);

/// Methods that apply to each half, whether their arguments and results are registers or masks.
macro_rules! halves {
    ($(fn $method:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $method($($argument: $ty),*) -> $result {
            Pair(V::$method($($argument.0),*), V::$method($($argument.1),*))
        }
    )*};
    ($result:ty: $($method:ident)*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> $result {
            Pair(self.0.$method(other.0), self.1.$method(other.1))
        }
    )*};
}

#[lanewise]
impl<V: Register> Register for Pair<V> {
    type Isa = V::Isa;
    type Word = V::Word;
    type Mask = Pair<V::Mask>;
    type Part = V::Part;

    halves!(Self: add sub mul div and or xor int_add int_sub int_mul);
    halves!(Self::Mask: lt le eq int_lt int_eq);
    halves! {
        fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
        fn both(a: Self::Mask, b: Self::Mask) -> Self::Mask;
        fn either(a: Self::Mask, b: Self::Mask) -> Self::Mask;
        fn not(mask: Self::Mask) -> Self::Mask;
    }

    fn splat(word: V::Word) -> Self {
        Self(V::splat(word), V::splat(word))
    }

    fn sqrt(self) -> Self {
        Self(self.0.sqrt(), self.1.sqrt())
    }

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0.mul_add(factor.0, addend.0), self.1.mul_add(factor.1, addend.1))
    }

    fn any(mask: Self::Mask) -> bool {
        V::any(V::either(mask.0, mask.1))
    }

    fn map(self, change: impl Fn(V::Word) -> V::Word + Copy) -> Self {
        Self(self.0.map(change), self.1.map(change))
    }

    fn zip(self, other: Self, combine: impl Fn(V::Word, V::Word) -> V::Word + Copy) -> Self {
        Self(self.0.zip(other.0, combine), self.1.zip(other.1, combine))
    }
}
