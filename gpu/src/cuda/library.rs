//! Shared libraries that are opened by our own choice of name, and called through cudarc's declarations.
//!
//! cudarc's loader takes the first `libX.so` on the path, which may be the toolkit's stub or an old compiler.
#![expect(unsafe_code)]

use crate::{Error, Result};
use std::ffi::c_void;
use std::mem::ManuallyDrop;

/// It is never closed, so its functions stay valid.
pub(crate) struct Library(ManuallyDrop<libloading::Library>);

impl Library {
    /// # Safety
    /// `name` is one of NVIDIA's libraries.
    pub unsafe fn open(name: &str) -> Option<Self> {
        // SAFETY: those may be loaded at any time.
        unsafe { libloading::Library::new(name) }.ok().map(ManuallyDrop::new).map(Self)
    }

    pub fn address(&self, function: &str) -> Result<usize> {
        // SAFETY: the symbol is taken only as an address.
        let symbol = unsafe { self.0.get::<*const c_void>(function) };
        symbol.map(|symbol| symbol.expose_provenance()).map_err(|why| Error::Unavailable(format!("{function}: {why}")))
    }
}

/// The type of one of cudarc's wrappers, which have the arguments of the C functions.
pub(crate) trait Declaration {
    type Function;

    /// # Safety
    /// `address` is that of the function that `self` declares.
    unsafe fn at(self, address: usize) -> Self::Function;
}

macro_rules! declarations {
    ($($first:ident $($rest:ident)*)?) => {
        impl<R, $($first, $($rest),*)?> Declaration for unsafe fn($($first, $($rest),*)?) -> R {
            type Function = unsafe extern "C" fn($($first, $($rest),*)?) -> R;

            unsafe fn at(self, address: usize) -> Self::Function {
                // SAFETY: the caller's promise.
                unsafe { std::mem::transmute(std::ptr::with_exposed_provenance::<c_void>(address)) }
            }
        }
        $(declarations!($($rest)*);)?
    };
}
declarations!(A B C D E F G H I J K);

/// Calls the function at an address, with the types of its declaration.
macro_rules! call {
    (@infer $argument:expr) => { _ };
    ($address:expr, $declaration:path, $($argument:expr),*) => {{
        let declaration: unsafe fn($($crate::cuda::library::call!(@infer $argument)),*) -> _ = $declaration;
        $crate::cuda::library::Declaration::at(declaration, $address)($($argument),*)
    }};
}
pub(crate) use call;
