//! What depends on a process's libraries, devices and caches.

use crate::support::*;
use opsmith::__private::gpu::Gpu;
use opsmith::linalg::{Cholesky, Matmul};
use opsmith::*;
use std::path::Path;

fn call() -> Result<Vec<i64>> {
    Ok(Range::new().device(GPU).run(0_i64, 3, 1)?.to(Cpu)?.into_vec())
}

/// The simulator's folders that hold a library.
fn folders_with(library: &str) -> String {
    let path = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    Vec::from_iter(path.split(':').filter(|folder| Path::new(folder).join(library).exists())).join(":")
}

#[test]
fn what_is_missing_is_named() {
    let Some(without_driver) = in_child(&[("LD_LIBRARY_PATH", "")]) else {
        assert_eq!(range(0, 2, 1).unwrap().as_slice(), [0, 1]);
        return println!("{:?}", call());
    };
    if without_driver.contains("Ok([0, 1, 2])") {
        return skip("this machine has a driver");
    }
    assert!(without_driver.contains("Unavailable: Range: the NVIDIA driver"), "{without_driver}");
    if !lacks_simulator() {
        let without_compiler =
            in_child(&[("LD_LIBRARY_PATH", &folders_with("libcuda.so")), ("OPSMITH_CACHE_DIR", "")]).unwrap();
        assert!(without_compiler.contains("pip install 'opsmith[cuda]'"), "{without_compiler}");
        assert!(in_child(&[("CUDA_SIM_DEVICES", "0")]).unwrap().contains("found no usable GPU"));
        let with_old_driver = in_child(&[("CUDA_SIM_DRIVER", "12040"), ("OPSMITH_CACHE_DIR", "")]).unwrap();
        assert!(with_old_driver.contains("update the NVIDIA driver"), "{with_old_driver}");
    }
}

#[test]
fn the_disk_cache_serves_other_processes_and_mends_itself() {
    if lacks_gpu() {
        return;
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("kernels-{}", std::process::id()));
    let run = || in_child(&[("OPSMITH_CACHE_DIR", folder.to_str().unwrap())]);
    let Some(first) = run() else {
        assert_eq!(call().unwrap(), [0, 1, 2]);
        return println!("compiled {}", compilations("Range"));
    };
    assert!(first.contains("compiled 1") && run().unwrap().contains("compiled 0"));
    for entry in folder.join("kernels").read_dir().unwrap() {
        std::fs::write(entry.unwrap().path(), "damaged").unwrap();
    }
    assert!(run().unwrap().contains("compiled 1") && run().unwrap().contains("compiled 0"));
    std::fs::remove_dir_all(folder).unwrap();
}

#[test]
fn kernels_are_launched_and_the_status_form_does_not_wait() {
    if lacks_simulator() {
        return;
    }
    let Some(printed) = in_child(&[("CUDA_SIM_TRACE", "1"), ("CUDA_SIM_LOG", "-")]) else {
        let matrices = filled::<f32>(&[4, 1, 1], |_| 4.0).to(GPU).unwrap();
        eprintln!("<status>");
        let results = Cholesky::new().run_with_status(&matrices).unwrap();
        eprintln!("<plain>");
        return drop((results, Cholesky::new().run(&matrices).unwrap()));
    };
    let (status, plain) = printed.split_once("<status>").unwrap().1.split_once("<plain>").unwrap();
    let waits = |calls: &str| calls.contains("Synchronize") || calls.contains("cuMemcpy");
    assert!(status.contains("launch opsmith_Cholesky_1_f32") && !waits(status), "{status}");
    assert!(plain.contains("launch opsmith_Cholesky_1_f32") && waits(plain), "{plain}");
}

#[test]
fn full_memory_is_an_error_and_nothing_leaks() {
    if lacks_gpu() || in_child(&[("CUDA_SIM_MEMORY", "64M")]).is_some() {
        return;
    }
    let one = filled::<f32>(&[1, 1, 1], |_| 1.0).to(GPU).unwrap();
    let in_use = || Gpu::open(0).and_then(|gpu| gpu.synchronize().and_then(|()| gpu.bytes_in_use())).unwrap();
    // The simulator counts a loaded kernel's constants as in use.
    Cholesky::new().run(&one).unwrap();
    let before = in_use();
    for count in [1 << 40, usize::MAX / 2] {
        let error = Matmul::new().run(one.view().broadcast([count, 1, 1]).unwrap(), &one).unwrap_err();
        assert!(error.kind() == ErrorKind::ResourceExhausted && error.to_string().ends_with("on cuda:0"), "{error}");
    }
    if is_simulated() {
        let half = Tensor::<u8, _>::zeros([40 << 20]).unwrap();
        let _held = half.to(GPU).unwrap();
        assert_eq!(half.to(GPU).unwrap_err().kind(), ErrorKind::ResourceExhausted);
    }
    for _ in 0..1000 {
        assert_eq!(Cholesky::new().run(&one).unwrap().to(Cpu).unwrap().as_slice(), [1.0]);
    }
    assert_eq!(in_use(), before);
}

#[test]
fn each_device_keeps_its_own_tensors_and_shares_the_compilation() {
    if lacks_gpu() || in_child(&[("CUDA_SIM_DEVICES", "2"), ("OPSMITH_CACHE_DIR", "")]).is_some() {
        return;
    }
    if cuda::device_count().unwrap() < 2 {
        return skip("there is only one device");
    }
    let first = filled::<f32>(&[2, 1, 1], |_| 3.0).to(GPU).unwrap();
    let second = first.to(Cuda(1)).unwrap();
    for matrices in [&first, &second] {
        let product = Matmul::new().run(matrices, matrices).unwrap();
        assert_eq!((product.device(), product.to(Cpu).unwrap().into_vec()), (matrices.device(), vec![9.0; 2]));
    }
    assert_eq!(compilations("BatchMatMul"), 1);
    assert_eq!(
        Matmul::new().run(&first, &second).unwrap_err().to_string(),
        "BatchMatMulV2: `y` is on cuda:1, but `x` is on cuda:0"
    );
}
