//! What the operations allocate.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use opsmith_dense::{Dense, Fault, Scratch, Triangular};

use crate::matrices::Random;
use crate::support::{self, Caller, Number, Stored, identity, map};

test_dtypes!(nothing_allocates_once_warm, many_right_hand_sides_need_little_scratch);

thread_local!(static ALLOCATED_BYTES: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every request goes unchanged to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED_BYTES.set(ALLOCATED_BYTES.get().wrapping_add(layout.size()));
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System.alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn bytes_allocated_by(work: impl FnOnce() -> Result<(), Fault>) -> usize {
    let before = ALLOCATED_BYTES.get();
    work().unwrap();
    ALLOCATED_BYTES.get() - before
}

fn nothing_allocates_once_warm<T: Number>() {
    for n in [40, 140] {
        let (mut caller, par) = (Caller::usual(), Par::Seq);
        let a = caller.input::<T>(&map(&Random(11).matrix::<T>(n, n), |i, j, x| if i == j { x + n as f64 } else { x }));
        let [mut u, mut v, mut values] = [n, n, 1].map(|cols| caller.output::<T>(n, cols));
        let (a, s, mut p) = (a.view(), &mut caller.scratch, Stored::filled(support::Layout::Rows, n, 1, 0));
        let mut everything = || {
            T::matmul(s, par, a, true, a, false, u.view_mut())?;
            T::cholesky(s, par, a, u.view_mut())?;
            T::triangular_solve(
                s,
                par,
                a,
                a,
                Triangular { lower: true, adjoint: true, ..Triangular::default() },
                u.view_mut(),
            )?;
            T::lu(s, par, a, u.view_mut(), p.view_mut())?;
            T::determinant(s, par, a)?;
            T::inverse(s, par, a, false, u.view_mut())?;
            T::solve(s, par, a, a.subcols(0, 1), false, false, values.view_mut())?;
            T::qr(s, par, a, Some(u.view_mut()), v.view_mut())?;
            T::cholesky_grad(s, par, a, a, u.view_mut())?;
            T::normal_equations(s, par, a, a, 0.0, u.view_mut())?;
            T::least_norm(s, par, a, Some(a), None, u.view_mut())?;
            T::exponential(s, par, a, u.view_mut())?;
            T::logarithm(s, par, a, u.view_mut())?;
            T::square_root(s, par, a, u.view_mut())?;
            T::eigh(s, par, a, values.view_mut(), Some(u.view_mut()))?;
            T::svd(s, par, a, values.view_mut(), Some((u.view_mut(), v.view_mut())))
        };
        assert!(bytes_allocated_by(&mut everything) > 0);
        assert_eq!(bytes_allocated_by(&mut everything), 0, "order {n}");
    }
}

fn many_right_hand_sides_need_little_scratch<T: Number>() {
    let (caller, n, k) = (Caller::usual(), 20, 20_000);
    let (a, b, mut x) = (caller.input::<T>(&identity(n)), T::narrow(3.0.into()), caller.output(n, k));
    let mut solve = || {
        let b = MatRef::from_repeated_ref(&b, n, k);
        T::solve(&mut Scratch::default(), Par::Seq, a.view(), b, false, false, x.view_mut())
    };
    // The first product on a thread allocates faer's packing buffer.
    solve().unwrap();
    assert!(bytes_allocated_by(solve) < 8 * n * n * size_of::<T>());
    assert!(x.view() == MatRef::from_repeated_ref(&b, n, k));
}

/// It has no way to report a failure, which is why `headroom` tries first. Compare `dependencies`.
#[test]
fn faer_allocates_in_the_first_product_of_a_thread() {
    let (a, mut out) = (Mat::<f64>::zeros(200, 200), Mat::zeros(200, 200));
    let product = || {
        matmul(&mut out, Accum::Replace, &a, &a, 1.0, Par::Seq);
        Ok(())
    };
    assert!(std::thread::scope(|scope| scope.spawn(|| bytes_allocated_by(product)).join().unwrap()) > 0);
}

#[test]
fn an_impossible_size_is_a_fault() {
    for n in [1 << 29, 1 << 40] {
        let a = MatRef::from_repeated_ref(&1.0, n, n);
        assert_eq!(f64::determinant(&mut Scratch::default(), Par::Seq, a), Err(Fault::OutOfMemory));
    }
}
