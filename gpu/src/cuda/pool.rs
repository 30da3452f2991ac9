//! A device's pool of memory, which allocates and frees in the order of a stream.
#![expect(unsafe_code)]

use super::ffi::{Handle, driver};
use crate::Result;
use cudarc::driver::sys::{CUmemAccess_flags, CUmemAccessDesc, CUmemLocation, CUmemLocationType};

/// The pool keeps up to this fraction of the device's memory when it is free, and hands back the rest.
const SHARE_KEPT: usize = 8;

/// One of our own, which leaves the settings of the default pool to its other users.
#[derive(Debug)]
pub(crate) struct Pool(pub Handle);

impl Pool {
    /// The device's context must be current.
    pub fn new(device: i32, total_bytes: usize) -> Result<Self> {
        let (mut handle, mut kept) = (Handle::default(), (total_bytes / SHARE_KEPT) as u64);
        // SAFETY: each call gets places of the right type. Zeros are a pool's defaults.
        unsafe {
            driver!(cuMemPoolCreate(handle.out(), &{
                let mut properties: CUmemPoolProps = std::mem::zeroed();
                properties.allocType = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
                properties.location = location(device);
                properties
            }))?;
            driver!(cuMemPoolSetAttribute(
                handle.get(),
                CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut kept).cast()
            ))?;
        }
        Ok(Self(handle))
    }

    /// A library that turns peer access on, as CuPy does, takes it to cover all memory. It does not cover a pool's.
    pub fn open_to(&self, peer: i32, device: i32) -> Result<()> {
        let flags = CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let (access, mut can_reach) = (CUmemAccessDesc { location: location(peer), flags }, 0);
        // SAFETY: one call writes an integer, and the other reads one description.
        unsafe {
            driver!(cuDeviceCanAccessPeer(&mut can_reach, peer, device))?;
            if can_reach == 0 { Ok(()) } else { driver!(cuMemPoolSetAccess(self.0.get(), &access, 1)) }
        }
    }

    pub fn bytes_in_use(&self) -> Result<u64> {
        let mut bytes = 0_u64;
        // SAFETY: this attribute is 64 bits wide.
        unsafe {
            driver!(cuMemPoolGetAttribute(
                self.0.get(),
                CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
                (&raw mut bytes).cast()
            ))?;
        }
        Ok(bytes)
    }
}

fn location(device: i32) -> CUmemLocation {
    CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device }
}
