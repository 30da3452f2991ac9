//! What depends on a process's devices and caches.

use crate::support::*;
use opsmith::linalg::{Cholesky, Matmul};
use opsmith::*;
use std::path::Path;

fn the_disk_cache_serves_other_processes_and_mends_itself() {
    if lacks_gpu() {
        return;
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("kernels-{}", std::process::id()));
    let run = || in_child(&[("OPSMITH_CACHE_DIR", folder.to_str().unwrap())]);
    let Some(first) = run() else {
        assert_eq!(count_to_three().unwrap(), [0, 1, 2]);
        return println!("compiled {}", compilations("Range"));
    };
    assert!(first.contains("compiled 1") && run().unwrap().contains("compiled 0"));
    for entry in folder.join("kernels").read_dir().unwrap() {
        std::fs::write(entry.unwrap().path(), "damaged").unwrap();
    }
    assert!(run().unwrap().contains("compiled 1") && run().unwrap().contains("compiled 0"));
    std::fs::remove_dir_all(folder).unwrap();
}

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

tests! {
    the_disk_cache_serves_other_processes_and_mends_itself
    kernels_are_launched_and_the_status_form_does_not_wait
    each_device_keeps_its_own_tensors_and_shares_the_compilation
}
