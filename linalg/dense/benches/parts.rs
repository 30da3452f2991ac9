//! Each part of this crate beside its counterpart in faer or nalgebra. The arguments are the number of threads, and
//! then any orders, and words that choose rows: `cargo bench -p opsmith-dense --bench parts -- 2 768 cholesky`.
//!
//! We read and write row-major matrices, as opsmith's callers do. faer gets column-major ones, which it prefers, and
//! its memory beforehand.

// The parts are private, so the benchmark is compiled together with them.
#[path = "../src/lib.rs"]
#[allow(unused)]
mod library;

use std::hint::black_box;
use std::ops::Range;
use std::time::{Duration, Instant};

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor::cholesky_in_place;
use faer::linalg::evd::{evd_real, self_adjoint_evd, tridiag::tridiag_in_place, tridiagonal_self_adjoint_evd};
use faer::linalg::householder::apply_block_householder_sequence_on_the_left_in_place_with_conj as apply_reflectors;
use faer::linalg::lu::partial_pivoting as pivoted;
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, recommended_block_size};
use faer::linalg::svd::{bidiag::bidiag_in_place, svd as faer_svd};
use faer::linalg::{matmul::matmul, temp_mat_zeroed, triangular_solve::solve_lower_triangular_in_place};
use faer::mat::AsMatMut;
use faer::prelude::{Col, Mat, MatMut, Par, ReborrowMut, default};
use faer::{Accum, Conj};
use library::*;
use pulp::Arch;

use crate::number::{Number, c128};
use crate::reflectors::{Corner, Reflectors, Workspaces};
use crate::schur::Schur;
use crate::spectrum::{Diagonals, bidiagonal, tridiagonal, within_padding};

/// Prints the other side's time over ours. They take turns, and the fastest turn of each counts.
fn race(name: &str, case: &str, ours: &mut dyn FnMut(), theirs: &mut dyn FnMut()) {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| word.starts_with(char::is_alphabetic)));
    if !words.is_empty() && !words.iter().any(|word| name.contains(word)) {
        return;
    }
    let (mut sides, mut best) = ([ours as &mut dyn FnMut(), theirs], [f64::INFINITY; 2]);
    let (started, mut turns) = (Instant::now(), 0);
    while turns < 3 || started.elapsed() < Duration::from_millis(150) {
        for (side, best) in sides.iter_mut().zip(&mut best) {
            simd::clear_upper_halves();
            let (turn, mut calls) = (Instant::now(), 0);
            while turn.elapsed() < Duration::from_micros(300) {
                (0..=calls).for_each(|_| side());
                calls = 2 * calls + 1;
            }
            *best = best.min(turn.elapsed().as_secs_f64() / f64::from(calls));
        }
        turns += 1;
    }
    println!("{name:24} {case:10} {:12.2} µs {:6.2}", best[0] * 1e6, best[1] / best[0]);
}

macro_rules! race {
    ($name:expr, $case:expr, $ours:expr, $theirs:expr) => {
        race($name, $case, &mut || _ = black_box($ours), &mut || _ = black_box($theirs))
    };
}

fn random<T: Number>(rows: usize, cols: usize) -> Mat<T> {
    let mut state = 1_u64;
    let mut next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    };
    Mat::from_fn(rows, cols, |_, _| T::narrow(c128::new(next(), next())))
}

fn products<T: Number + Dense>(dtype: &str, par: Par, [m, k, n]: [usize; 3]) {
    let (x, y, mut s) = (random::<T>(k, m), random::<T>(n, k), Scratch::default());
    let (mut ours, mut theirs) = (Mat::zeros(n, m), Mat::zeros(n, m));
    race!(
        &format!("product {m}x{k}x{n}"),
        dtype,
        T::matmul(&mut s, par, x.transpose(), false, y.transpose(), false, ours.as_mut().transpose_mut()),
        matmul(&mut theirs, Accum::Replace, &y, &x, T::from_real(1.0), par)
    );
}

