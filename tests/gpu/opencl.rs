//! What only OpenCL has: its list of devices, devices without `f64`, its limits, and a checker for its kernels.

use crate::forms::{Tally, keys, run_each_form, whole};
use crate::support::*;
use crate::traced::{ScaledSum, scaled_sum};
use opsmith::dtype::{DType, c64, f16};
use opsmith::linalg::*;
use opsmith::registry::Route;
use opsmith::*;

const DEVICE: OpenCl = OpenCl::FIRST;

fn on_device<T: dtype::Element>(tensor: &Tensor<T>) -> Tensor<T, rank::DynRank, OpenCl> {
    tensor.to(DEVICE).unwrap()
}

/// Positive definite, but for the second.
fn matrices<T: dtype::Element>(count: usize, n: usize) -> Tensor<T> {
    let diagonal = |flat| if flat / (n * n) == 1 { -9.0 } else { 9.0 };
    filled(&[count, n, n], |flat| {
        noise(flat) + if (flat % (n * n)).is_multiple_of(n + 1) { diagonal(flat) } else { 0.0 }
    })
}

fn devices_are_listed_by_name_with_gpus_first() {
    if OpenCl::is_lacking() {
        return;
    }
    let devices = opencl::devices().unwrap();
    assert!(devices.is_sorted_by_key(|info| !info.is_gpu) && devices.iter().all(|info| !info.name.is_empty()));
    let count = opencl::device_count().unwrap();
    assert!(devices.iter().map(|info| info.device).eq((0..count).map(OpenCl)));
    let error = opencl::synchronize(OpenCl(count)).unwrap_err();
    assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains(&devices[0].name), "{error}");
}

fn with_no_driver_the_cpu_works_and_the_error_says_what_to_install() {
    if !cfg!(target_os = "linux") {
        return skip("only the loader for Linux can be told to find no driver");
    }
    if in_child(&[("OCL_ICD_VENDORS", "none.icd"), ("OCL_ICD_FILENAMES", "")]).is_some() {
        return;
    }
    for error in [opencl::devices().unwrap_err(), matrices::<f32>(1, 2).to(DEVICE).unwrap_err()] {
        assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains("pocl-opencl-icd"), "{error}");
    }
    assert_eq!(range(0_i64, 3, 1).unwrap().as_slice(), [0, 1, 2]);
}

fn two_kinds_of_device_in_one_call_are_refused() {
    if OpenCl::is_lacking() || lacks_gpu() {
        return;
    }
    let matrix = matrices::<f32>(1, 2);
    let (ours, theirs) = (on_device(&matrix), matrix.to(GPU).unwrap());
    let error = Solve::op().call().input(&ours).input(&theirs).run().unwrap_err();
    assert_eq!(error.to_string(), "MatrixSolve: `rhs` is on cuda:0, but `matrix` is on opencl:0");
    assert_same_bits(&ours.to(GPU).unwrap().to(DEVICE).unwrap(), &matrix);
}

fn what_does_not_fit_is_refused_and_the_next_call_works() {
    if OpenCl::is_lacking() {
        return;
    }
    let one = on_device(&filled::<f32>(&[1, 1, 1], |_| 1.0));
    let ones = |shape: [usize; 3]| one.view().broadcast(shape).unwrap();
    for huge in [1 << 37, 1 << 40, 1 << 59] {
        let errors = [
            ("a copy", ones([huge, 1, 1]).to(DEVICE).err()),
            ("an output", Matmul::new().run(ones([huge, 1, 1]), &one).err()),
            ("the scratch of a sort", TopKAlong::new().run(ones([1, 1, huge]), 300, 2).err()),
        ];
        for (what, error) in errors {
            assert_eq!(error.as_ref().map(Error::kind), Some(ErrorKind::ResourceExhausted), "{what}: {error:?}");
        }
        assert_eq!(Matmul::new().run(&one, &one).unwrap().to(Cpu).unwrap().as_slice(), [1.0]);
    }
    let error = Matmul::new().run(ones([1 << 40, 1, 1]), &one).unwrap_err().to_string();
    assert_eq!(error, "BatchMatMulV2: cannot allocate a tensor of f32 with shape [1099511627776, 1, 1] on opencl:0");
}

/// PoCL can be told to have one gibibyte, of which a buffer may have a quarter.
fn a_full_device_takes_more_once_there_is_room() {
    if OpenCl::is_lacking() || in_child(&[("POCL_MEMORY_LIMIT", "1")]).is_some() {
        return;
    }
    if !["pthread-", "cpu-"].iter().any(|name| opencl::devices().unwrap()[0].name.starts_with(name)) {
        return skip("it needs PoCL");
    }
    let block = || Range::new().device(DEVICE).run(0_i32, 50 << 20, 1);
    let mut held = Vec::from_iter((0..5).map(|_| block().unwrap()));
    assert_eq!(block().unwrap_err().kind(), ErrorKind::ResourceExhausted);
    held.pop();
    for _ in 0..3 {
        assert_eq!(
            block().unwrap().view().slice(0, (50 << 20) - 1.., 1).unwrap().to(Cpu).unwrap().as_slice(),
            [(50 << 20) - 1]
        );
    }
}

