//! Cholesky, LU, and what is built on them.

use faer::{MatRef, Par};
use opsmith_dense::{Fault, Triangular};

use crate::matrices::{Random, real_matrix, self_adjoint, with_unread_nan};
use crate::support::*;

test_dtypes!(
    cholesky_is_stable,
    lu_is_stable,
    solve_and_inverse_are_stable,
    triangular_solve_is_stable,
    threads_share_a_triangle_with_few_sides,
    solvers_work_at_the_ends_of_the_range,
    normal_equations_hold,
    normal_equations_of_awkward_matrices_hold_or_fail,
    bad_pivots_are_faults,
    broadcast_inputs_work,
    factors_are_reused_only_when_valid,
    factors_serve_the_adjoint_too,
    determinants_match_known_values,
    only_the_final_determinant_overflows,
    layout_changes_no_bit,
);

impl Caller {
    pub fn cholesky<T: Number>(&mut self, a: &Wide) -> Result<Wide, Fault> {
        let (mut l, a) = (self.output(a.nrows(), a.nrows()), self.input::<T>(&with_unread_nan(a)));
        T::cholesky(&mut self.scratch, self.par, a.view(), l.view_mut()).map(|()| l.wide())
    }

    pub fn lu<T: Number>(&mut self, a: &Wide) -> Result<(Wide, Vec<usize>), Fault> {
        let n = a.nrows();
        let (a, mut lu, mut p) = (self.input::<T>(a), self.output(n, n), Stored::filled(self.layout, n, 1, -1));
        T::lu(&mut self.scratch, self.par, a.view(), lu.view_mut(), p.view_mut())?;
        Ok((lu.wide(), (0..n).map(|i| p.view()[(i, 0)] as usize).collect()))
    }

    fn inverse<T: Number>(&mut self, a: &Wide, adjoint: bool) -> Result<Wide, Fault> {
        let (mut out, a) = (self.output(a.nrows(), a.nrows()), self.input::<T>(a));
        T::inverse(&mut self.scratch, self.par, a.view(), adjoint, out.view_mut()).map(|()| out.wide())
    }

    fn solve<T: Number>(&mut self, a: &Wide, b: &Wide, adjoint: bool, same: bool) -> Result<Wide, Fault> {
        let (mut x, a, b) = (self.output(b.nrows(), b.ncols()), self.input::<T>(a), self.input(b));
        T::solve(&mut self.scratch, self.par, a.view(), b.view(), adjoint, same, x.view_mut()).map(|()| x.wide())
    }

    fn triangular_solve<T: Number>(&mut self, a: &Wide, b: &Wide, lower: bool, adjoint: bool) -> Result<Wide, Fault> {
        let (mut x, a, b) =
            (self.output(b.nrows(), b.ncols()), self.input::<T>(&triangle(a, lower, NAN)), self.input(b));
        T::triangular_solve(
            &mut self.scratch,
            self.par,
            a.view(),
            b.view(),
            Triangular { lower, adjoint, ..Triangular::default() },
            x.view_mut(),
        )
        .map(|()| x.wide())
    }

    fn normal_equations<T: Number>(&mut self, a: &Wide, b: &Wide, ridge: f64) -> Result<Wide, Fault> {
        let (mut x, a, b) = (self.output(a.ncols(), b.ncols()), self.input::<T>(a), self.input(b));
        T::normal_equations(&mut self.scratch, self.par, a.view(), b.view(), ridge, x.view_mut()).map(|()| x.wide())
    }

    /// The determinant, its sign and its logarithm.
    fn determinants<T: Number>(&mut self, a: &Wide) -> [c128; 3] {
        let a = self.input::<T>(a);
        let (sign, log) = T::log_determinant(&mut self.scratch, self.par, a.view()).unwrap();
        [T::determinant(&mut self.scratch, self.par, a.view()).unwrap(), sign, log].map(T::widen)
    }
}

fn triangle(a: &Wide, lower: bool, elsewhere: c128) -> Wide {
    map(a, |i, j, x| if i == j || (i > j) == lower { x } else { elsewhere })
}

/// `a` with enough added to its diagonal to make it, and its triangles, well conditioned.
pub fn dominant(a: &Wide) -> Wide {
    map(a, |i, j, x| if i == j { x + 3.0 * (a.nrows() as f64).sqrt() } else { x })
}

