//! Devices, real or simulated. A test that finds none counts as ignored, which the usual harness cannot do.

#[expect(dead_code, reason = "its `run` is for the CPU")]
#[path = "../awkward/mod.rs"]
mod awkward;
mod calls;
mod cooperative;
#[cfg(target_os = "linux")]
mod drivers;
mod forms;
mod layouts;
#[cfg(target_os = "linux")]
mod libraries;
mod memory;
mod opencl;
mod process;
mod registers;
mod rows;
mod support;
mod traced;
#[cfg(target_os = "linux")]
mod variants;

fn main() {
    let modules = [
        calls::TESTS,
        cooperative::TESTS,
        #[cfg(target_os = "linux")]
        drivers::TESTS,
        forms::TESTS,
        layouts::TESTS,
        memory::TESTS,
        opencl::TESTS,
        process::TESTS,
        registers::TESTS,
        rows::TESTS,
        traced::TESTS,
        #[cfg(target_os = "linux")]
        variants::TESTS,
    ];
    let trials = modules.concat().into_iter().map(support::trial).collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit();
}
