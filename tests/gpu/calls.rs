//! Tensors, devices, streams and routes.

use crate::support::*;
use opsmith::cuda::Stream;
use opsmith::dtype::DType;
use opsmith::linalg::{Cholesky, Solve, cholesky};
use opsmith::registry::Route;
use opsmith::*;

fn copies_and_casts_give_what_the_host_gives<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    let values =
        [0.0, -0.0, 1.5, -2.5, 300.7, 2049.0 + 1e-9, -7e4, 1e-8, 1e-41, 3e9, -1e19, 1e300, f64::NAN, f64::INFINITY];
    let wide = filled::<f64>(&[2, 7], |flat| values[flat]);
    let same = |got: AnyTensor, wanted: AnyTensor| {
        assert_eq!(format!("{:?}", got.view().to(Cpu).unwrap()), format!("{wanted:?}"))
    };
    let (on_host, on_device) = (AnyTensor::from(wide.clone()), AnyTensor::from(wide.to(D::FIRST).unwrap()));
    for (&dtype, &next) in DType::ALL.iter().zip(DType::ALL.iter().cycle().skip(4)) {
        let [host, device] = [&on_host, &on_device].map(|tensor| tensor.view().cast(dtype).unwrap());
        same(device.view().cast(next).unwrap(), host.view().cast(next).unwrap());
        same(device, host);
    }
    let device = wide.to(D::FIRST).unwrap();
    let turned = device.view().transpose().slice(0, .., -2).unwrap().broadcast([3, 4, 2]).unwrap();
    let wanted = wide.view().transpose().slice(0, .., -2).unwrap().broadcast([3, 4, 2]).unwrap();
    assert_same_bits(&turned.to(D::FIRST).unwrap(), &wanted.to(Cpu).unwrap());
    assert_same_bits(&wanted.to(D::FIRST).unwrap().clone(), &turned.to(Cpu).unwrap());
    let name: Device = D::FIRST.into();
    assert_eq!(format!("{device:?}"), format!("f64[2, 7] on {name}"));
    assert_eq!(
        Tensor::<f64>::try_from(on_device).unwrap_err().to_string(),
        format!("the tensor is on {name}, not cpu")
    );
}

fn mixed_devices_are_refused() {
    if lacks_gpu() {
        return;
    }
    let mut matrix = filled::<f32>(&[1, 1], |_| 2.0);
    let on_device = matrix.to(GPU).unwrap();
    let error = Solve::new().run(&on_device, &matrix).unwrap_err();
    assert_eq!(error.to_string(), "MatrixSolve: `rhs` is on cpu, but `matrix` is on cuda:0");
    let error = Cholesky::new().run_into(&on_device, &mut matrix).unwrap_err();
    assert_eq!(error.to_string(), "Cholesky: `output` is on cpu, but `input` is on cuda:0");
    assert_eq!(matrix.to(Cuda(99)).unwrap_err().kind(), ErrorKind::Unavailable);
}

fn sequences_are_made_where_they_are_asked_for<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    assert_same_bits(&Range::new().device(D::FIRST).run(5_i64, -3000, -2).unwrap(), &range(5_i64, -3000, -2).unwrap());
    assert_same_bits(
        &LinSpace::new().device(D::FIRST).run(0.1_f32, 7.0, 1001).unwrap(),
        &lin_space(0.1_f32, 7.0, 1001).unwrap(),
    );

    let [start, limit, delta] = [1.0, 4.0, 1.0].map(|value| filled::<i64>(&[], |_| value));
    let call =
        || Range::op().call().input(start.to(D::FIRST).unwrap()).input(&limit).input(delta.to(D::FIRST).unwrap());
    assert_eq!(call().run().unwrap()[0].device(), D::FIRST.into());
    assert_eq!(format!("{:?}", call().device(Cpu).run().unwrap()[0]), "i64[3] [1, 2, 3]");
}

