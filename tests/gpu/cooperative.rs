//! The kernels in which a team of threads shares each matrix.

use crate::awkward::{FAMILIES, Family, Source, epsilon, errors, grids, stacked};
use crate::support::*;
use opsmith::dtype::{DType, bf16, c64, c128, f16};
use opsmith::law::Grid;
use opsmith::linalg::*;
use opsmith::registry::{Op, Placeholder, Route};
use opsmith::{AnyInput, AnyTensor, Cpu, Cuda, Status, Tensor, View, rank::DynRank};

/// The multiple of n·ε that the CPU is held to.
const BOUND: f64 = 3.0;
/// The least order at which a `c128` matrix is too large for the 227 KB of shared memory of any device so far.
const IN_GLOBAL_MEMORY: usize = 121;

type Attrs<'a> = &'a [(&'a str, bool)];

/// The outputs and the statuses, on the host.
fn results<'a>(op: &'static Op, inputs: Vec<AnyInput<'a>>, attrs: Attrs<'_>) -> (Vec<AnyTensor>, Vec<Status>) {
    let call = inputs.into_iter().fold(op.call().context(&STRICT), |call, input| call.input(input));
    let call = attrs.iter().fold(call, |call, &(name, value)| call.attr(name, value));
    let (outputs, statuses) = call.run_with_status().unwrap();
    let fetched = |tensor: &AnyTensor| tensor.view().to(Cpu).unwrap();
    (outputs.iter().map(fetched).collect(), Tensor::<Status>::try_from(fetched(&statuses)).unwrap().into_vec())
}

fn on_both(op: &'static Op, inputs: &[AnyTensor], attrs: Attrs<'_>) -> [(Vec<AnyTensor>, Vec<Status>); 2] {
    let on_device = inputs.iter().map(|input| input.view().to(GPU).unwrap().into());
    [results(op, on_device.collect(), attrs), results(op, inputs.iter().map(AnyInput::from).collect(), attrs)]
}

/// Any NaN is like any other.
fn bits(tensors: &[AnyTensor]) -> Vec<u64> {
    let wide = |tensor: &AnyTensor| Tensor::<c128>::try_from(tensor.view().cast(DType::C128).unwrap()).unwrap();
    let parts = tensors.iter().flat_map(|tensor| wide(tensor).into_vec()).flat_map(|z| [z.re, z.im]);
    parts.map(|x| if x.is_nan() { 1 } else { x.to_bits() }).collect()
}

fn is_orthogonal(op: &Op) -> bool {
    matches!(op.name(), "Qr" | "Svd" | "SelfAdjointEigV2")
}

/// One of each family, then extreme scales, zero, a repeated row, and entries that are not finite.
fn hard_batch(op: &Op, source: &mut Source, (rows, cols): (usize, usize)) -> Vec<Grid> {
    let mut batch = Vec::from(FAMILIES.map(|family| source.input(op.name(), family, rows, cols)));
    let plain = source.input(op.name(), Family::Clustered, rows, cols);
    let extreme = if source.dtype.real() == DType::F32 { 1e25 } else { 1e205 };
    batch.extend([extreme, 1.0 / extreme, 0.0].map(|scale| source.rounded(&plain.map(|_, _, z| z * scale.into()))));
    batch.push(plain.map(|i, j, _| plain[(i.min(rows.saturating_sub(2)), j)]));
    let last_row = rows.wrapping_sub(1);
    for (place, value) in [((last_row, 0), f64::NAN), ((0, 0), f64::INFINITY), ((0, cols.wrapping_sub(1)), f64::NAN)] {
        batch.push(plain.map(|i, j, z| if (i, j) == place { value.into() } else { z }));
    }
    batch
}

/// Compares the statuses with the CPU's, and bounds the backward errors. Gives both sides' outputs.
fn check(
    op: &'static Op,
    source: &mut Source,
    batch: &[Grid],
    columns: usize,
    attrs: Attrs<'_>,
) -> [Vec<AnyTensor>; 2] {
    let (dtype, rows, cols) = (source.dtype, batch[0].rows(), batch[0].cols());
    let what = format!("{} of {dtype} {rows} x {cols} with {attrs:?}", op.name());
    let rhs = source.noise(rows, columns);
    let rhs = source.rounded(&rhs);
    let inputs = [stacked(batch, dtype), stacked(&vec![rhs.clone(); batch.len()], dtype)];
    let [(got, statuses), (wanted, wanted_statuses)] = on_both(op, &inputs[..op.inputs().len()], attrs);
    assert_eq!(statuses, wanted_statuses, "{what}");

    let [items, wanted_items] =
        [&got, &wanted].map(|outputs| Vec::from_iter(outputs.iter().filter(|it| it.shape() != [0]).map(grids)));
    for (index, a) in batch.iter().enumerate().filter(|&(index, _)| statuses[index].is_ok()) {
        let [outputs, on_cpu] =
            [&items, &wanted_items].map(|all| Vec::from_iter(all.iter().map(|it| it[index].clone())));
        let is_finite = |grids: &[Grid]| grids.iter().all(|grid| grid.norm().is_finite());
        assert_eq!(is_finite(&outputs), is_finite(&on_cpu), "{what}, item {index}");
        if !is_finite(&outputs) || !a.norm().is_finite() {
            continue;
        }
        let allowed = BOUND * rows.max(cols) as f64 * epsilon(dtype);
        let distance = |slot: usize| (&outputs[slot] - &on_cpu[slot]).norm();
        let passes = match op.name() {
            // A matrix whose determinant is not found on lanes is well conditioned here.
            "MatrixDeterminant" => distance(0) <= allowed * on_cpu[0].norm(),
            "LogMatrixDeterminant" => distance(0) <= allowed && distance(1) <= allowed * on_cpu[1].norm().max(1.0),
            "Svd" | "SelfAdjointEigV2" if distance(0) > allowed * a.norm() => false,
            _ if attrs.iter().any(|&(name, value)| name.starts_with("compute") && !value) => true,
            "MatrixTriangularSolve" => errors(op.name(), &a.only(|i, j| i >= j), &rhs, &outputs)[0] <= allowed,
            "SelfAdjointEigV2" | "Cholesky" => {
                let mirrored = a.map(|i, j, z| if i >= j { z } else { a[(j, i)].conj() });
                let mirrored = mirrored.map(|i, j, z| if i == j { z.re.into() } else { z });
                errors(op.name(), &mirrored, &rhs, &outputs).iter().all(|&error| error <= allowed)
            }
            name => errors(name, a, &rhs, &outputs).iter().all(|&error| error <= allowed),
        };
        assert!(passes, "{what}, item {index}: {outputs:?}");
    }
    [got, wanted]
}

fn check_hard_batches(op: &'static Op, dtype: DType, orders: &[usize]) {
    let source = &mut Source { dtype, state: 5 };
    for &n in orders {
        let batch = hard_batch(op, source, (n, n));
        let [got, wanted] = check(op, source, &batch, [1, 6, 3, 1][n % 4], &[]);
        // The logarithm is the device's own.
        let exact = if op.name() == "LogMatrixDeterminant" { 1 } else { got.len() };
        assert!(is_orthogonal(op) || bits(&got[..exact]) == bits(&wanted[..exact]), "{} of {dtype} {n}", op.name());
    }
}

fn check_in_global_memory(op: &'static Op) {
    let (source, n) = (&mut Source { dtype: DType::C128, state: 9 }, IN_GLOBAL_MEMORY);
    let noise = source.noise(n, n);
    let shrunk = noise.map(|_, _, z| z * (0.5 / noise.norm()).into());
    let matrix = match op.name() {
        "Cholesky" | "MatrixTriangularSolve" => &shrunk + &Grid::identity(n),
        "MatrixDeterminant" | "LogMatrixDeterminant" => shrunk.map(|i, j, z| z + f64::from((i + 1) % n == j).into()),
        _ => noise,
    };
    let batch = [matrix.map(|_, _, _| 0.0), matrix];
    check(op, source, &batch[usize::from(is_orthogonal(op))..], 5, &[]);
}

macro_rules! teams {
    ($($op:ident: $in_warp:ident $in_block:ident,)*) => {
        paste::paste! {$(
            fn [<$op:snake _matches_the_cpu_in_every_size_class>]() {
                if lacks_gpu() {
                    return;
                }
                check_hard_batches($op::op(), DType::$in_warp, &[9, 20]);
                check_hard_batches($op::op(), DType::$in_block, &[34]);
                check_in_global_memory($op::op());
            }
        )*}

        fn every_dtype_matches_the_cpu_at_many_orders() {
            if lacks_gpu() {
                return;
            }
            let dtypes = [DType::F32, DType::F64, DType::C64, DType::C128];
            let calls = [$($op::op()),*].into_iter().flat_map(|op| dtypes.map(|dtype| (op, dtype)));
            let cases = calls.flat_map(|(op, dtype)| [10, 15, 17, 24, 32, 33, 47].map(|n| (op, dtype, n)));
            sampled(cases, 37).for_each(|(op, dtype, n)| check_hard_batches(op, dtype, &[n]));
        }
    };
}

teams! {
    Cholesky: F32 C64,
    Lu: C64 F64,
    Determinant: F32 C128,
    LogDeterminant: C64 F64,
    Inverse: F64 C64,
    Solve: C64 F32,
    TriangularSolve: C64 F64,
    Qr: F32 C64,
    Eigh: F32 C64,
    Svd: F32 C64,
}

fn qr_and_svd_take_any_shape() {
    if lacks_gpu() {
        return;
    }
    let shapes = [(19, 7, DType::F32), (32, 0, DType::F32), (35, 3, DType::C64), (40, 0, DType::C64)];
    for (op, (long, short, dtype)) in [Qr::op(), Svd::op()].into_iter().flat_map(|op| shapes.map(|it| (op, it))) {
        let source = &mut Source { dtype, state: 1 };
        for (shape, is_full) in [(long, short), (short, long)].into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let batch = hard_batch(op, source, shape);
            check(op, source, &batch, 0, &[("full_matrices", is_full)]);
        }
    }
}

