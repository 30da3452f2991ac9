//! Batches of small `f32` matrices on one thread, beside a copy of the input and loops over nalgebra and faer.
//!
//! Every contender writes all of the op's results to memory that already exists.

mod faer_loop;
mod support;

use faer_loop::{Faer, Op};
use nalgebra::{SMatrix, SVector};
use opsmith::linalg::*;
use opsmith::{Context, Tensor};
use std::hint::black_box;
use support::{Bench, random, read};

/// Elements in a batch: enough to leave the first two levels of cache.
const ELEMENTS: usize = 400_000;

/// nalgebra's fixed-size factorisations have bounds that only concrete sizes meet with ease.
macro_rules! order {
    ($bench:ident, $($n:literal),*) => {$({
        const N: usize = $n;
        type Matrix = SMatrix<f32, N, N>;
        let (count, serial, mut numbers) = (ELEMENTS / (N * N) + 3, Context::serial(), random(N as u64).map(|x| x as f32));
        let general = Vec::from_iter((0..count).map(|_| Matrix::from_iterator(&mut numbers)));
        let definite = Vec::from_iter(general.iter().map(|a| a * a.transpose() + Matrix::identity()));
        let vectors = Vec::from_iter((0..count).map(|_| SVector::<f32, N>::from_iterator(&mut numbers)));
        let tensor = |all: &[Matrix]| Tensor::from_fn([count, N, N], |[item, i, j]| all[item][(i, j)]).unwrap();
        let (a, spd, b) = (tensor(&general), tensor(&definite), Tensor::from_fn([count, N, 1], |[item, i, _]| vectors[item][i]).unwrap());
        let (mut x, mut y, mut column) = (a.clone(), a.clone(), b.clone());
        let (mut values, mut order, mut numbers) = (Tensor::zeros([count, N]).unwrap(), Tensor::<i32, _>::zeros([count, N]).unwrap(), vec![0.0; count]);

        let mut row = |op: Op, inputs: &[Matrix], ours: &mut dyn FnMut(), theirs: fn(&Matrix, &SVector<f32, N>, &mut [Matrix; 2], &mut SVector<f32, N>)| {
            let (mut matrices, mut columns, mut copy) = (vec![[Matrix::zeros(); 2]; count], vectors.clone(), inputs.to_vec());
            let (mut faer, mut results) = (Faer::<f32>::new(op, N, faer::Par::Seq), vec![0.0; count * 2 * N * N]);
            $bench.row(&format!("{op:?}/{N}"), count, &mut [
                ("opsmith", ours),
                ("nalgebra", &mut || for item in 0..count {
                    theirs(black_box(&inputs[item]), &vectors[item], &mut matrices[item], &mut columns[item]);
                }),
                ("faer", &mut || for (item, results) in results.chunks_mut(2 * N * N).enumerate() {
                    faer.run(inputs[item].as_slice(), vectors[item].as_slice(), results);
                }),
                ("floor", &mut || match op {
                    Op::Determinant | Op::Solve | Op::TriangularSolve => read(bytemuck::cast_slice(a.as_slice()), 1),
                    _ => copy.copy_from_slice(black_box(inputs)),
                }),
            ]);
        };
        row(Op::Cholesky, &definite, &mut || Cholesky::new().context(&serial).run_into(&spd, &mut x).unwrap(), |a, _, out, _| {
            out[0] = a.cholesky().unwrap().unpack();
        });
        row(Op::TriangularSolve, &definite, &mut || TriangularSolve::new().context(&serial).run_into(&spd, &b, &mut column).unwrap(), |a, b, _, x| {
            *x = a.solve_lower_triangular(b).unwrap();
        });
        row(Op::Matmul, &general, &mut || Matmul::new().context(&serial).run_into(&a, &a, &mut x).unwrap(), |a, _, out, _| out[0] = a * a);
        row(Op::Lu, &general, &mut || Lu::new().context(&serial).run_into(&a, &mut x, &mut order).unwrap(), |a, _, out, _| {
            let lu = a.lu();
            out[0] = *lu.lu_internal();
            black_box(lu.p());
        });
        row(Op::Determinant, &general, &mut || Determinant::new().context(&serial).run_into(&a, &mut numbers).unwrap(), |a, _, _, x| {
            x[0] = a.lu().determinant();
        });
        row(Op::Solve, &general, &mut || Solve::new().context(&serial).run_into(&a, &b, &mut column).unwrap(), |a, b, _, x| {
            *x = a.lu().solve(b).unwrap();
        });
        row(Op::Inverse, &general, &mut || Inverse::new().context(&serial).run_into(&a, &mut x).unwrap(), |a, _, out, _| {
            out[0] = a.lu().try_inverse().unwrap();
        });
        row(Op::Qr, &general, &mut || Qr::new().context(&serial).run_into(&a, &mut x, &mut y).unwrap(), |a, _, out, _| {
            *out = a.qr().unpack().into();
        });
        row(Op::Eigh, &definite, &mut || Eigh::new().context(&serial).run_into(&spd, &mut values, &mut x).unwrap(), |a, _, out, e| {
            let eigen = a.symmetric_eigen();
            (out[0], *e) = (eigen.eigenvectors, eigen.eigenvalues);
        });
        row(Op::Svd, &general, &mut || Svd::new().context(&serial).run_into(&a, &mut values, &mut x, &mut y).unwrap(), |a, _, out, s| {
            let svd = a.svd(true, true);
            (*out, *s) = ([svd.u.unwrap(), svd.v_t.unwrap()], svd.singular_values);
        });
    })*};
}

/// Eigenproblems, since their arithmetic far outweighs their traffic.
fn two_threads(bench: &mut Bench) {
    let (n, count, mut numbers) = (16, 4000, random(16));
    let input = Tensor::from_fn([count, n, n], |_| numbers.next().unwrap() as f32).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let (serial, both) = (Context::serial(), Context::new().with_pool(pool.into()));
    let on = |context| {
        let (input, mut values, mut vectors) = (&input, Tensor::zeros([count, n]).unwrap(), input.clone());
        move || Eigh::new().context(context).run_into(input, &mut values, &mut vectors).unwrap()
    };
    bench.row("threads/Eigh 16", count, &mut [("two", &mut on(&both)), ("one", &mut on(&serial))]);
}

fn one_small_call(bench: &mut Bench) {
    let a = SMatrix::<f64, 6, 6>::from_iterator(random(6));
    let (a, serial, mut status) = (a * a.transpose() + SMatrix::identity(), Context::serial(), opsmith::Status::OK);
    let [mut ours, mut theirs] = [a; 2];
    let op = Cholesky::new().context(&serial);
    bench.row(
        "call/Cholesky 6x6 f64",
        1,
        &mut [
            ("nalgebra", &mut || *black_box(&mut theirs) = black_box(&a).cholesky().unwrap().unpack()),
            ("opsmith", &mut || op.run_into_with_status(black_box(&a), black_box(&mut ours), &mut status).unwrap()),
        ],
    );
}

fn main() {
    let mut bench = Bench::new();
    order!(bench, 3, 8, 16, 32);
    two_threads(&mut bench);
    one_small_call(&mut bench);
    bench.finish();
}