/// Orders around the widths of panels, at ordinary and extreme scales, in changing layouts and on one or three threads.
fn for_each_case<T: Number>(check: impl Fn(&mut Caller, &mut Random, usize, f64, &str)) {
    let (mut random, mut caller, mut layouts) = (Random(3), Caller::usual(), LAYOUTS.iter().cycle());
    for n in [1, 2, 3, 7, 8, 16, 17, 33, 64, 65, 140, 241] {
        for (scale, par) in [(1.0, Par::Seq), (T::HUGE, Par::Seq), (T::HUGE.recip(), Par::rayon(3))] {
            (caller.layout, caller.par) = (*layouts.next().unwrap(), par);
            check(&mut caller, &mut random, n, scale, &format!("order {n}, scale {scale:e}"));
        }
    }
}

#[track_caller]
fn assert_solves<T: Number>(a: &Wide, x: &Wide, b: &Wide, case: &str) {
    assert_close::<T>(&product(a, x), b, a.nrows(), norm(a) * norm(x) / (a.nrows() as f64).sqrt(), case);
}

fn cholesky_is_stable<T: Number>() {
    for_each_case::<T>(|caller, random, n, scale, case| {
        let a = rounded::<T>(&scaled(&self_adjoint(&dominant(&random.matrix::<T>(n, n))), scale));
        let l = caller.cholesky::<T>(&a).expect(case);
        assert_close::<T>(&product(&l, &adjoint(&l)), &a, n, norm(&a), case);
        assert!(l == triangle(&l, true, c128::ZERO), "{case}");
        assert!((0..n).all(|i| l[(i, i)].re > 0.0 && l[(i, i)].im == 0.0), "{case}");
    });
}

fn lu_is_stable<T: Number>() {
    let mut caller = Caller::usual();
    for n in [1, 2, 17, 70] {
        for (case, a) in Random(4).awkward::<T>(n, n) {
            let Ok((lu, p)) = caller.lu::<T>(&a) else {
                assert!(
                    !["random", "huge", "tiny", "near ", "graded"].iter().any(|name| case.starts_with(name)),
                    "{case}"
                );
                continue;
            };
            let l = map(&triangle(&lu, true, c128::ZERO), |i, j, x| if i == j { c128::ONE } else { x });
            let permuted = map(&a, |i, j, _| a[(p[i], j)]);
            assert_close::<T>(&product(&l, &triangle(&lu, false, c128::ZERO)), &permuted, n, norm(&a), &case);
            assert!(elements(&l).all(|x| x.norm() < 1.42), "{case}");
        }
    }
}

fn solve_and_inverse_are_stable<T: Number>() {
    for_each_case::<T>(|caller, random, n, scale, case| {
        let a = rounded::<T>(&scaled(&random.matrix::<T>(n, n), scale));
        for adjoint in [false, true] {
            let used = adjoint_if(adjoint, &a);
            assert_solves::<T>(&used, &caller.inverse::<T>(&a, adjoint).expect(case), &identity(n), case);
            for (k, rhs_scale) in [(1, scale), (5, 1.0), (200, scale)] {
                let b = rounded::<T>(&scaled(&random.matrix::<T>(n, k), rhs_scale));
                assert_solves::<T>(&used, &caller.solve::<T>(&a, &b, adjoint, k > 1).expect(case), &b, case);
            }
        }
    });
}

fn triangular_solve_is_stable<T: Number>() {
    for_each_case::<T>(|caller, random, n, scale, case| {
        let a = rounded::<T>(&scaled(&dominant(&random.matrix::<T>(n, n)), scale));
        for (lower, adjoint, k) in
            [(true, false, 1), (true, true, 70), (false, false, 9), (false, true, 2), (false, true, 170)]
        {
            let b = rounded::<T>(&scaled(&random.matrix::<T>(n, k), scale));
            let x = caller.triangular_solve::<T>(&a, &b, lower, adjoint).expect(case);
            assert_solves::<T>(&adjoint_if(adjoint, &triangle(&a, lower, c128::ZERO)), &x, &b, case);
        }
    });
}

