//! Rows along an axis whose elements a body computes with.
//!
//! On the CPU a register holds one position of several rows, or, if the line is *folded*, several positions of one row.
//! `merges` takes the elements in an order that either can follow, so both give the same bits. `traced` has plain loops.

mod held;
mod merges;
mod traced;

pub use held::LineForm;
pub(crate) use held::{FOLD, Sharing};
pub(crate) use merges::SHORT_LINE;

use super::{Io, Load, Store};
use crate::graph::{Array, RowIndex};
use crate::lane::simd::parts;
use crate::lane::steps::Steps;
use crate::lane::{Boolean, Const, Dim, Field, Float, Int, Integer, Lanewise, Ring, Signed, State};
use held::{Held, Registers};
use opsmith_macros::lanewise;
use std::marker::PhantomData;

/// A row of `N` elements along the op's axis. [`Lines`] has its maps, reductions and scans.
///
/// An element is a lane, a mask, or a tuple of those. A closure that gets elements cannot use a line.
pub struct Line<S: State + Copy, N: Dim> {
    len: N,
    form: LineForm,
    elements: Elements<S>,
    /// What a closure captures has to be the same all along a folded line, which a line itself is not.
    marker: PhantomData<*const LineInsideClosure>,
}

/// It is there to be named by the compiler's message.
struct LineInsideClosure;

enum Elements<S> {
    Held(Registers<S>),
    /// With some element, whose variables have the right types.
    Traced(Array, S),
}

impl<S: State + Copy, N: Dim> Lanewise for Line<S, N> {
    type Real = S::Real;
}

/// `&Line`, or a tuple of up to four of them side by side, whose elements come as tuples. It is sealed.
#[lanewise]
pub trait Lines: Copy + sealed::Sealed {
    /// What a closure gets.
    type Element;
    /// The dimension along the axis.
    type Len: Dim;
    /// The real lane of its elements.
    type Real: Float;

    #[doc(hidden)]
    fn shape(self) -> (Self::Len, LineForm);
    #[doc(hidden)]
    fn registers(self) -> impl Fn(usize) -> Self::Element + Sync;
    #[doc(hidden)]
    fn traced(self, position: RowIndex) -> Self::Element;

    /// The number of elements, as a lane.
    fn count(self) -> Int<Self::Real> {
        Steps::count::<Self::Real>(self.shape().0)
    }

    /// The line 0, 1, 2 and so on.
    fn positions(self) -> Line<Int<Self::Real>, Self::Len> {
        let (len, form) = self.shape();
        if const { Self::Real::TRACED } {
            return traced::made((len, form), &mut Int::<Self::Real>::from(-1), |position, _| {
                *position += 1;
                *position
            });
        }
        // It refuses a line that is too long for the lane.
        self.count();
        let position =
            |at: usize| if form.is_folded { Ring::counting(at * FOLD) } else { Integer::wrapping_from(at as u64) };
        Line::of((len, form), Held::from_fn(form, form.registers(len.get()), position))
    }

    /// Applies `change` to every element.
    fn map<S: State<Real = Self::Real> + Copy>(self, change: impl Fn(Self::Element) -> S + Sync) -> Line<S, Self::Len> {
        let (len, form) = self.shape();
        if const { Self::Real::TRACED } {
            return traced::made((len, form), &mut None::<S>, |_, position| change(self.traced(position)));
        }
        let element = self.registers();
        Line::of((len, form), Held::from_fn(form, form.registers(len.get()), |at| change(element(at))))
    }

    /// Turns each element into a state with `lift`, and merges those and `start`.
    ///
    /// `start` must change nothing when merged, and `merge` must be associative and commutative, up to rounding. On the
    /// CPU, the order of merges depends only on the line's length.
    fn reduce<S: State<Real = Self::Real> + Copy>(
        self,
        start: S,
        lift: impl Fn(Self::Element) -> S + Sync,
        merge: impl Fn(S, S) -> S + Sync,
    ) -> S {
        let (len, form) = self.shape();
        if const { Self::Real::TRACED } {
            return traced::reduce(len, start, |position| lift(self.traced(position)), merge);
        }
        let element = self.registers();
        merges::reduce(form, len.get(), start, |at| lift(element(at)), merge)
    }

    /// Gives each position what [`reduce`](Self::reduce) would give for the elements up to its own, that included.
    ///
    /// `merge` gets the earlier elements first, and need not be commutative.
    fn scan<S: State<Real = Self::Real> + Copy>(
        self,
        start: S,
        lift: impl Fn(Self::Element) -> S + Sync,
        merge: impl Fn(S, S) -> S + Sync,
    ) -> Line<S, Self::Len> {
        let (len, form) = self.shape();
        if const { Self::Real::TRACED } {
            return traced::scan((len, form), start, |position| lift(self.traced(position)), merge);
        }
        let element = self.registers();
        Line::of((len, form), merges::scan(form, len.get(), start, |at| lift(element(at)), merge))
    }
}

#[lanewise]
impl<S: State + Copy, N: Dim> Line<S, N> {
    fn of((len, form): (N, LineForm), held: Held<S>) -> Self {
        Self { len, form, elements: Elements::Held(Registers::of(held)), marker: PhantomData }
    }