fn larger_matrices_go_through_the_host_unless_that_is_refused() {
    if OpenCl::is_lacking() {
        return;
    }
    let large = matrices::<f32>(1, 40);
    assert_eq!(Cholesky::op().call().input(&large).route(DEVICE).unwrap(), Route::ThroughHost);
    assert_same_bits(&cholesky(on_device(&large)).unwrap(), &cholesky(&large).unwrap());
    assert_eq!(
        Cholesky::new().context(&STRICT).run(on_device(&large)).unwrap_err().to_string(),
        "Cholesky: there is no OpenCL kernel for `input` of f32[1, 40, 40], and a strict context refuses to go through the host"
    );
}

/// The kernels then have no name for the type, so one that used it would not compile.
fn a_device_without_f64_refuses_it_and_computes_nothing_in_less() {
    if OpenCl::is_lacking() || in_child(&[("OPSMITH_OPENCL_F64", "0")]).is_some() {
        return;
    }
    let info = &opencl::devices().unwrap()[0];
    let (doubles, singles) = (on_device(&matrices::<f64>(1, 2)), matrices::<f32>(1, 2));
    let error = cholesky(&doubles).unwrap_err();
    assert_eq!(error.to_string(), format!("Cholesky: opencl:0 ({}) has no f64, for `input` of f64", info.name));
    assert!(!info.has_f64 && error.kind() == ErrorKind::Unimplemented);
    assert!(doubles.view().cast::<f32>().unwrap_err().to_string().ends_with("has no f64, for a cast of f64 to f32"));
    assert_same_bits(
        &doubles.view().transpose().to(DEVICE).unwrap(),
        &matrices::<f64>(1, 2).view().transpose().to(Cpu).unwrap(),
    );

    assert_same_bits(&Cholesky::new().context(&STRICT).run(on_device(&singles)).unwrap(), &cholesky(&singles).unwrap());
    let sum = ScaledSum::new().context(&STRICT).scale(0.1);
    assert_same_bits(&sum.run(on_device(&singles), 0).unwrap(), &sum.run(&singles, 0).unwrap());
    let integers = filled::<i64>(&[5], |flat| [0.0, 2049.0, -2051.0, 65519.0, -1e15][flat]);
    assert_same_bits(&on_device(&integers).view().cast::<f16>().unwrap(), &integers.view().cast().unwrap());

    // Tables are added up in `f64`, and a sequence of floats is computed in it, so the host does both.
    let (weights, keys) = (whole::<f32>(&[7]), keys(50));
    let (got, _) = Tally::new().run_with_status(on_device(&weights), on_device(&keys)).unwrap();
    assert_same_bits(&got.0, &Tally::new().run_with_status(&weights, &keys).unwrap().0.0);
    assert_same_bits(&Range::new().context(&STRICT).device(DEVICE).run(5, 99, 2).unwrap(), &range(5, 99, 2).unwrap());
    let steps = LinSpace::new().device(DEVICE);
    assert_same_bits(&steps.run(0.1_f32, 7.0, 1001).unwrap(), &lin_space(0.1_f32, 7.0, 1001).unwrap());
    assert_eq!(steps.context(&STRICT).run(0.1_f32, 7.0, 1001).unwrap_err().kind(), ErrorKind::Unimplemented);
}

fn subnormals_quotients_and_roots_have_the_cpus_bits() {
    if OpenCl::is_lacking() {
        return;
    }
    if !opencl::devices().unwrap()[0].has_cpu_bits {
        return skip("the device does not promise them");
    }
    for scale in [1.0, 1e-20, 1e-41] {
        let unscaled = matrices::<f64>(500, 6);
        let input = filled::<f32>(unscaled.shape(), |flat| scale * unscaled.as_slice()[flat]);
        let op = Cholesky::new().context(&STRICT);
        assert_same_bits(&op.run_with_status(on_device(&input)).unwrap().0, &op.run_with_status(&input).unwrap().0);
    }
}

fn threads_share_a_device_and_its_kernels() {
    if OpenCl::is_lacking() {
        return;
    }
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                for start in (0..200).map(|round| 4 * round + thread) {
                    let made = Range::new().device(DEVICE).run(start, 2 * start + 1, 1).unwrap();
                    assert_same_bits(&made, &range::<i32>(start, 2 * start + 1, 1).unwrap());
                }
            });
        }
    });
}

fn a_process_may_end_with_work_in_flight() {
    if OpenCl::is_lacking() || in_child(&[("POCL_KERNEL_CACHE", "0")]).is_some() {
        return;
    }
    for length in [10, 1 << 20, 1 << 20] {
        assert_eq!(Range::new().device(DEVICE).run(0_i32, length, 1).unwrap().shape(), [length as usize]);
    }
}