fn teams_in_global_memory_take_one_matrix_after_another() {
    if lacks_gpu() || in_child(&[("CUDA_SIM_SMS", "1")]).is_some() {
        return;
    }
    let source = &mut Source { dtype: DType::C128, state: 2 };
    for (op, rows, cols) in [(Qr::op(), 7400, 2), (Svd::op(), 2, 7400)] {
        let batch = [(); 3].map(|()| source.noise(rows, cols));
        check(op, source, &batch, 0, &[]);
    }
}

fn values_come_without_vectors() {
    if lacks_gpu() {
        return;
    }
    let source = &mut Source { dtype: DType::F64, state: 4 };
    for (op, name, shape) in [(Eigh::op(), "compute_v", (17, 17)), (Svd::op(), "compute_uv", (14, 21))] {
        let batch = hard_batch(op, source, shape);
        check(op, source, &batch, 0, &[(name, false)]);
    }
}

fn many_right_hand_sides_are_shared_between_teams() {
    if lacks_gpu() {
        return;
    }
    let solvers =
        [(Solve::op(), DType::C64, 10), (Solve::op(), DType::F32, 33), (TriangularSolve::op(), DType::F64, 33)];
    for (op, dtype, n) in solvers {
        let source = &mut Source { dtype, state: 6 };
        let batch = [source.input("Cholesky", Family::Clustered, n, n), Grid::from_fn(n, n, |_, _| 0.0)];
        check(op, source, &batch, 70, &[]);
    }
}

