//! What the typed form of an op forwards to, so that little of it is compiled in the caller's crate.

use super::{Request, Special};
use crate::device::{Device, Place};
use crate::dtype::Element;
use crate::error::{Error, Result};
use crate::op::{AttrValue, Context, Op};
use crate::tensor::rank::Ranked;
use crate::tensor::{AnyInput, AnyTensor, AnyView, AnyViewMut, Input, Shape, Tensor, View};
use std::fmt::Display;

pub static DEFAULT_CONTEXT: Context = Context::new();

/// An axis, a count or the like, as any of Rust's integer types. It is sealed.
#[diagnostic::on_unimplemented(message = "this argument is an integer, which `{Self}` is not")]
pub trait AnyInt: sealed::Sealed + TryInto<i64> + Copy + Display {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        impl sealed::Sealed for $int {}
        impl AnyInt for $int {}
    )*};
}
integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

#[inline]
pub fn widen(op: &'static Op, name: &str, int: impl AnyInt) -> Result<i64> {
    int.try_into()
        .map_err(|_| Error::invalid(format_args!("`{name}` is {int}, which does not fit i64")).in_op(op.0.name))
}

#[inline]
pub fn host<T: Element>(value: &T) -> AnyInput<'_> {
    AnyView::scalar(value).into()
}

pub fn placeholder<T: Element>(shape: &[usize]) -> Result<AnyInput<'static>> {
    AnyView::zeros(T::DTYPE, shape).map(Into::into)
}

pub fn retype<'a, T: Element>(view: &AnyView<'a>) -> Result<View<'a, T>> {
    (*view).try_into()
}

pub fn scalar<T: Element>(view: &AnyView<'_>) -> T {
    T::from_value(view.value(0))
}

/// Gives a result its type. One that was not asked for becomes an empty tensor of that rank.
#[inline]
pub fn tensor<T: Element, R: Ranked, D: Place>(result: Option<AnyTensor>) -> Result<Tensor<T, R, D>> {
    let result = result.expect("a call that succeeds fills every output");
    match R::STATIC {
        Some(rank) if rank != result.shape().len() => result.reshape(&Shape::from_fn(rank, |_| 0)).map(Tensor::wrap),
        _ => Ok(Tensor::wrap(result)),
    }
}

#[inline]
pub fn borrow<const CORE: usize>(input: &impl Input<CORE>) -> Result<AnyInput<'_>> {
    input.erased().map(Into::into)
}

impl<'a> Request<'a> {
    #[inline]
    pub fn typed(op: &'static Op, context: &'a Context, attrs: &'a [AttrValue<'a>]) -> Self {
        Self { spec: &op.0, context, attrs, device: None }
    }

    /// Chooses the device of a sequence. The CPU is also what is left when nothing else decides.
    #[inline]
    pub fn on(self, device: Device) -> Self {
        Self { device: Some(device).filter(|&device| device != Device::Cpu), ..self }
    }

    /// It takes the inputs, since the outputs may take their memory.
    #[inline]
    pub fn tensors<const INPUTS: usize, const N: usize>(
        self,
        mut inputs: [AnyInput<'_>; INPUTS],
    ) -> Result<[Option<AnyTensor>; N]> {
        let mut outputs = [const { None }; N];
        self.run(&mut inputs, &mut outputs, None).map(|()| outputs)
    }

    #[inline]
    pub fn tensors_and_statuses<const INPUTS: usize, const N: usize>(
        self,
        mut inputs: [AnyInput<'_>; INPUTS],
    ) -> Result<([Option<AnyTensor>; N], Option<AnyTensor>)> {
        let (mut outputs, mut statuses) = ([const { None }; N], None);
        self.run(&mut inputs, &mut outputs, Some(&mut statuses)).map(|()| (outputs, statuses))
    }

    #[inline]
    pub fn write(
        self,
        inputs: &[AnyInput<'_>],
        outputs: &mut [AnyViewMut<'_>],
        statuses: Option<AnyViewMut<'_>>,
        special: Option<Special>,
    ) -> Result<()> {
        self.run_into(inputs, outputs, statuses, special)
    }

    pub fn shapes<const N: usize>(self, inputs: &[AnyInput<'_>]) -> Result<[Shape; N]> {
        let mut shapes = [Shape::SCALAR; N];
        self.infer(inputs, |index, _, shape| shapes[index] = shape).map(|_| shapes)
    }
}