fn threads_share_a_triangle_with_few_sides<T: Number>() {
    const ORDER: usize = 731;
    let mut random = Random(6);
    let a = rounded::<T>(&dominant(&random.matrix::<T>(ORDER, ORDER)));
    for (lower, adjoint, k) in [(true, false, 1), (true, true, 1), (false, false, 5), (false, true, 5)] {
        let (b, mut caller) = (rounded::<T>(&random.matrix::<T>(ORDER, k)), Caller::new(Layout::Rows, Par::rayon(3)));
        let x = caller.triangular_solve::<T>(&a, &b, lower, adjoint).unwrap();
        assert_solves::<T>(&adjoint_if(adjoint, &triangle(&a, lower, c128::ZERO)), &x, &b, &format!("{k} sides"));
    }
}

fn solvers_work_at_the_ends_of_the_range<T: Number>() {
    let mut random = Random(5);
    solves_at_the_ends_of_the_range::<T>(&random.matrix::<T>(20, 20), &random.matrix::<T>(20, 3));
    // Several panels. The triangle of so large a random matrix would be singular to working precision.
    let a = dominant(&random.matrix::<T>(70, 70));
    solves_at_the_ends_of_the_range::<T>(&scaled(&a, 1.0 / 32.0), &random.matrix::<T>(70, 3));
}

fn solves_at_the_ends_of_the_range<T: Number>(a: &Wide, b: &Wide) {
    let (mut caller, n) = (Caller::usual(), a.nrows());
    for scale in [T::MAX / 2.0, T::MIN_POSITIVE / 64.0] {
        let at_scale = |a: &Wide| rounded::<T>(&scaled(a, scale));
        let unscaled = |a: &Wide| map(a, |_, _, x| x / scale);
        let (a, b) = (at_scale(a), at_scale(b));
        let x = caller.solve::<T>(&a, &b, true, false).unwrap();
        assert_solves::<T>(&adjoint(&unscaled(&a)), &x, &unscaled(&b), "general");
        let x = caller.triangular_solve::<T>(&a, &b, true, true).unwrap();
        assert_solves::<T>(&adjoint(&triangle(&unscaled(&a), true, c128::ZERO)), &x, &unscaled(&b), "triangular");
    }
    let both_ends = real_matrix(n, n, |i, j| if i == j { [T::MAX / 2.0, T::MIN_POSITIVE / 64.0][i % 2] } else { 0.0 });
    assert!(caller.solve::<T>(&both_ends, &both_ends, false, false).unwrap() == identity(n));
    assert!(caller.triangular_solve::<T>(&both_ends, &both_ends, false, false).unwrap() == identity(n));
}

/// `aᴴ (b - a x) = ridge x`.
#[track_caller]
fn assert_minimises<T: Number>(a: &Wide, x: &Wide, b: &Wide, ridge: f64, case: &str) {
    let (gradient, size) = (product(&adjoint(a), &(b - product(a, x))), norm(a) * (norm(a) * norm(x) + norm(b)));
    assert_close::<T>(&gradient, &scaled(x, ridge), a.nrows().min(a.ncols()), size + ridge * norm(x), case);
}

fn normal_equations_hold<T: Number>() {
    for_each_case::<T>(|caller, random, n, scale, case| {
        // The Gram matrix is then at this scale.
        let root = scale.sqrt();
        for (rows, cols, ridge) in [(2 * n + 3, n, 0.0), (n, 2 * n + 3, 0.0), (n, n, scale)] {
            let [a, b] = [cols, 3].map(|cols| rounded::<T>(&scaled(&random.matrix::<T>(rows, cols), root)));
            assert_minimises::<T>(&a, &caller.normal_equations::<T>(&a, &b, ridge).expect(case), &b, ridge, case);
        }
    });
}

fn normal_equations_of_awkward_matrices_hold_or_fail<T: Number>() {
    let (mut caller, mut random) = (Caller::usual(), Random(9));
    let b = random.matrix::<T>(150, 2);
    for (case, a) in random.awkward::<T>(150, 70) {
        let is_among = |names: &[&str]| names.iter().any(|name| case.starts_with(name));
        match caller.normal_equations::<T>(&a, &b, 0.0) {
            Ok(x) => {
                assert!(!is_among(&["huge", "tiny", "zero", "constant", "chess", "blocks", "rank three"]), "{case}");
                assert_minimises::<T>(&a, &x, &b, 0.0, &case);
            }
            Err(fault) => {
                assert!(!is_among(&["random", "small", "identity", "one cluster", "dense bits"]), "{case}");
                assert_eq!(fault, Fault::NotPositiveDefinite, "{case}");
            }
        }
    }
}

