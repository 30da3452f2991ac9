//! Copies elements between any two layouts and dtypes on one device.
#![expect(unsafe_code)]

use super::job::{check_dtype, elements, group_size};
use crate::codegen::copy::{self, MOST_THREADS};
use crate::codegen::launcher::{MOST_KERNELS, type_name};
use crate::dtype::DType;
use crate::error::Result;
use crate::op::Memo;
use crate::tensor::raw::Raw;
use opsmith_gpu::opencl::{Device, Kernel, offset_of};

/// # Safety
/// Both have one shape, and are on the device.
pub(super) unsafe fn copy(source: &Raw, target: &Raw, device: &'static Device) -> Result<()> {
    static KERNELS: Memo<&Kernel> = Memo::new(MOST_KERNELS);

    let (count, axes, threads) = (target.layout.count(), copy::axes(source, target), group_size(device));
    let [from, to] = [source.dtype, target.dtype].map(|dtype| {
        // A plain copy moves only bits, so dtypes of one size share its kernel, and it needs no `f64`.
        let is_like = |bits: &DType| source.dtype == target.dtype && bits.size() == dtype.real().size();
        let part = [DType::U8, DType::U16, DType::U32, DType::U64].into_iter().find(is_like).unwrap_or(dtype.real());
        (part, dtype.size() / part.size())
    });
    let key = [device.ordinal as usize, from.0 as usize, from.1, to.0 as usize, to.1, axes.len()];
    let kernel = KERNELS.get_or_make(&key.map(|word| word as u64), || {
        let mut code = format!("{}#define RANK {}\n#define THREADS {threads}\n", elements(device), axes.len());
        for (name, (part, parts)) in [("FROM", from), ("TO", to)] {
            check_dtype(device, part, || format!("a cast of {} to {}", source.dtype, target.dtype))?;
            let (part, is_bool) = (type_name(part), u8::from(part == DType::Bool));
            code += &format!("#define {name} {part}\n#define {name}_PARTS {parts}\n#define {name}_BOOL {is_bool}\n");
        }
        Ok(Kernel::new(device, "opsmith_copy", code + include_str!("source/copy.cl"))?)
    })?;
    let addresses = [source.start.addr(), target.start.addr()];
    let head = addresses.map(offset_of).into_iter().chain([count]).map(|word| word as u64);
    let argument = Vec::from_iter(head.chain(axes.as_flattened().iter().map(|&word| word as u64)));
    // SAFETY: this is the layout of `Copy`, whose axes reach just the elements of the two views.
    Ok(unsafe { kernel.launch(count.min(MOST_THREADS).div_ceil(threads), threads, &argument, &addresses) }?)
}
