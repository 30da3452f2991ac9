//! The methods that copy a tensor, which may take a back end.

use super::transfer;
use crate::device::{Device, Place};
use crate::dtype::{DType, Element};
use crate::error::Result;
use crate::op::Context;
use crate::tensor::rank::Ranked;
use crate::tensor::{AnyTensor, AnyView, Tensor, View};
use std::marker::PhantomData;

impl AnyView<'_> {
    /// A row-major copy in `dtype`, converted as `as` would. A complex number gives a real dtype its real part.
    ///
    /// # Errors
    /// If the copy does not fit in memory.
    pub fn cast(&self, dtype: DType) -> Result<AnyTensor> {
        transfer::copied(self, dtype, self.device(), &Context::new())
    }

    /// A row-major copy on `device`. A copy to or from the host waits for the work that it depends on.
    ///
    /// # Errors
    /// If the device cannot be opened or has had a fault, or the copy does not fit in memory.
    pub fn to(&self, device: impl Into<Device>) -> Result<AnyTensor> {
        transfer::copied(self, self.dtype(), device.into(), &Context::new())
    }
}

impl<T: Element, R: Ranked, D: Place> View<'_, T, R, D> {
    /// A row-major copy in dtype `U`, converted as `as` would. With `U = T` it is a plain copy.
    ///
    /// # Errors
    /// If the copy does not fit in memory.
    pub fn cast<U: Element>(&self) -> Result<Tensor<U, R, D>> {
        AnyView::from(*self).cast(U::DTYPE).map(Tensor::wrap)
    }

    /// A row-major copy on `device`, such as `Cuda(0)` or `Cpu`.
    ///
    /// # Errors
    /// If the device cannot be opened or has had a fault, or the copy does not fit in memory.
    pub fn to<Other: Place>(&self, device: Other) -> Result<Tensor<T, R, Other>> {
        AnyView::from(*self).to(device).map(Tensor::wrap)
    }
}

impl<T: Element, R: Ranked, D: Place> Tensor<T, R, D> {
    /// A copy on `device`, such as `Cuda(0)` or `Cpu`. A copy to the host waits for the work that makes the tensor.
    ///
    /// # Errors
    /// If the device cannot be opened or has had a fault, or the copy does not fit in memory.
    pub fn to<Other: Place>(&self, device: Other) -> Result<Tensor<T, R, Other>> {
        self.view().to(device)
    }
}

impl Clone for AnyTensor {
    /// # Panics
    /// If the copy cannot be made. [`AnyView::to`] gives an error instead.
    fn clone(&self) -> Self {
        self.view().to(self.device()).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl<T, R, D> Clone for Tensor<T, R, D> {
    fn clone(&self) -> Self {
        Self { any: self.any.clone(), marker: PhantomData }
    }
}
