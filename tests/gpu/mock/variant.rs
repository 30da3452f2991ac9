//! A libcuda that makes the simulator another kind of device. What it does not define is the simulator's.
//!
//! `MOCK_NO_POOLS` takes memory pools away. With `MOCK_ARCHITECTURE` the device has that compute capability, and loads
//! machine code for it, whose kernels do nothing. Any device can reach its peers, and keeps the rules of a capture.
#![allow(non_snake_case)]

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

const RELAXED: u32 = 2;
const NO_BINARY_FOR_GPU: u32 = 209;
const CAPTURE_INVALIDATED: u32 = 901;

static CAPTURED: AtomicUsize = AtomicUsize::new(0);
static IS_SPOILED: AtomicBool = AtomicBool::new(false);
thread_local!(static MODE: Cell<u32> = const { Cell::new(0) });

unsafe extern "C" {
    fn dlsym(library: isize, name: *const c_char) -> usize;
}

/// Exports each function. In its body, `$real` is the simulator's.
macro_rules! entries {
    ($real:ident; $(fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused, unsafe_op_in_unsafe_fn)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            const NEXT_LIBRARY: isize = -1;
            let $real = |$($argument: $type),*| {
                let address = dlsym(NEXT_LIBRARY, concat!(stringify!($name), "\0").as_ptr().cast());
                std::mem::transmute::<usize, extern "C" fn($($type),*) -> u32>(address)($($argument),*)
            };
            $body
        }
    )*};
}

fn architecture() -> Option<i32> {
    std::env::var("MOCK_ARCHITECTURE").ok()?.parse().ok()
}

/// For a call that only a relaxed thread may make beside a capture, and that no graph can hold if it has a stream.
fn beside_capture(stream: Option<usize>) {
    let captured = CAPTURED.load(SeqCst);
    IS_SPOILED.fetch_or(captured != 0 && (MODE.get() != RELAXED || stream == Some(captured)), SeqCst);
}

/// An empty kernel with the name of the one in an ELF image for this device.
unsafe fn stand_in(image: *const u8, architecture: i32) -> Option<String> {
    const MACHINE_CUDA: u8 = 190;
    let header = unsafe { std::slice::from_raw_parts(image, 64) };
    // The two versions of the format have the architecture in different bytes of the flags.
    if header[18] != MACHINE_CUDA || !header[48..50].contains(&(architecture as u8)) {
        return None;
    }
    let sections = unsafe { std::slice::from_raw_parts(image, usize::from_le_bytes(header[40..48].try_into().ok()?)) };
    let name = sections.split(|&byte| byte == 0).find_map(|text| text.strip_prefix(b".text."))?;
    let name = str::from_utf8(name).ok()?;
    Some(format!(".version 8.0\n.target sm_70\n.address_size 64\n.visible .entry {name}(.param .u64 call) {{ ret; }}\0"))
}

entries! { real;
    fn cuDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32) {
        let outcome = real(value, attribute, device);
        *value = match (attribute, architecture()) {
            (75, Some(architecture)) => architecture / 10,
            (76, Some(architecture)) => architecture % 10,
            (115, _) if std::env::var_os("MOCK_NO_POOLS").is_some() => 0,
            _ => *value,
        };
        outcome
    }

    fn cuModuleLoadData(module: usize, image: *const u8) {
        beside_capture(None);
        match architecture().filter(|_| CStr::from_ptr(image.cast()).to_bytes().starts_with(b"\x7fELF")) {
            Some(architecture) => stand_in(image, architecture).map_or(NO_BINARY_FOR_GPU, |text| {
                eprintln!("loaded machine code");
                real(module, text.as_ptr())
            }),
            None => real(module, image),
        }
    }

    fn cuDeviceCanAccessPeer(can: &mut i32, device: i32, peer: i32) {
        *can = (device + peer == 1).into();
        0
    }

    fn cuMemPoolSetAccess(pool: usize, access: &[i32; 3], count: usize) {
        eprintln!("pool opened to {count} of {access:?}");
        0
    }

    fn cuThreadExchangeStreamCaptureMode(mode: &mut u32) {
        *mode = MODE.replace(*mode);
        0
    }

    fn cuStreamBeginCapture_v2(stream: usize, mode: u32) {
        CAPTURED.store(stream, SeqCst);
        0
    }

    fn cuStreamEndCapture(stream: usize, graph: usize) {
        CAPTURED.store(0, SeqCst);
        if IS_SPOILED.load(SeqCst) || MODE.get() == RELAXED { CAPTURE_INVALIDATED } else { 0 }
    }

    fn cuStreamIsCapturing(stream: usize, status: &mut u32) {
        *status = (stream != 0 && stream == CAPTURED.load(SeqCst)).into();
        0
    }

    fn cuEventQuery(event: usize) {
        beside_capture(None);
        real(event)
    }

    fn cuCtxSynchronize() {
        beside_capture(Some(CAPTURED.load(SeqCst)));
        real()
    }

    fn cuStreamSynchronize(stream: usize) {
        beside_capture(Some(stream));
        real(stream)
    }

    fn cuStreamWaitEvent(stream: usize, event: usize, flags: u32) {
        beside_capture(Some(stream));
        real(stream, event, flags)
    }

    fn cuMemAllocFromPoolAsync(address: usize, bytes: usize, pool: usize, stream: usize) {
        beside_capture(None);
        real(address, bytes, pool, stream)
    }

    fn cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) {
        beside_capture(Some(stream));
        real(to, from, bytes, stream)
    }

    fn cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) {
        beside_capture(Some(stream));
        real(to, from, bytes, stream)
    }
}