fn bad_pivots_are_faults<T: Number>() {
    let (mut caller, n) = (Caller::usual(), 70);
    let good = self_adjoint(&dominant(&Random(6).matrix::<T>(n, n)));
    for (k, bad) in [(0, 0.0), (40, 0.0), (69, 0.0), (0, f64::NAN), (69, f64::NAN)] {
        let a = map(&good, |i, j, x| {
            if (i, j) == (k, k) {
                bad.into()
            } else if j == k {
                c128::ZERO
            } else {
                x
            }
        });
        assert_eq!(caller.cholesky::<T>(&a).err(), Some(Fault::NotPositiveDefinite));
        assert_eq!(caller.lu::<T>(&a).err(), Some(Fault::Singular));
        assert_eq!(caller.inverse::<T>(&a, false).err(), Some(Fault::Singular));
        assert_eq!(caller.solve::<T>(&a, &good, false, false).err(), Some(Fault::Singular));
        assert_eq!(caller.triangular_solve::<T>(&a, &good, true, false).err(), Some(Fault::Singular));
        let results = caller.determinants::<T>(&a);
        assert!(if bad == 0.0 {
            results == [0.0, 0.0, f64::NEG_INFINITY].map(c128::from)
        } else {
            results.iter().all(|x| x.is_nan())
        });
    }
    assert_eq!(caller.cholesky::<T>(&scaled(&good, -1.0)).err(), Some(Fault::NotPositiveDefinite));

    let b = real_matrix(n, 2, |i, j| if (i, j) == (3, 1) { f64::NAN } else { 1.0 });
    let x = caller.solve::<T>(&good, &b, false, false).unwrap();
    assert!((0..n).all(|i| x[(i, 0)].is_finite() && x[(i, 1)].is_nan()));
}

fn broadcast_inputs_work<T: Number>() {
    let (mut caller, one, n) = (Caller::usual(), T::narrow(c128::ONE), 70);
    for (lower, k) in [(true, 1), (true, 40), (false, 1), (false, 40)] {
        let (a, b) = (MatRef::from_repeated_ref(&one, n, n), MatRef::from_repeated_ref(&one, n, k));
        let mut x = caller.output(n, k);
        T::triangular_solve(
            &mut caller.scratch,
            Par::Seq,
            a,
            b,
            Triangular { lower, ..Triangular::default() },
            x.view_mut(),
        )
        .unwrap();
        assert!(x.wide() == real_matrix(n, k, |i, _| f64::from(i == if lower { 0 } else { n - 1 })));
        assert_eq!(T::determinant(&mut caller.scratch, Par::Seq, a), Ok(T::narrow(c128::ZERO)));
    }
}

fn factors_are_reused_only_when_valid<T: Number>() {
    let (mut caller, mut random) = (Caller::usual(), Random(7));
    let [a, b, other] = [(); 3].map(|()| random.matrix::<T>(30, 30));
    let x = caller.solve::<T>(&a, &b, false, true).unwrap();
    // A broken promise shows that the matrix was not looked at.
    assert!(caller.solve::<T>(&other, &b, false, true).unwrap() == x);
    caller.determinants::<T>(&other);
    assert!(caller.solve::<T>(&a, &b, false, true).unwrap() == x);
    assert_solves::<T>(&adjoint(&a), &caller.solve::<T>(&a, &b, true, true).unwrap(), &b, "adjoint");
    assert_eq!(caller.solve::<T>(&scaled(&a, 0.0), &b, false, false).err(), Some(Fault::Singular));
    assert_eq!(caller.solve::<T>(&a, &b, false, true).err(), Some(Fault::Singular));
}

