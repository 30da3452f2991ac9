//! What XLA hands to a foreign function, in the layout of version 0.3 of its C interface, `xla/ffi/api/c_api.h`.
#![expect(unsafe_code)]

use opsmith::dtype::DType;
use opsmith::registry::AttrValue;
use opsmith::{AnyView, AnyViewMut, Device, Error, ErrorKind, MAX_RANK, Result};
use std::ffi::{CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{NonNull, null_mut};

const VERSION: [c_int; 2] = [0, 3];
const METADATA: c_int = 1;
const ARRAY: c_int = 1;
const SCALAR: c_int = 3;
const STRING: c_int = 4;
const DTYPES: [(c_int, DType); 15] = {
    use DType::*;
    [
        (1, Bool),
        (2, I8),
        (3, I16),
        (4, I32),
        (5, I64),
        (6, U8),
        (7, U16),
        (8, U32),
        (9, U64),
        (10, F16),
        (11, F32),
        (12, F64),
        (15, C64),
        (16, BF16),
        (18, C128),
    ]
};

/// Most structs start with their size, and a chain of extensions.
#[repr(C)]
struct Headed<T> {
    size: usize,
    extension: *mut Extension,
    fields: T,
}

impl<T> Headed<T> {
    fn new(fields: T) -> Self {
        Self { size: size_of::<Self>(), extension: null_mut(), fields }
    }
}

#[repr(C)]
struct Extension {
    size: usize,
    kind: c_int,
    next: *mut Self,
    /// Only if that is its kind.
    metadata: *mut Metadata,
}

#[repr(C)]
struct Metadata {
    size: usize,
    version: Headed<[c_int; 2]>,
    traits: u32,
}

/// A function of XLA's, which gives null or an error.
type Service<T> = unsafe extern "C" fn(*mut Headed<T>) -> *mut c_void;

#[repr(C)]
struct Pair<A, B>(A, B);

#[repr(C)]
struct Api {
    version: Headed<[c_int; 2]>,
    internal: *const c_void,
    create_error: Service<Pair<*const c_char, c_int>>,
    _get_message: usize,
    destroy_error: unsafe extern "C" fn(*mut Headed<*mut c_void>),
    _register_handler: usize,
    stream: Service<Pair<*mut c_void, usize>>,
    _others: [usize; 12],
    ordinal: Service<Pair<*mut c_void, u32>>,
}

#[repr(C)]
struct Buffers {
    count: usize,
    _kinds: *const c_int,
    buffers: *const *const Headed<Buffer>,
}

#[repr(C)]
struct Buffer {
    dtype: c_int,
    start: *mut u8,
    rank: usize,
    shape: *const usize,
}

#[repr(C)]
struct Attributes {
    count: usize,
    kinds: *const c_int,
    names: *const *const Pair<*const u8, usize>,
    values: *const *const c_void,
}

/// One exists only while XLA waits for the call, and all that it points to is valid for so long.
#[repr(C)]
pub struct Frame {
    size: usize,
    extension: *mut Extension,
    api: *const Headed<Api>,
    context: *mut c_void,
    _stage: c_int,
    operands: Headed<Buffers>,
    results: Headed<Buffers>,
    attributes: Headed<Attributes>,
}

/// # Safety
/// Unless `count` is 0, so many are at `start` for `'a`.
unsafe fn slice<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

fn dtype_of(code: c_int) -> Option<DType> {
    DTYPES.iter().find(|entry| entry.0 == code).map(|entry| entry.1)
}

/// The function that XLA calls: once to ask for the version, and then for each call of an op.
pub extern "C" fn handler(frame: &Frame) -> *mut c_void {
    // SAFETY: an extension is whole for its kind, and its metadata is there for us to fill.
    unsafe {
        if !frame.extension.is_null() && (*frame.extension).kind == METADATA {
            let metadata = (*frame.extension).metadata;
            ((*metadata).version, (*metadata).traits) = (Headed::new(VERSION), 0);
            return null_mut();
        }
    }
    let (message, code) = match catch_unwind(AssertUnwindSafe(|| super::run(frame))) {
        Ok(Ok(())) => return null_mut(),
        Ok(Err(error)) => (error.to_string(), code_of(error.kind())),
        Err(_) => ("an op panicked".to_owned(), code_of(ErrorKind::Internal)),
    };
    let message = CString::new(message.replace('\0', "\\0")).expect("it has no zero");
    // SAFETY: XLA copies the message.
    unsafe { (frame.api().create_error)(&mut Headed::new(Pair(message.as_ptr(), code))) }
}

fn code_of(kind: ErrorKind) -> c_int {
    match kind {
        ErrorKind::InvalidArgument => 3,
        ErrorKind::ResourceExhausted => 8,
        ErrorKind::Unimplemented => 12,
        ErrorKind::Unavailable => 14,
        _ => 13,
    }
}

impl Frame {
    fn api(&self) -> &Api {
        // SAFETY: XLA has checked that it has our version.
        unsafe { &(*self.api).fields }
    }

    fn ask<T: Default>(&self, service: Service<Pair<*mut c_void, T>>, what: &str) -> Result<T> {
        let mut arguments = Headed::new(Pair(self.context, T::default()));
        // SAFETY: the context is this call's, and an error is ours to destroy.
        unsafe {
            let error = service(&mut arguments);
            if !error.is_null() {
                (self.api().destroy_error)(&mut Headed::new(error));
                return Err(Error::invalid(format_args!("XLA gave no {what}")));
            }
        }
        Ok(arguments.fields.1)
    }

    /// For a call on a GPU: its number, and the handle of the stream that orders the buffers.
    pub fn gpu(&self) -> Result<(u32, usize)> {
        Ok((self.ask(self.api().ordinal, "device")?, self.ask(self.api().stream, "stream")?))
    }

    /// Its kind, and where it is.
    fn find(&self, name: &str) -> Option<(c_int, *const c_void)> {
        let Attributes { count, kinds, names, values } = self.attributes.fields;
        // SAFETY: each array has `count` entries, and a name is a start and a length.
        unsafe {
            let at = slice(names, count).iter().position(|&own| slice((*own).0, (*own).1) == name.as_bytes())?;
            Some((*kinds.add(at), *values.add(at)))
        }
    }

    /// An attribute that is text, a bool, an `i64` or an `f64`.
    pub fn value(&self, name: &str) -> Option<AttrValue<'_>> {
        let (kind, value) = self.find(name)?;
        // SAFETY: its kind says what struct it is, and a scalar's dtype what that points to.
        unsafe {
            match kind {
                STRING => {
                    let Pair(start, length) = *value.cast::<Pair<*const u8, usize>>();
                    str::from_utf8(slice(start, length)).ok().map(AttrValue::Str)
                }
                SCALAR => {
                    let Pair(code, scalar) = *value.cast::<Pair<c_int, *const u8>>();
                    match dtype_of(code)? {
                        DType::Bool => Some(AttrValue::Bool(*scalar != 0)),
                        DType::I64 => Some(AttrValue::Int(*scalar.cast())),
                        DType::F64 => Some(AttrValue::Float(*scalar.cast())),
                        _ => None,
                    }
                }
                _ => None,
            }
        }
    }

    /// The scalar of this dtype whose bytes start an attribute that is two `u64`s.
    pub fn scalar(&self, name: &str, dtype: DType) -> Option<AnyView<'_>> {
        let (_, value) = self.find(name).filter(|&(kind, _)| kind == ARRAY)?;
        // SAFETY: an array is a dtype, a length and a start. No scalar has over 16 bytes, and a bool is checked.
        unsafe {
            let Pair(code, Pair(length, start)) = *value.cast::<Pair<c_int, Pair<usize, *const u8>>>();
            let fits = dtype_of(code) == Some(DType::U64) && length == 2 && (dtype != DType::Bool || *start <= 1);
            fits.then(|| AnyView::from_raw_parts(start, dtype, &[], &[]).ok())?
        }
    }

    /// # Safety
    /// The call runs on `device`, and on a GPU they are used only on its stream.
    pub unsafe fn operands(&self, device: Device) -> impl Iterator<Item = Result<AnyView<'_>>> {
        self.operands.fields.layouts().map(move |layout| {
            let (start, dtype, shape, strides) = layout?;
            // SAFETY: XLA's buffers are dense and row-major, and it does not write to an operand meanwhile.
            unsafe { Ok(AnyView::from_raw_parts(start, dtype, shape, &strides[..shape.len()])?.assume_on(device)) }
        })
    }

    /// # Safety
    /// As for [`Self::operands`], and it is called only once.
    pub unsafe fn results(&self, device: Device) -> impl Iterator<Item = Result<AnyViewMut<'_>>> {
        self.results.fields.layouts().map(move |layout| {
            let (start, dtype, shape, strides) = layout?;
            // SAFETY: likewise, and a result shares its memory with nothing, since the package declares no alias.
            unsafe { Ok(AnyViewMut::from_raw_parts(start, dtype, shape, &strides[..shape.len()])?.assume_on(device)) }
        })
    }
}

impl Buffers {
    fn layouts(&self) -> impl Iterator<Item = Result<(*mut u8, DType, &[usize], [isize; MAX_RANK])>> {
        // SAFETY: there are `count` buffers, which is the only kind of operand or result.
        unsafe { slice(self.buffers, self.count) }.iter().map(|&buffer| {
            // SAFETY: it has a length for each axis, and none is negative.
            let (buffer, shape) = unsafe { (&(*buffer).fields, slice((*buffer).fields.shape, (*buffer).fields.rank)) };
            let refused =
                || Error::invalid(format_args!("XLA's type {} with shape {shape:?} is not ours", buffer.dtype));
            let dtype = dtype_of(buffer.dtype).filter(|_| shape.len() <= MAX_RANK).ok_or_else(refused)?;
            let stride = |axis: usize| shape.iter().skip(axis + 1).fold(1, |all: usize, &own| all.wrapping_mul(own));
            // That of an empty buffer may be null.
            let start = if shape.contains(&0) { NonNull::<u128>::dangling().as_ptr().cast() } else { buffer.start };
            Ok((start, dtype, shape, std::array::from_fn(|axis| stride(axis) as isize)))
        })
    }
}