/// Small calls, each compared with the CPU.
fn run_each_kind_of_kernel() {
    let same = |op: &'static registry::Op, inputs: &[AnyView<'_>]| {
        let moved = Vec::from_iter(inputs.iter().map(|input| input.to(DEVICE).unwrap()));
        let run = |inputs: Vec<AnyView<'_>>| {
            let call = || inputs.iter().fold(op.call().context(&STRICT), |call, input| call.input(*input));
            let (outputs, statuses) = call().run_with_status().unwrap();
            let elements =
                |it: &AnyTensor| Tensor::<dtype::c128>::try_from(it.view().to(Cpu)?.view().cast(DType::C128)?);
            let results = outputs.iter().chain([&statuses]).map(|it| elements(it).unwrap().into_vec());
            format!("{:?} {:?}", Vec::from_iter(results), call().run().err())
        };
        assert_eq!(run(moved.iter().map(AnyTensor::view).collect()), run(inputs.to_vec()), "{}", op.name());
    };
    let int = |value: usize| filled::<i32>(&[], |_| value as f64);
    let whole = whole::<f32>;

    assert_same_bits(&Range::new().device(DEVICE).run(5_i64, -300, -2).unwrap(), &range(5_i64, -300, -2).unwrap());
    same(DataFormatDimMap::op(), &[filled::<i16>(&[70], |flat| (flat % 7) as f64).view().into()]);
    same(DataFormatVecPermute::op(), &[filled::<i32>(&[4, 2], |flat| flat as f64).view().into()]);
    same(Cholesky::op(), &[matrices::<f16>(70, 3).view().into()]);
    same(Eigh::op(), &[matrices::<c64>(3, 2).view().into()]);
    same(Solve::op(), &[matrices::<f64>(3, 2).view().into(), filled::<f64>(&[2, 11], noise).view().into()]);
    same(TridiagonalSolve::op(), &[filled::<f32>(&[5, 3, 9], noise).view().into(), whole(&[5, 9, 2]).view().into()]);
    for shape in [[20, 3], [5, 100], [3, 700], [1, 20_000]] {
        let (rows, targets) = (whole(&shape), filled::<i32>(&shape[..1], |row| row as f64 - 1.0));
        same(ArgMax::op(), &[rows.view().into(), int(1).view().into()]);
        same(InTopK::op(), &[rows.view().into(), targets.view().into(), int(40).view().into()]);
        same(TopK::op(), &[rows.view().into(), int(3).view().into()]);
        assert_same_bits(&scaled_sum(on_device(&rows), 1).unwrap(), &scaled_sum(&rows, 1).unwrap());
    }
    same(TopK::op(), &[whole(&[2, 600]).view().into(), int(40).view().into()]);
    run_each_form::<OpenCl>(200);

    // The gradient of the shared factor is summed over the batch.
    let (weights, x) = (whole(&[2, 2]), whole(&[90, 2, 1]));
    same(Matmul::op().pull_back().unwrap(), &[weights.view().into(), x.view().into(), x.view().into()]);
    let turned = on_device(&x).view().transpose().slice(0, .., -2).unwrap().cast::<c64>().unwrap();
    assert_same_bits(&turned, &x.view().transpose().slice(0, .., -2).unwrap().cast().unwrap());
}

fn each_kind_of_kernel_is_clean_under_oclgrind() {
    if std::process::Command::new("oclgrind").arg("--version").output().is_err() {
        return skip("Oclgrind is not installed");
    }
    // It puts its library on the loader's path.
    let runner = ["oclgrind", "--data-races", "--check-api"];
    let Some(printed) = in_child_under(&runner, &[("OPENCL_DYLIB_PATH", "liboclgrind-rt.so")]) else {
        assert_eq!(opencl::devices().unwrap()[0].name, "Oclgrind Simulator");
        return run_each_kind_of_kernel();
    };
    // Its compiler counts warnings, even when told to give none.
    let is_ours =
        |line: &str| line.is_empty() || ["running 1 test", "test ", "ok"].iter().any(|it| line.starts_with(it));
    assert!(printed.lines().all(|line| is_ours(line) || line.ends_with(" generated.")), "{printed}");
}

tests! {
    devices_are_listed_by_name_with_gpus_first
    with_no_driver_the_cpu_works_and_the_error_says_what_to_install
    two_kinds_of_device_in_one_call_are_refused
    what_does_not_fit_is_refused_and_the_next_call_works
    a_full_device_takes_more_once_there_is_room
    larger_matrices_go_through_the_host_unless_that_is_refused
    a_device_without_f64_refuses_it_and_computes_nothing_in_less
    subnormals_quotients_and_roots_have_the_cpus_bits
    threads_share_a_device_and_its_kernels
    a_process_may_end_with_work_in_flight
    each_kind_of_kernel_is_clean_under_oclgrind
}
