//! A driver or compiler that cannot serve gives an error that says why.

use crate::libraries::{build_mock, folder_with, loader_path, new_folder};
use crate::support::*;
use opsmith::cuda::Stream;
use opsmith::*;

#[track_caller]
fn assert_says(environment: &[(&str, &str)], words: &str) {
    let printed = in_child(&[environment, &[("OPSMITH_CACHE_DIR", "")]].concat()).unwrap();
    assert!(printed.contains(words), "{printed}");
}

fn what_is_missing_is_named() {
    let Some(without_driver) = in_child(&[("LD_LIBRARY_PATH", "")]) else {
        assert_eq!(range(0, 2, 1).unwrap().as_slice(), [0, 1]);
        return println!("{:?} {:?}", cuda::device_count(), count_to_three());
    };
    if without_driver.contains("Ok(") {
        return skip("this machine has a driver");
    }
    assert!(without_driver.contains("Unavailable: Range: the NVIDIA driver"), "{without_driver}");
    if lacks_simulator() {
        return;
    }
    let (driver, lone) = (folder_with("libcuda.so"), new_folder("lone-compiler"));
    assert_says(&[("LD_LIBRARY_PATH", &driver)], "pip install 'opsmith[cuda]'");
    assert_says(&[("CUDA_SIM_DEVICES", "0")], "found no usable GPU: cuInit gave CUDA_ERROR_NO_DEVICE (100)");
    assert_says(&[("CUDA_SIM_DRIVER", "12040")], "update the NVIDIA driver");

    std::os::unix::fs::symlink(folder_with("libnvrtc.so") + "/libnvrtc.so", lone.join("libnvrtc.so")).unwrap();
    let without_builtins = format!("{driver}:{}", lone.display());
    assert_says(&[("LD_LIBRARY_PATH", &without_builtins)], "Unavailable: Range: NVRTC cannot compile");
    std::fs::remove_dir_all(lone).unwrap();
}

fn a_driver_that_refuses_is_explained() {
    if is_child() {
        return (0..2).for_each(|ordinal| println!("{:?}", Stream::new(Cuda(ordinal)).unwrap_err()));
    }
    let folder = new_folder("mock-driver");
    build_mock("driver", &folder.join("libcuda.so.1"), &[]);
    for (function, code, words) in [
        ("cuDriverGetVersion", "34", "Unavailable: libcuda is the toolkit's stub"),
        ("cuInit", "2", "Unavailable: the NVIDIA driver found no usable GPU: cuInit gave an error (2)"),
        ("cuDeviceGetCount", "3", "Unavailable: the NVIDIA driver found no usable GPU"),
        ("cuDevicePrimaryCtxRetain", "46", "Unavailable: cuDevicePrimaryCtxRetain gave"),
        // A code from a later driver.
        ("cuDeviceGet", "987", "Internal: cuDeviceGet gave an error (987)"),
        ("cuDeviceTotalMem_v2", "1", "Unavailable: cuda:1 is sm_61, older than sm_70"),
    ] {
        let library = ("LD_LIBRARY_PATH", folder.to_str().unwrap());
        assert_says(&[library, ("MOCK_FAILS", function), ("MOCK_CODE", code)], words);
    }
    std::fs::remove_dir_all(folder).unwrap();
}

fn a_stub_or_an_unfit_compiler_is_passed_over() {
    if is_child() {
        return println!("{:?}", count_to_three());
    } else if lacks_simulator() {
        return;
    }
    let folder = new_folder("decoys");
    let path = format!("{}:{}", folder.display(), loader_path());
    let environment = [("LD_LIBRARY_PATH", &*path), ("MOCK_FAILS", "cuDriverGetVersion"), ("MOCK_CODE", "34")];
    for decoy in ["libcuda.so", "libnvrtc.so", "libnvrtc.so.13"].map(|name| folder.join(name)) {
        build_mock("driver", &decoy, &[]);
        assert_says(&environment, "Ok([0, 1, 2])");
        std::fs::remove_file(decoy).unwrap();
    }
    std::fs::remove_dir_all(folder).unwrap();
}

#[expect(unsafe_code)]
fn a_forked_child_is_refused_and_its_parent_goes_on() {
    if lacks_gpu() || in_child(&[]).is_some() {
        return;
    }
    let inherited = Range::new().device(GPU).run(0_i64, 3, 1).unwrap();
    let context = Context::serial().with_stream(Stream::new(GPU).unwrap());
    // SAFETY: this process runs one test, so no other thread holds a lock.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let errors = [
            cuda::device_count().err(),
            inherited.to(Cpu).err(),
            ArgMax::new().context(&context).run(&inherited, 0).err(),
        ];
        let names_fork = |error: Error| error.kind() == ErrorKind::Unavailable && error.to_string().contains("forked");
        let is_refused = errors.into_iter().all(|error| error.is_some_and(names_fork));
        drop((inherited, context));
        // SAFETY: it only ends the child, which must not return to the harness.
        unsafe { libc::_exit((!is_refused).into()) }
    }
    let mut status = -1;
    // SAFETY: it writes one integer.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!((status, inherited.to(Cpu).unwrap().into_vec()), (0, vec![0, 1, 2]));
}

fn a_tensor_does_not_keep_every_stream_that_read_it() {
    if lacks_simulator() {
        return;
    }
    let Some(printed) = in_child(&[("CUDA_SIM_TRACE", "1")]) else {
        let (rows, targets) = (filled::<f32>(&[2, 3], noise), filled::<i32>(&[2], |_| 0.0));
        let (rows, targets) = (rows.to(GPU).unwrap(), targets.to(GPU).unwrap());
        let read_on = |stream| InTopK::new().context(&Context::new().with_stream(stream)).run(&rows, &targets, 1);
        let kept = Stream::new(GPU).unwrap();
        read_on(kept.clone()).unwrap();
        (0..100).for_each(|_| drop(read_on(Stream::new(GPU).unwrap()).unwrap()));
        eprintln!("<dropping>");
        return drop(rows);
    };
    let (reading, dropping) = printed.split_once("<dropping>").unwrap();
    let count = |function| reading.matches(function).count();
    assert_eq!((count("cuStreamCreate"), count("cuStreamDestroy")), (101, 99));
    assert_eq!(count("cuEventCreate"), count("cuEventDestroy"));
    // The last stream may still be reading, and so may the one that the caller kept.
    assert_eq!(dropping.split_once("cuMemFreeAsync").unwrap().0.matches("cuStreamWaitEvent").count(), 2);
}

tests! {
    what_is_missing_is_named
    a_driver_that_refuses_is_explained
    a_stub_or_an_unfit_compiler_is_passed_over
    a_forked_child_is_refused_and_its_parent_goes_on
    a_tensor_does_not_keep_every_stream_that_read_it
}
