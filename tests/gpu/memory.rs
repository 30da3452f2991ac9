//! Sizes that do not fit, sizes that hold nothing, leaks, and what a failed call leaves behind.

use crate::support::*;
use opsmith::__private::gpu::Gpu;
use opsmith::cuda::Stream;
use opsmith::linalg::*;
use opsmith::*;

/// A test that reads it needs a process of its own.
fn bytes_in_use() -> u64 {
    Gpu::open(0).and_then(|gpu| gpu.synchronize().and_then(|()| gpu.bytes_in_use())).unwrap().expect("it has a pool")
}

/// The first is positive definite, and the second singular.
fn good_and_bad(n: usize) -> Tensor<f32> {
    filled(&[2, n, n], |flat| if flat < n * n && flat % (n + 1) == 0 { 9.0 } else { 1.0 })
}

fn what_does_not_fit_is_refused_and_the_next_call_works() {
    if lacks_gpu() || in_child(&[]).is_some() {
        return;
    }
    let one = filled::<f32>(&[1, 1, 1], |_| 1.0).to(GPU).unwrap();
    let ones = |shape: [usize; 3]| one.view().broadcast(shape).unwrap();
    // The simulator counts a loaded kernel's constants as in use.
    count_to_three().unwrap();
    let before = bytes_in_use();
    for huge in [1 << 40, 1 << 59] {
        let errors = [
            ("a copy", ones([huge, 1, 1]).to(GPU).err()),
            ("an output", Matmul::new().run(ones([huge, 1, 1]), &one).err()),
            ("a second output", Qr::new().run(ones([1, 1, huge])).err()),
            (
                "statuses",
                Cholesky::new()
                    .run_with_status(ones([huge, 1, 1]).slice(1, ..0, 1).unwrap().slice(2, ..0, 1).unwrap())
                    .err(),
            ),
            ("the scratch of a sort", TopKAlong::new().run(ones([1, 1, huge]), 300, 2).err()),
            ("the scratch of a team", Svd::new().compute_uv(false).run(ones([1, huge, 9])).err()),
        ];
        for (what, error) in errors {
            assert_eq!(error.as_ref().map(Error::kind), Some(ErrorKind::ResourceExhausted), "{what}: {error:?}");
        }
        assert_eq!((bytes_in_use(), count_to_three().unwrap()), (before, vec![0, 1, 2]));
    }
    let error = Matmul::new().run(ones([1 << 40, 1, 1]), &one).unwrap_err().to_string();
    assert_eq!(error, "BatchMatMulV2: cannot allocate a tensor of f32 with shape [1099511627776, 1, 1] on cuda:0");
}

fn a_call_that_a_full_device_refused_works_once_there_is_room() {
    if lacks_simulator() || in_child(&[("CUDA_SIM_MEMORY", "1M")]).is_some() {
        return;
    }
    let bands = filled::<f32>(&[3, 8000], |flat| if flat / 8000 == 1 { 4.0 } else { 1.0 });
    let rhs = filled::<f32>(&[8000, 1], noise);
    let (device_bands, device_rhs) = (bands.to(GPU).unwrap(), rhs.to(GPU).unwrap());
    let ballast = |room: usize| Tensor::<u8, _>::zeros([(1 << 20) - bytes_in_use() as usize - room]).unwrap().to(GPU);
    // No room for the output, and then none for the rows that the body keeps.
    for (room, refused) in [(16_000, "a tensor of f32"), (40_000, "bytes on cuda:0")] {
        let _held = ballast(room).unwrap();
        let error = TridiagonalSolve::new().run(&device_bands, &device_rhs).unwrap_err();
        assert!(error.kind() == ErrorKind::ResourceExhausted && error.to_string().contains(refused), "{error}");
    }
    let op = TridiagonalSolve::new();
    assert_same_bits(&op.run(&device_bands, &device_rhs).unwrap(), &op.run(&bands, &rhs).unwrap());
}