fn strides_adjoints_and_broadcasting_change_nothing() {
    fn scattered<D: opsmith::Place>(whole: &Tensor<c64, DynRank, D>) -> [View<'_, c64, DynRank, D>; 2] {
        let every_other = whole.view().slice(1, .., -2).unwrap().slice(2, 1.., 2).unwrap();
        [every_other.transpose(), every_other.slice(0, 1..2, 1).unwrap()]
    }
    if lacks_gpu() {
        return;
    }
    let source = &mut Source { dtype: DType::C64, state: 8 };
    let whole = Tensor::<c64>::try_from(stacked(&[(); 3].map(|()| source.noise(22, 22)), DType::C64)).unwrap();
    let on_device: Tensor<c64, DynRank, Cuda> = whole.to(GPU).unwrap();
    let calls: [(_, Attrs<'_>); 7] = [
        (Lu::op(), &[]),
        (Solve::op(), &[("adjoint", true)]),
        (TriangularSolve::op(), &[("lower", false)]),
        (TriangularSolve::op(), &[("adjoint", true)]),
        (TriangularSolve::op(), &[("lower", false), ("adjoint", true)]),
        (Matmul::op(), &[("adj_x", true)]),
        (Matmul::op(), &[("adj_y", true)]),
    ];
    for (op, attrs) in calls {
        let count = op.inputs().len();
        let got = results(op, scattered(&on_device).into_iter().take(count).map(AnyInput::from).collect(), attrs);
        let wanted = results(op, scattered(&whole).into_iter().take(count).map(AnyInput::from).collect(), attrs);
        assert!(bits(&got.0) == bits(&wanted.0) && got.1 == wanted.1, "{} with {attrs:?}", op.name());
    }
}

fn products_are_exact_on_whole_numbers() {
    fn check<T: opsmith::dtype::Element>(scale: f64, [m, k, n]: [usize; 3]) {
        let whole = |shape: [usize; 3], skip| filled::<T>(&shape, |flat| (scale * noise(flat + skip)).round()).into();
        let [got, wanted] = on_both(Matmul::op(), &[whole([3, m, k], 0), whole([3, k, n], 99)], &[]);
        // As text, since `f64` does not hold every `i64`.
        let text =
            |outputs: &[AnyTensor]| format!("{:?}", Tensor::<T>::try_from(outputs[0].clone()).unwrap().as_slice());
        assert!(
            text(&got.0).replace("-0.0", "0.0") == text(&wanted.0).replace("-0.0", "0.0"),
            "{} {m} {k} {n}",
            T::DTYPE
        );
    }
    if lacks_gpu() {
        return;
    }
    check::<f32>(9.0, [70, 19, 65]);
    check::<f32>(9.0, [300, 0, 40]);
    check::<c128>(9.0, [33, 9, 17]);
    check::<f16>(3.0, [17, 40, 30]);
    check::<bf16>(3.0, [2, 777, 18]);
    check::<i16>(3e4, [9, 12, 50]);
    check::<i64>(9e18, [20, 11, 20]);
}

fn long_sums_keep_their_accuracy() {
    if lacks_gpu() {
        return;
    }
    // One running sum of these would be off by 2e-4.
    let (len, tenth) = (20_000, f64::from(0.1_f32));
    let [x, y] = [([1, len], tenth), ([len, 1], 1.0)].map(|(shape, x)| filled::<f32>(&shape, |_| x).to(GPU).unwrap());
    let sum = Matmul::new().context(&STRICT).run(&x, &y).unwrap().to(Cpu).unwrap().as_slice()[0];
    assert!((f64::from(sum) / (tenth * len as f64) - 1.0).abs() < 1e-5, "{sum}");
}

fn no_shape_goes_through_the_host() {
    let sides = [0, 1, 2, 5, 7, 8, 9, 17, 33, 130, 300];
    let ops = [Cholesky::op(), Lu::op(), Determinant::op(), LogDeterminant::op(), Inverse::op(), Eigh::op()];
    for (dtype, m) in [DType::F32, DType::C128].into_iter().flat_map(|dtype| sides.map(|m| (dtype, m))) {
        let stays = |op: &'static Op, shapes: &[[usize; 2]], attrs: Attrs<'_>| {
            let call = shapes.iter().fold(op.call(), |call, it| call.input(Placeholder::new(dtype, it).unwrap()));
            let route = attrs.iter().fold(call, |call, &(name, value)| call.attr(name, value)).route(GPU);
            assert_eq!(route.unwrap(), Route::Direct, "{} of {dtype} {shapes:?} with {attrs:?}", op.name());
        };
        ops.iter().for_each(|op| stays(op, &[[m, m]], &[]));
        for n in sides {
            stays(Solve::op(), &[[m, m], [m, n]], &[]);
            stays(TriangularSolve::op(), &[[m, m], [m, n]], &[]);
            stays(Svd::op(), &[[m, n]], &[("compute_uv", false)]);
            for is_full in [false, true] {
                stays(Qr::op(), &[[m, n]], &[("full_matrices", is_full)]);
                stays(Svd::op(), &[[m, n]], &[("full_matrices", is_full)]);
            }
            sides.iter().for_each(|&k| stays(Matmul::op(), &[[m, k], [k, n]], &[]));
        }
    }
}

tests! {
    cholesky_matches_the_cpu_in_every_size_class
    lu_matches_the_cpu_in_every_size_class
    determinant_matches_the_cpu_in_every_size_class
    log_determinant_matches_the_cpu_in_every_size_class
    inverse_matches_the_cpu_in_every_size_class
    solve_matches_the_cpu_in_every_size_class
    triangular_solve_matches_the_cpu_in_every_size_class
    qr_matches_the_cpu_in_every_size_class
    eigh_matches_the_cpu_in_every_size_class
    svd_matches_the_cpu_in_every_size_class
    every_dtype_matches_the_cpu_at_many_orders
    qr_and_svd_take_any_shape
    teams_in_global_memory_take_one_matrix_after_another
    values_come_without_vectors
    many_right_hand_sides_are_shared_between_teams
    strides_adjoints_and_broadcasting_change_nothing
    products_are_exact_on_whole_numbers
    long_sums_keep_their_accuracy
    no_shape_goes_through_the_host
}
