//! What calls allocate. Each test runs on a fresh thread, so its first call finds nothing warm.
#![expect(unsafe_code)]

use nalgebra::{SMatrix, SVector};
use opsmith::linalg::*;
use opsmith::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

struct Counting;

thread_local! {
    /// Allocations and their bytes, on this thread.
    static ALLOCATED: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.with(|all| all.set((all.get().0 + 1, all.get().1 + layout.size())));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

static SERIAL: Context = Context::serial();

/// Room for scratch that does not grow with the batch.
const SCRATCH: usize = 256 << 10;

fn allocated<T>(work: impl FnOnce() -> T) -> (usize, usize) {
    ALLOCATED.set((0, 0));
    std::hint::black_box(work());
    ALLOCATED.get()
}

fn dominant(count: usize, n: usize) -> Tensor<f32, rank::Rank<3>> {
    Tensor::from_fn([count, n, n], |[item, i, j]| if i == j { 2.0 * n as f32 } else { ((item + i + j) as f32).sin() })
        .unwrap()
}

/// Handing work to a pool allocates, as does starting one, so this also shows that the call stays on its thread.
#[test]
fn a_small_arg_max_allocates_nothing() {
    let (logits, mut best) = (Tensor::from_fn([4, 16], |[i, j]| f32::from(j == 3 * i)).unwrap(), [0_i64; 4]);
    assert_eq!(allocated(|| ArgMax::new().run_into(&logits, -1, &mut best).unwrap()), (0, 0));
    assert_eq!(best, [0, 3, 6, 9]);
}

#[test]
fn serial_calls_on_fixed_sizes_never_allocate() {
    type Matrix = SMatrix<f64, 6, 6>;
    let mut a = [Matrix::from_fn(|i, j| if i == j { 9.0 } else { 1.0 }); 7];
    (a[2], a[6][(3, 1)]) = (Matrix::zeros(), f64::NAN);
    let (mut x, mut y, mut values, mut statuses) = (a, a, [SVector::<f64, 6>::zeros(); 7], [Status::OK; 7]);
    let (rhs, mut order, mut numbers) = (values, [[0_i32; 6]; 7], [0.0; 7]);
    for isa in Isa::available() {
        let context = &Context::serial().with_isa(isa);
        let calls = || -> Result<()> {
            Cholesky::new().context(context).run_into_with_status(&a[0], &mut x[0], &mut statuses[0])?;
            Cholesky::new().context(context).run_into_with_status(&a, &mut x, &mut statuses)?;
            assert_eq!(Cholesky::new().context(context).run_into(&a, &mut x).unwrap_err().batch_index(), Some(2));
            TriangularSolve::new().context(context).run_into_with_status(&a, &rhs, &mut values, &mut statuses)?;
            Solve::new().context(context).run_into_with_status(&a, &rhs, &mut values, &mut statuses)?;
            Matmul::new().context(context).run_into(&a, &a[0], &mut x)?;
            Lu::new().context(context).run_into_with_status(&a, &mut x, &mut order, &mut statuses)?;
            Determinant::new().context(context).run_into(&a, &mut numbers)?;
            Inverse::new().context(context).run_into_with_status(&a, &mut x, &mut statuses)?;
            Qr::new().context(context).run_into(&a, &mut x, &mut y)?;
            Eigh::new().context(context).run_into_with_status(&a, &mut values, &mut x, &mut statuses)?;
            Svd::new().context(context).compute_uv(false).run_into_with_status(&a, &mut values, (), (), &mut statuses)
        };
        assert_eq!(allocated(|| { calls }().unwrap()), (0, 0));
        assert_eq!(
            statuses.map(|status| status.failure()).into_iter().flatten().collect::<Vec<_>>(),
            [Failure::NotFinite]
        );
    }
}

#[test]
fn a_million_right_hand_sides_cost_only_their_solution() {
    let (matrix, rhs) = (dominant(1, 3), Tensor::from_fn([3, 1_000_000], |[i, j]| (i + j % 7) as f32).unwrap());
    let solver = TriangularSolve::new().context(&SERIAL);
    let (_, bytes) = allocated(|| solver.run(&matrix, &rhs).unwrap());
    assert!((12_000_000..12_000_000 + SCRATCH).contains(&bytes), "{bytes}");
    let owned = rhs.clone().reshape([1, 3, 1_000_000]).unwrap();
    assert!(allocated(|| solver.run(&matrix, owned).unwrap()).1 < SCRATCH);
}

#[test]
fn rows_are_searched_where_they_lie() {
    let logits = Tensor::from_fn([2000, 3000], |[i, j]| ((i * j) as f32).sin()).unwrap();
    for axis in [0, 1] {
        assert!(allocated(|| ArgMax::new().context(&SERIAL).run(&logits, axis).unwrap()).1 < SCRATCH);
    }
    assert!(allocated(|| TopK::new().context(&SERIAL).run(&logits, 5).unwrap()).1 < SCRATCH);
}

#[test]
fn nothing_allocates_per_matrix() {
    for op in registry::built_in().ops().filter(|op| op.inputs().any(|input| input.core_rank() == 2)) {
        let dtype = if op.name() == "MatrixLogarithm" { dtype::DType::C64 } else { dtype::DType::F32 };
        for (n, most) in [(3, 64), (12, 64), (130, 6)] {
            let allocations = |count| {
                let inputs = Vec::from_iter(op.inputs().map(|input| match input.core_shape().next() {
                    None => AnyTensor::zeros(dtype::DType::F64, &[]).unwrap(),
                    Some(rows) => {
                        let square = dominant(count, n);
                        let rows = square.view().slice(1, 0..rows.parse().unwrap_or(n), 1).unwrap();
                        AnyView::from(rows).cast(dtype).unwrap()
                    }
                }));
                let call = inputs.iter().fold(op.call().context(&SERIAL), |call, input| call.input(input));
                let call = match op.name() {
                    "Eig" => call.attr("Tout", dtype.complex()),
                    "HermitianFunction" => call.attr("function", "sqrt"),
                    _ => call,
                };
                allocated(|| call.run_with_status().unwrap()).0
            };
            let (_warm_up, few, many) = (allocations(most), allocations(most / 3), allocations(most));
            assert!(many <= few, "{} of order {n}: {few} then {many}", op.name());
        }
    }
}

#[test]
fn a_long_band_takes_memory_in_proportion() {
    let n = 10_000_000;
    let diagonals = Tensor::from_fn([3, n], |[band, _]| if band == 1 { 4.0_f32 } else { 1.0 }).unwrap();
    let rhs = Tensor::from_fn([n, 1], |[i, _]| if i == 0 || i == n - 1 { 5.0_f32 } else { 6.0 }).unwrap();
    let mut x = Tensor::zeros([n, 1]).unwrap();
    let (_, bytes) = allocated(|| TridiagonalSolve::new().context(&SERIAL).run_into(&diagonals, &rhs, &mut x).unwrap());
    assert!(bytes <= 5 * n * size_of::<f32>() + SCRATCH, "{bytes}");
    assert!(x.as_slice().iter().all(|x| (x - 1.0).abs() <= 4.0 * f32::EPSILON));
}