    #[doc(hidden)]
    pub fn dims(&self) -> (N,) {
        (self.len,)
    }

    fn held(&self) -> &Registers<S> {
        let Elements::Held(held) = &self.elements else { unreachable!("its lanes have values") };
        held
    }
}

#[lanewise]
impl<T: Ring, N: Dim> Line<T, N> {
    /// The sum of the elements.
    pub fn sum(&self) -> T {
        self.reduce(T::zero(), |x| x, |a, b| a + b)
    }
}

#[lanewise]
impl<T: Field, N: Dim> Line<T, N> {
    /// The sum over the number of elements, which is NaN if there are none.
    pub fn mean(&self) -> T {
        let count = self.count().to_float();
        self.sum().map_parts(|part| part / count)
    }
}

#[lanewise]
impl<T: Signed, N: Dim> Line<T, N> {
    /// The largest element. NaN wins, and an empty line gives the lane's lowest value.
    pub fn max(&self) -> T {
        self.reduce(T::lowest(), |x| x, |a, b| a.max_or_nan(b))
    }

    /// The smallest element. NaN wins, and an empty line gives the lane's highest value.
    pub fn min(&self) -> T {
        self.reduce(T::highest(), |x| x, |a, b| a.min_or_nan(b))
    }
}

#[lanewise]
impl<M: Boolean, N: Dim> Line<M, N> {
    /// Whether some element is true.
    pub fn any(&self) -> M {
        self.reduce(M::from(false), |x| x, |a, b| a | b)
    }

    /// Whether every element is true.
    pub fn all(&self) -> M {
        self.reduce(M::from(true), |x| x, |a, b| a & b)
    }

    #[doc(hidden)]
    pub fn load_masks(io: &impl Io<Real = M::Real>, slot: usize, len: N, one: Const<1>) -> Self {
        Line::<Int<M>, N>::load(io, slot, len, one).map(|int| int.ne(Ring::zero()))
    }

    #[doc(hidden)]
    pub fn store_masks(self, io: &mut impl Io<Real = M::Real>, slot: usize) {
        self.map(|mask| mask.to_int()).store(io, slot);
    }
}

#[lanewise]
impl<T: Ring, N: Dim> Load<N, Const<1>> for Line<T, N> {
    fn load(io: &impl Io<Real = T::Real>, slot: usize, len: N, _: Const<1>) -> Self {
        let form = io.line_form();
        if const { T::Real::TRACED } {
            let elements = Elements::Traced(Array::Operand { slot, is_transposed: false }, T::zero());
            return Self { len, form, elements, marker: PhantomData };
        }
        let elements = Elements::Held(Registers::from_slot(io, slot, form.registers(len.get())));
        Self { len, form, elements, marker: PhantomData }
    }
}

#[lanewise]
impl<T: Ring, N: Dim> Store for Line<T, N> {
    fn store(self, io: &mut impl Io<Real = T::Real>, slot: usize) {
        if const { T::Real::TRACED } {
            return traced::store(&self, io.output_array(slot, self.len.length(), 1));
        }
        match self.held().all() {
            Some(registers) => io.store(slot, parts(registers)),
            None => io.store(slot, parts(self.map(|element| element).held().all().expect("a new line has its own"))),
        }
    }
}

#[lanewise]
impl<S: State + Copy, N: Dim> Lines for &Line<S, N> {
    type Element = S;
    type Len = N;
    type Real = S::Real;

    fn shape(self) -> (N, LineForm) {
        (self.len, self.form)
    }

    fn registers(self) -> impl Fn(usize) -> S + Sync {
        self.held().reader()
    }

    fn traced(self, position: RowIndex) -> S {
        let Elements::Traced(array, example) = self.elements else { unreachable!("its lanes are symbolic") };
        traced::read(array, position, example)
    }
}

macro_rules! tuples {
    ($(($($rest:ident $index:tt),*))*) => {$(
        impl<A: Lines, $($rest: Lines),*> sealed::Sealed for (A, $($rest),*) {}

        impl<A: Lines, $($rest: Lines<Len = A::Len, Real = A::Real>),*> Lines for (A, $($rest),*) {
            type Element = (A::Element, $($rest::Element),*);
            type Len = A::Len;
            type Real = A::Real;

            #[inline(always)]
            fn shape(self) -> (A::Len, LineForm) {
                self.0.shape()
            }

            #[inline(always)]
            fn registers(self) -> impl Fn(usize) -> Self::Element + Sync {
                let each = (self.0.registers(), $(self.$index.registers()),*);
                std::convert::identity(#[inline(always)] move |at| (each.0(at), $(each.$index(at)),*))
            }

            fn traced(self, position: RowIndex) -> Self::Element {
                (self.0.traced(position), $(self.$index.traced(position)),*)
            }
        }
    )*};
}
tuples!((B 1) (B 1, C 2) (B 1, C 2, D 3));

mod sealed {
    pub trait Sealed {}
    impl<S: super::State + Copy, N: super::Dim> Sealed for &super::Line<S, N> {}
}