fn host_arguments_come_from_either_side<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    let (input, axis) = (filled::<f32>(&[3, 5], noise), filled::<i32>(&[], |_| 0.0));
    let wanted = format!("{:?}", arg_max(&input, 0).unwrap());
    for (data, host) in
        [(D::FIRST.into(), Device::Cpu), (D::FIRST.into(), D::FIRST.into()), (Device::Cpu, D::FIRST.into())]
    {
        let [input, axis] = [(input.view().into(), data), (AnyView::from(axis.view()), host)]
            .map(|(it, to): (AnyView, Device)| it.to(to).unwrap());
        let output = ArgMax::op().call().input(input).input(axis).run().unwrap().remove(0);
        assert_eq!((output.device(), format!("{:?}", output.view().to(Cpu).unwrap())), (data, wanted.clone()));
    }
    let error =
        ArgMax::op().call().input(&input).input(filled::<i32>(&[2], |_| 0.0).to(D::FIRST).unwrap()).run().unwrap_err();
    assert_eq!(error.to_string(), "ArgMax: `dimension` must be a scalar, but has shape [2]");
}

fn host_kernels_take_host_memory_on_either_device() {
    let query = || DataFormatDimMap::op().kernel(GPU).constraint("T", DType::I32).rank(1);
    let (labelled, plain) = (query().label("host").find().unwrap(), query().find().unwrap());
    assert_eq!((labelled.device(), labelled.memory(), plain.memory()), (GPU.into(), Device::Cpu, GPU.into()));
    let axes = filled::<i32>(&[2], |flat| flat as f64);
    assert_eq!(format!("{:?}", labelled.call().input(&axes).run().unwrap()[0]), "i32[2] [0, 2]");
    assert!(plain.call().input(&axes).run().unwrap_err().to_string().contains("are on cpu"));
}

fn failures_are_those_of_the_cpu<D: Tested>() {
    if D::is_lacking() {
        return;
    }
    let matrices = filled::<f32>(&[300, 2, 2], |flat| {
        if [131, 299].contains(&(flat / 4)) { -1.0 } else { [2.0, 1.0, 1.0, 2.0][flat % 4] }
    });
    let on_device = matrices.to(D::FIRST).unwrap();
    assert_eq!(cholesky(&on_device).unwrap_err(), cholesky(&matrices).unwrap_err());
    let (got, wanted) =
        (Cholesky::new().run_with_status(&on_device).unwrap(), Cholesky::new().run_with_status(&matrices).unwrap());
    assert_same_bits(&got.0, &wanted.0);
    assert_eq!(got.1.to(Cpu).unwrap(), wanted.1);

    let axes = filled::<i32>(&[3], |flat| 3.0 * flat as f64);
    assert_eq!(data_format_dim_map(&axes.to(D::FIRST).unwrap()).unwrap_err(), data_format_dim_map(&axes).unwrap_err());
}

fn tensors_move_between_streams_and_threads() {
    if lacks_gpu() {
        return;
    }
    let matrices = filled::<f32>(&[50, 2, 2], |flat| [4.0 + flat as f64, 1.0, 1.0, 4.0][flat % 4]);
    let on = || Context::new().with_stream(Stream::new(GPU).unwrap());
    let factor = Cholesky::new().context(&on()).run(matrices.to(GPU).unwrap()).unwrap();
    let wanted = cholesky(cholesky(&matrices).unwrap()).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_same_bits(&Cholesky::new().context(&on()).run(&factor).unwrap(), &wanted));
        }
    });
    std::thread::spawn(move || drop(factor)).join().unwrap();
}

fn a_route_is_known_without_a_device() {
    let route = |n| {
        let matrix = registry::Placeholder::new(DType::F32, &[1 << 30, n, n]).unwrap();
        crate::traced::Cube::op().call().input(matrix).route(GPU).unwrap()
    };
    assert_eq!(
        [route(0), route(8), route(10), route(16), route(5000)].map(|route| route == Route::Direct),
        [true, true, true, false, false]
    );
}

tests! {
    mixed_devices_are_refused
    host_kernels_take_host_memory_on_either_device
    tensors_move_between_streams_and_threads
    a_route_is_known_without_a_device
    ;
    copies_and_casts_give_what_the_host_gives
    sequences_are_made_where_they_are_asked_for
    host_arguments_come_from_either_side
    failures_are_those_of_the_cpu
}