fn factors_serve_the_adjoint_too<T: Number>() {
    for_each_case::<T>(|caller, random, n, scale, case| {
        let (a, adjoint) = (rounded::<T>(&scaled(&random.matrix::<T>(n, n), scale)), n % 2 == 0);
        for sides in [1, 9] {
            let b = rounded::<T>(&scaled(&random.matrix::<T>(n, sides), scale));
            caller.solve::<T>(&a, &b, !adjoint, false).unwrap();
            let x = caller.solve::<T>(&scaled(&a, 0.0), &b, adjoint, true).unwrap();
            assert_solves::<T>(&adjoint_if(adjoint, &a), &x, &b, case);
        }
    });
}

fn determinants_match_known_values<T: Number>() {
    for_each_case::<T>(|caller, random, n, scale, case| {
        // Triangular but for a cycle of the rows, whose sign is that of `n - 1` exchanges.
        let t = rounded::<T>(&scaled(&triangle(&dominant(&random.matrix::<T>(n, n)), true, c128::ZERO), scale));
        let a = map(&t, |i, j, _| t[((i + 1) % n, j)]);
        let sign = (0..n).map(|i| t[(i, i)] / t[(i, i)].norm()).product::<c128>() * (-1f64).powi(n as i32 - 1);
        let log: f64 = (0..n).map(|i| t[(i, i)].norm().ln()).sum();
        let tolerance = 4.0 * (n + 2) as f64 * T::EPSILON;
        let found = caller.determinants::<T>(&a);
        assert!(
            (found[1] - sign).norm() <= tolerance && (found[2] - log).norm() <= tolerance * log.abs().max(1.0),
            "{case}"
        );
        if log.abs() < 80.0 {
            assert!((found[0] / log.exp() - sign).norm() <= tolerance * log.abs().max(1.0), "{case}");
        }
    });
}

fn only_the_final_determinant_overflows<T: Number>() {
    let (mut caller, big) = (Caller::usual(), T::HUGE);
    let mut determinant =
        |n: usize, f: &dyn Fn(usize, usize) -> f64| caller.determinants::<T>(&real_matrix(n, n, f))[0];
    let assert_near =
        |found: c128, expected: f64| assert!((found / expected - 1.0).norm() < 50.0 * T::EPSILON, "{found}");
    assert_near(determinant(20, &|i, j| f64::from(i == j) * if i < 10 { big } else { 1.0 / big }), 1.0);
    assert_near(determinant(2, &|i, j| [[big, big], [1.0 / big, 3.0 / big]][i][j]), 2.0);
    assert_near(determinant(2, &|i, j| [[big, 1.0 / big], [big, 3.0 / big]][i][j]), 2.0);
    assert_near(determinant(2, &|i, j| [[big, big], [1.0 / big, 0.0]][i][j]), -1.0);
    assert_near(determinant(2, &|i, j| [[T::MIN_POSITIVE / 64.0, 0.0], [0.0, T::MAX]][i][j]), 1.0 / 16.0);
    assert_near(determinant(80, &|i, j| f64::from(i + j == 79) * if j < 40 { big } else { 1.0 / big }), 1.0);
    assert_eq!(determinant(20, &|i, j| f64::from(i == j) * big), f64::INFINITY.into());
    assert_eq!(determinant(20, &|i, j| f64::from(i == j) / big), c128::ZERO);
    assert!(determinant(20, &|i, j| if (i, j) == (0, 19) { f64::NAN } else { 0.0 }).is_nan());
}

fn layout_changes_no_bit<T: Number>() {
    let mut random = Random(8);
    let (a, b) = (random.matrix::<T>(75, 75), random.matrix::<T>(75, 11));
    let results = |mut caller: Caller| {
        // Leaves NaN all over the scratch memory.
        caller.solve::<T>(&identity(100), &map(&identity(100), |_, _, _| NAN), false, false).unwrap();
        let factors = (caller.cholesky::<T>(&dominant(&a)).unwrap(), caller.lu::<T>(&a).unwrap());
        (
            factors,
            caller.inverse::<T>(&a, true).unwrap(),
            caller.solve::<T>(&a, &b, false, false).unwrap(),
            caller.determinants::<T>(&a),
        )
    };
    let expected = results(Caller::usual());
    for layout in LAYOUTS {
        assert!(results(Caller::new(layout, Par::Seq)) == expected, "{layout:?}");
    }
}
