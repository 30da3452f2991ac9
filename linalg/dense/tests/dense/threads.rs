//! Pipelines of panels on several threads.

use faer::Par;
use opsmith_dense::Fault;

use crate::matrices::{Random, self_adjoint};
use crate::solvers::dominant;
use crate::support::*;

test_dtypes!(threads_change_no_bit_of_a_factor, a_failed_panel_releases_the_threads_behind_it);

/// Enough panels for four threads.
const ORDER: usize = 401;

/// Runs `check` with more threads asked for than the pool has, as many, and fewer.
fn in_each_pool(check: impl Fn(&mut Caller) + Sync) {
    for threads in [1, 4, 9] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| check(&mut Caller::new(Layout::Rows, Par::rayon(4))));
    }
}

fn threads_change_no_bit_of_a_factor<T: Number>() {
    let a = Random(8).matrix::<T>(ORDER, ORDER);
    let definite = self_adjoint(&dominant(&a));
    let factors = |caller: &mut Caller| (caller.lu::<T>(&a).unwrap(), caller.cholesky::<T>(&definite).unwrap());
    let serial = factors(&mut Caller::usual());
    let ((lu, rows), l) = &serial;
    let lower = map(lu, |i, j, x| if i > j { x } else { f64::from(i == j).into() });
    let upper = map(lu, |i, j, x| if i > j { 0.0.into() } else { x });
    assert_close::<T>(&product(&lower, &upper), &map(&a, |i, j, _| a[(rows[i], j)]), ORDER, norm(&a), "LU");
    assert_close::<T>(&product(l, &adjoint(l)), &definite, ORDER, norm(&definite), "Cholesky");
    in_each_pool(|caller| assert!(factors(caller) == serial));
}

fn a_failed_panel_releases_the_threads_behind_it<T: Number>() {
    for bad in [0, ORDER / 2, ORDER - 1] {
        let a = map(&identity(ORDER), |i, _, x| if i == bad { -x } else { x });
        in_each_pool(|caller| assert_eq!(caller.cholesky::<T>(&a).err(), Some(Fault::NotPositiveDefinite)));
    }
}