fn factorisations<T: Number + Dense>(dtype: &str, par: Par, n: usize, stack: &mut MemStack) {
    let (case, a, s) = (&format!("{dtype} {n}"), random::<T>(n, n), &mut Scratch::default());
    let definite = &a + a.adjoint() + Mat::from_fn(n, n, |i, j| T::from_real(if i == j { n as f64 } else { 0.0 }));
    let (rows, definite_rows) = (a.transpose(), definite.transpose());
    let [mut x, mut y, mut work, mut u, mut v] = [(); 5].map(|()| a.clone());
    let (mut x, mut y) = (x.as_mut().transpose_mut(), y.as_mut().transpose_mut());
    let (mut column, mut values, mut p) = (Mat::zeros(n, 1), Col::<T>::zeros(n), Mat::full(n, 1, 0));
    let [mut left, mut right] = [(); 2].map(|()| Mat::<T>::zeros(recommended_block_size::<T>(n, n), n));
    let (mut forward, mut backward) = (vec![0_usize; n], vec![0; n]);
    macro_rules! work {
        ($from:expr) => {{
            work.copy_from($from);
            work.as_mut()
        }};
    }
    macro_rules! lu {
        () => {
            pivoted::factor::lu_in_place(work!(&a), &mut forward, &mut backward, par, stack, default()).1
        };
    }

    race!("transposing copy", case, copy::copy(u.as_mut(), rows), v.copy_from(rows));
    let mut with_dyn_stack = || copy::copy(temp_mat_zeroed::<T, _, _>(n, n, stack).0.as_mat_mut(), rows);
    race!("scratch, filled", case, s.pool.matrices([(n, n)]).map(|[own]| copy::copy(own, rows)), with_dyn_stack());
    race!("cholesky", case, T::cholesky(s, par, definite_rows, x.rb_mut()).unwrap(), {
        cholesky_in_place(work!(&definite), default(), par, stack, default()).unwrap()
    });
    for (name, k) in [("triangular, 16 sides", n.min(16)), ("triangular, n sides", n)] {
        let mut x = x.rb_mut().get_mut(.., ..k);
        race!(
            name,
            case,
            T::triangular_solve(
                s,
                par,
                definite_rows,
                rows.get(.., ..k),
                Triangular { lower: true, ..Triangular::default() },
                x.rb_mut()
            ),
            {
                u.get_mut(.., ..k).copy_from(a.get(.., ..k));
                solve_lower_triangular_in_place(definite.as_ref(), u.get_mut(.., ..k), par)
            }
        );
    }
    race!("lu", case, T::lu(s, par, rows, x.rb_mut(), p.as_mut()).unwrap(), lu!().len());
    race!("solve, n sides", case, T::solve(s, par, rows, rows, false, false, x.rb_mut()).unwrap(), {
        let order = lu!();
        u.copy_from(&a);
        pivoted::solve::solve_in_place(work.as_ref(), work.as_ref(), order, u.as_mut(), par, stack)
    });
    race!("inverse", case, T::inverse(s, par, rows, false, x.rb_mut()).unwrap(), {
        let order = lu!();
        pivoted::inverse::inverse(u.as_mut(), work.as_ref(), work.as_ref(), order, par, stack)
    });
    race!("qr", case, T::qr(s, par, rows, Some(x.rb_mut()), y.rb_mut()).unwrap(), {
        qr_in_place(work!(&a), left.as_mut(), par, stack, default());
        copy::set_identity_columns(u.as_mut(), 0);
        apply_reflectors(work.as_ref(), left.as_ref(), Conj::No, u.as_mut(), par, stack)
    });

    let [columns, spare] = Workspaces::<T>::shapes(par, n, n, n);
    let [mut own, factors, columns, spare] =
        s.pool.matrices([(n, n), Reflectors::<T>::factors_shape(n), columns, spare]).unwrap();
    let mut workspaces = Workspaces::new(par, n, n, [columns, spare]);
    own.copy_from(&a);
    let q = qr::factor(own, factors, &mut workspaces, y.rb_mut()).unwrap();
    qr_in_place(work!(&a), left.as_mut(), par, stack, default());
    let write = &|out: MatMut<T>, cols: Range<usize>| copy::copy(out, a.get(.., cols));
    race!("applying reflectors", case, q.write(Some(Corner { order: n, write }), &mut workspaces, x.rb_mut()), {
        u.copy_from(&a);
        apply_reflectors(work.as_ref(), left.as_ref(), Conj::No, u.as_mut(), par, stack)
    });

    let (side, mut diagonals, mut phases) =
        (simd::padded::<T>(n), [(); 2].map(|()| vec![0.0; n]), [(); 2].map(|()| vec![T::zeroed(); n]));
    let ([main, off_diagonal], [left_phases, right_phases]) = (&mut diagonals, &mut phases);
    let [mut own, mut others, mut first, mut second, mut vectors] =
        s.pool.matrices([(side, side + 3), (n, n), (1, n), (1, n), (simd::padded::<T>(n + 3), 7)]).unwrap();
    let mut ours = || {
        copy::copy(within_padding(own.rb_mut(), n, n), definite_rows);
        let (a, vectors) = (own.rb_mut().get_mut(.., ..side), vectors.rb_mut().get_mut(..side, ..));
        let (weights, diagonals, phases) = (first.rb_mut(), Diagonals { main, off_diagonal }, &mut left_phases[..]);
        Arch::new().dispatch(tridiagonal::Reduction { a, weights, diagonals, phases, vectors, negligible: 0.0 })
    };
    race!("tridiagonal reduction", case, ours(), {
        tridiag_in_place(work!(&definite), left.get_mut(.., 1..), par, stack, default())
    });
    let mut ours = || {
        copy::copy(within_padding(own.rb_mut(), n, n), rows);
        let (a, right, vectors) = (own.rb_mut(), others.rb_mut(), vectors.rb_mut());
        let (weights, phases) = ([first.rb_mut(), second.rb_mut()], [&mut left_phases[..], right_phases]);
        let diagonals = Diagonals { main, off_diagonal };
        Arch::new().dispatch(bidiagonal::Reduction { a, right, weights, phases, diagonals, vectors, negligible: 0.0 })
    };
    race!("bidiagonal reduction", case, ours(), {
        bidiag_in_place(work!(&a), left.as_mut(), right.get_mut(.., 1..), par, stack, default())
    });
    race!("eigh", case, T::eigh(s, par, definite_rows, column.as_mut(), Some(x.rb_mut())).unwrap(), {
        self_adjoint_evd(definite.as_ref(), values.as_diagonal_mut(), Some(u.as_mut()), par, stack, default()).unwrap()
    });
    race!("svd", case, T::svd(s, par, rows, column.as_mut(), Some((x.rb_mut(), y.rb_mut()))).unwrap(), {
        let (u, v) = (Some(u.as_mut()), Some(v.as_mut()));
        faer_svd(a.as_ref(), values.as_diagonal_mut(), u, v, par, stack, default()).unwrap()
    });
}

