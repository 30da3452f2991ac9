//! A libcuda that gets as far as opening a device. `MOCK_FAILS` names the function that gives the error `MOCK_CODE`.
//! It is also an NVRTC that is too old.
#![allow(non_snake_case)]

use std::ffi::c_char;

fn outcome(function: &str) -> u32 {
    let fails = std::env::var("MOCK_FAILS").unwrap() == function;
    if fails { std::env::var("MOCK_CODE").unwrap().parse().unwrap() } else { 0 }
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(_code: u32, name: &mut *const c_char) -> u32 {
    *name = std::ptr::null();
    1
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: &mut i32) -> u32 {
    *version = 13_000;
    outcome("cuDriverGetVersion")
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> u32 {
    outcome("cuInit")
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: &mut i32) -> u32 {
    *count = 2;
    outcome("cuDeviceGetCount")
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: &mut i32, ordinal: i32) -> u32 {
    *device = ordinal;
    outcome("cuDeviceGet")
}

/// The first device is sm_71, and the second sm_61.
#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32) -> u32 {
    const MAJOR_VERSION: u32 = 75;
    *value = if attribute == MAJOR_VERSION { 7 - device } else { 1 };
    outcome("cuDeviceGetAttribute")
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: &mut usize, _device: i32) -> u32 {
    *bytes = 1 << 30;
    outcome("cuDeviceTotalMem_v2")
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(_context: &mut usize, _device: i32) -> u32 {
    outcome("cuDevicePrimaryCtxRetain")
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcVersion(major: &mut i32, minor: &mut i32) -> u32 {
    (*major, *minor) = (11, 8);
    0
}