fn a_huge_empty_tensor_needs_no_kernel() {
    if lacks_gpu() || in_child(&[("OPSMITH_CACHE_DIR", "")]).is_some() {
        return;
    }
    const HUGE: usize = 1 << 50;
    let empty = |shape: [usize; 3]| Tensor::<f32, _>::zeros(shape).unwrap().to(GPU).unwrap();
    let [matrices, batch, rows] = [[HUGE, 0, 0], [0, HUGE, HUGE], [HUGE, HUGE, 0]].map(empty);
    for input in [&matrices, &batch] {
        assert_eq!(cholesky(input).unwrap().shape(), input.shape());
        assert_eq!(solve(input, input).unwrap().shape(), input.shape());
        assert_eq!(Matmul::new().run(input, input).unwrap().shape(), input.shape());
        assert_eq!(svd(input).unwrap().1.shape(), input.shape());
        assert_eq!(Exponential::new().context(&STRICT).run(input).unwrap().shape(), input.shape());
    }
    assert_eq!(qr(&rows).unwrap().0.shape(), rows.shape());
    assert_eq!(arg_max(&rows, 1).unwrap().shape(), [HUGE, 0]);
    assert_eq!(TopKAlong::new().run(&rows, 300, 1).unwrap().0.shape(), [HUGE, 300, 0]);
    assert_eq!(rows.view().transpose().cast::<f64>().unwrap().to(Cpu).unwrap().shape(), [HUGE, 0, HUGE]);
    assert_eq!(compilations(""), 0);
}

/// `OPSMITH_LEAK_CALLS` sets their number.
fn many_calls_leak_nothing() {
    if lacks_gpu() || in_child(&[("OPSMITH_CACHE_DIR", "")]).is_some() {
        return;
    }
    let count = std::env::var("OPSMITH_LEAK_CALLS").map_or(700, |count| count.parse().unwrap());
    let [small, large, bands, sides] =
        [good_and_bad(2), good_and_bad(9), filled(&[3, 4], noise), filled(&[4, 1], noise)]
            .map(|it| it.to(GPU).unwrap());
    let axes = filled::<i32>(&[4], |flat| flat as f64).to(GPU).unwrap();
    let on_new_stream = || Context::new().with_stream(Stream::new(GPU).unwrap());
    // Between them they take each kind of memory that a call can.
    let calls: [&dyn Fn(); 7] = [
        &|| drop(cholesky(&small).unwrap_err()),
        &|| drop(Cholesky::new().run_with_status(&large).unwrap()),
        &|| drop(Cholesky::new().context(&on_new_stream()).run_with_status(&small).unwrap()),
        &|| drop(TridiagonalSolve::new().run(&bands, &sides).unwrap()),
        &|| drop(data_format_vec_permute(&axes).unwrap()),
        &|| drop(crate::traced::reciprocal(&small).unwrap()),
        &|| drop(large.view().transpose().to(Cpu).unwrap()),
    ];
    let held_after = |count| {
        calls.iter().cycle().take(count).for_each(|call| call());
        (bytes_in_use(), compilations(""))
    };
    assert_eq!(held_after(calls.len()), held_after(count));
}

fn a_failed_call_leaves_its_inputs_unchanged() {
    if lacks_gpu() {
        return;
    }
    // A thread, a warp and a block take each matrix.
    for n in [2, 9, 34] {
        let matrices = good_and_bad(n);
        let on_device = matrices.to(GPU).unwrap();
        let errors = [cholesky(&on_device).unwrap_err(), solve(&on_device, &on_device).unwrap_err()];
        assert_eq!(errors.map(|error| error.batch_index()), [Some(1); 2]);
        assert_same_bits(&on_device, &matrices);
    }
    let through_host = filled::<f32>(&[3], |flat| flat as f64);
    let on_device = through_host.to(GPU).unwrap();
    assert_eq!(crate::traced::reciprocal(&on_device).unwrap_err().batch_index(), Some(0));
    assert_same_bits(&on_device, &through_host);
}

tests! {
    what_does_not_fit_is_refused_and_the_next_call_works
    a_call_that_a_full_device_refused_works_once_there_is_room
    a_huge_empty_tensor_needs_no_kernel
    many_calls_leak_nothing
    a_failed_call_leaves_its_inputs_unchanged
}