/// On the tridiagonal form of a random matrix, in which little deflates.
fn divide_and_conquer(par: Par, n: usize, stack: &mut MemStack) {
    let (mut a, mut u, mut values, mut s) = (random::<f64>(n, n), Mat::zeros(n, n), Col::zeros(n), Scratch::default());
    tridiag_in_place(a.as_mut(), u.get_mut(..1, 1..), par, stack, default());
    let [main, off_diagonal] = [0, 1].map(|below| Vec::from_iter((below..n).map(|i| a[(i, i - below)])));
    race!(
        "divide and conquer",
        &format!("f64 {n}"),
        spectrum::divide::tridiagonal::<f64>(&mut s.divide, par, &mut main.clone(), &off_diagonal, true).is_ok(),
        {
            let (main, off_diagonal) = (a.diagonal(), a.get(1.., ..).diagonal());
            tridiagonal_self_adjoint_evd(
                main,
                off_diagonal,
                values.as_diagonal_mut(),
                Some(u.as_mut()),
                par,
                stack,
                default(),
            )
        }
    );
}

fn general(n: usize, stack: &mut MemStack) {
    let (case, a, s, par) = (&format!("f64 {n}"), random::<f64>(n, n), &mut Scratch::default(), Par::Seq);
    let (mut e, mut v, mut u) = (Mat::zeros(n, 1), Mat::zeros(n, n), Mat::zeros(n, n));
    let [mut re, mut im] = [(); 2].map(|()| Col::zeros(n));
    race!("general eigenvalues", case, f64::eig(s, par, a.as_ref(), e.as_mut(), Some(v.as_mut())).unwrap(), {
        evd_real(a.as_ref(), re.as_diagonal_mut(), im.as_diagonal_mut(), None, Some(u.as_mut()), par, stack, default())
    });

    let (mut schur, theirs) =
        (Schur::new(&mut s.schur, n).unwrap(), nalgebra::DMatrix::from_fn(n, n, |i, j| a[(i, j)]));
    race!("balancing", case, (schur.load(a.as_ref()), schur.balance(true)), {
        nalgebra::linalg::balancing::balance_parlett_reinsch(&mut theirs.clone())
    });
    let ([mut h, mut z], mut work) = (schur.spare.two_real(), vec![0.0; 2 * n]);
    let mut ours = || {
        h.fill_with(|i, j| a[(i, j)]);
        schur::hessenberg::reduce(&mut s.stack, par, &mut h, Some(&mut z), false, &mut work)
    };
    race!("hessenberg", case, ours(), theirs.clone().hessenberg().unpack());
}

fn main() {
    let mut numbers = std::env::args().filter_map(|word| word.parse().ok());
    let (threads, orders) = (numbers.next().unwrap_or(1), Vec::from_iter(numbers));
    let par = if threads > 1 { Par::rayon(threads) } else { Par::Seq };
    let mut memory = MemBuffer::new(StackReq::new::<u8>(1 << 30));
    let stack = MemStack::new(&mut memory);
    let small = [[12; 3], [16; 3], [24; 3], [32; 3], [50; 3], [80; 3]];
    let shared = [[128; 3], [300; 3], [768; 3], [32, 20_000, 32], [2000, 2000, 1], [1, 2000, 2000]];
    let thin = [[1_000_000, 3, 3], [1_000_000, 8, 8], [4, 4, 1_000_000]];
    for shape in if threads > 1 { [&shared[..], &thin].concat() } else { small.to_vec() } {
        products::<f32>("f32", par, shape);
        products::<f64>("f64", par, shape);
    }
    let usual: &[usize] = if threads > 1 { &[300, 1000] } else { &[64, 128, 200, 500] };
    for &n in if orders.is_empty() { usual } else { &orders } {
        factorisations::<f32>("f32", par, n, stack);
        factorisations::<f64>("f64", par, n, stack);
        factorisations::<c128>("c128", par, n, stack);
        divide_and_conquer(par, n, stack);
    }
    if threads == 1 {
        [4, 8, 32, 64, 120].into_iter().for_each(|n| general(n, stack));
    }
}
