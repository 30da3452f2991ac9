//! Devices that the simulator is not: other architectures, those with peers or no pools, and a graph's capture.

use crate::libraries::VARIANT;
use crate::support::*;
use opsmith::__private::gpu;
use opsmith::cuda::Stream;
use opsmith::dtype::DType;
use opsmith::linalg::*;
use opsmith::registry::Op;
use opsmith::*;

fn on_variant(environment: &[(&str, &str)]) -> Option<String> {
    if is_child() { None } else { in_child(&[environment, &[("LD_LIBRARY_PATH", &VARIANT)]].concat()) }
}

fn identities(n: usize) -> Tensor<f32> {
    filled(&[2, n, n], |at| f64::from(at % n == at / n % n))
}

fn a_device_with_no_pools_works() {
    if lacks_simulator() {
        return;
    }
    let Some(printed) = on_variant(&[("MOCK_NO_POOLS", "1"), ("CUDA_SIM_TRACE", "1")]) else {
        return assert_same_bits(&inverse(identities(3).to(GPU).unwrap()).unwrap(), &inverse(identities(3)).unwrap());
    };
    let count = |function| printed.matches(function).count();
    assert!(count("Pool") == 0 && count("cuMemAlloc_v2") > 1, "{printed}");
    assert_eq!(count("cuMemAlloc_v2"), count("cuMemFree_v2"));
}

fn a_pool_is_open_to_the_peers_that_can_reach_it() {
    if lacks_simulator() {
        return;
    }
    let Some(printed) = on_variant(&[("CUDA_SIM_DEVICES", "3")]) else {
        return assert_eq!(count_to_three().unwrap(), [0, 1, 2]);
    };
    // The kind of place, the peer, and both reading and writing.
    assert_eq!(printed.matches("pool opened").count(), 1);
    assert!(printed.contains("pool opened to 1 of [1, 1, 3]"), "{printed}");
}

#[expect(unsafe_code)]
fn call_driver(function: &std::ffi::CStr, stream: &Stream) -> u32 {
    // SAFETY: both functions that mark a capture take a stream, and a word that the mock ignores.
    unsafe {
        let address = libc::dlsym(libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW), function.as_ptr());
        std::mem::transmute::<*mut libc::c_void, extern "C" fn(usize, usize) -> u32>(address)(stream.as_raw().addr(), 0)
    }
}

fn a_capture_takes_the_status_form_and_nothing_spoils_it() {
    if lacks_simulator() || on_variant(&[]).is_some() {
        return;
    }
    let [captured, other] = [(); 2].map(|()| Stream::new(GPU).unwrap());
    let [context, beside] = [&captured, &other].map(|stream| Context::new().with_stream(stream.clone()));
    let elsewhere = identities(3).to(GPU).unwrap();
    let inputs = [3, 40].map(|n| Inverse::new().context(&context).run(identities(n).to(GPU).unwrap()).unwrap());

    assert_eq!(call_driver(c"cuStreamBeginCapture_v2", &captured), 0);
    for input in &inputs {
        Cholesky::new().context(&context).run_with_status(input).unwrap();
        ArgMax::new().context(&context).run(input, 1).unwrap();
    }
    let waits = Cholesky::new().context(&context).run(&inputs[0]).unwrap_err().to_string();
    assert!(waits.contains("captured in a CUDA graph") && waits.contains("use the status form"), "{waits}");
    let crosses = Cholesky::new().context(&context).run_with_status(&elsewhere).unwrap_err().to_string();
    assert!(crosses.contains("cannot wait for another stream"), "{crosses}");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            Cholesky::new().context(&beside).run(&elsewhere).unwrap();
            assert!(gpu::Stream::new(gpu::Gpu::open(0).unwrap()).unwrap().record().unwrap().is_done());
        });
    });
    assert_eq!(call_driver(c"cuStreamEndCapture", &captured), 0);
}

fn launch_each_kind_of_kernel() {
    let zeros = |dtype, shape: &[usize]| AnyTensor::zeros(dtype, shape).unwrap().view().to(GPU).unwrap();
    let launch = |op: &'static Op, dtype, n| {
        let input = zeros(dtype, &[2, n, n]);
        op.inputs().fold(op.call().context(&STRICT), |call, _| call.input(&input)).run_with_status().unwrap();
    };
    for op in [Cholesky::op(), Solve::op(), TriangularSolve::op(), Qr::op(), Eigh::op(), Svd::op(), Matmul::op()] {
        launch(op, DType::F32, 20);
    }
    launch(Svd::op(), DType::C128, 2);
    launch(Cholesky::op(), DType::BF16, 3);
    launch(Cholesky::op().pull_back().unwrap(), DType::F16, 3);
    let (rows, targets) = (filled::<f32>(&[2, 600], noise), filled::<i32>(&[2], |_| 0.0));
    let (rows, targets) = (rows.to(GPU).unwrap(), targets.to(GPU).unwrap());
    arg_max(&rows, 1).unwrap();
    in_top_k(&rows, &targets, 1).unwrap();
    [4, 300].into_iter().for_each(|k| drop(top_k(&rows, k).unwrap()));
    Range::new().device(GPU).run(0_i64, 3, 1).unwrap();
    let keys = crate::forms::keys(9).to(GPU).unwrap();
    crate::forms::Tally::new().run_with_status(filled::<f32>(&[7], noise).to(GPU).unwrap(), &keys).unwrap();
    crate::forms::centred(&rows).unwrap();
    println!("{} kernels were compiled", gpu::reports().len());
}

fn each_architecture_gets_machine_code() {
    if lacks_simulator() {
        return;
    } else if is_child() {
        return launch_each_kind_of_kernel();
    }
    // NVRTC 13 has dropped sm_70. To NVRTC 12.4, sm_120 is unknown, so it gets PTX.
    let is_oldest = std::env::var("CUDA_SIM_NVRTC").is_ok_and(|version| version.starts_with("12.4."));
    for &architecture in if is_oldest { &["70", "80", "90", "120"][..] } else { &["80", "120"] } {
        let printed = on_variant(&[("MOCK_ARCHITECTURE", architecture), ("OPSMITH_CACHE_DIR", "")]).unwrap();
        let compiled = printed.split_once(" kernels were compiled").unwrap().0.rsplit([' ', '\n']).next().unwrap();
        let wanted = if is_oldest && architecture == "120" { 0 } else { compiled.parse().unwrap() };
        assert_eq!(printed.matches("loaded machine code").count(), wanted, "sm_{architecture}: {printed}");
    }
}

tests! {
    a_device_with_no_pools_works
    a_pool_is_open_to_the_peers_that_can_reach_it
    a_capture_takes_the_status_form_and_nothing_spoils_it
    each_architecture_gets_machine_code
}
