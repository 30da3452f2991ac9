//! The standard library's commonest adaptors, sure to be inlined.
//!
//! Its own may stay out of line, and then the closure inside is compiled without vector instructions. So the macros
//! put `.__inlined()` before `map`, `fold`, `for_each` and `sum`. Only iterators, arrays and options are changed by it.

use opsmith_macros::lanewise;
use std::iter::Sum;

pub struct Inlined<X>(X);

macro_rules! receivers {
    ($($trait:ident for [$($generics:tt)*] $receiver:ty;)*) => {$(
        pub trait $trait: Sized {
            #[inline(always)]
            fn __inlined(self) -> Inlined<Self> {
                Inlined(self)
            }
        }

        impl<$($generics)*> $trait for $receiver {}
    )*};
}

receivers! {
    OnOption for [X] Option<X>;
    OnArray for [X, const N: usize] [X; N];
}

#[lanewise]
pub trait OnIterator: Iterator + Sized {
    fn __inlined(self) -> Looped<Self> {
        Looped(self)
    }
}

impl<I: Iterator> OnIterator for I {}

/// A method that borrows is tried after those that do not.
#[lanewise]
pub trait OnOthers {
    fn __inlined(&self) -> &Self {
        self
    }
}

impl<X: ?Sized> OnOthers for X {}

#[lanewise]
impl<X> Inlined<Option<X>> {
    pub fn map<Y>(self, change: impl FnOnce(X) -> Y) -> Option<Y> {
        Some(change(self.0?))
    }
}

#[lanewise]
impl<X, const N: usize> Inlined<[X; N]> {
    pub fn map<Y>(self, mut change: impl FnMut(X) -> Y) -> [Y; N] {
        let mut changed = [const { None }; N];
        for (place, value) in changed.iter_mut().zip(self.0) {
            *place = Some(change(value));
        }
        changed.map(Option::unwrap)
    }
}

pub struct Looped<I>(I);

#[lanewise]
impl<I: Iterator> Looped<I> {
    pub fn map<Y, F: FnMut(I::Item) -> Y>(self, change: F) -> Mapped<I, F> {
        Mapped(self.0, change)
    }

    pub fn fold<S, F: FnMut(S, I::Item) -> S>(self, mut state: S, mut step: F) -> S {
        for item in self.0 {
            state = step(state, item);
        }
        state
    }

    pub fn for_each(self, mut step: impl FnMut(I::Item)) {
        for item in self.0 {
            step(item);
        }
    }

    pub fn sum<S: Sum<I::Item>>(self) -> S {
        S::sum(self.0)
    }
}

pub struct Mapped<I, F>(I, F);

#[lanewise]
impl<I: Iterator, Y, F: FnMut(I::Item) -> Y> Iterator for Mapped<I, F> {
    type Item = Y;

    fn next(&mut self) -> Option<Y> {
        Some(self.1(self.0.next()?))
    }
}
