//! QR, the self-adjoint eigensolver and the SVD.

use faer::Par;
use opsmith_dense::Fault;

use crate::matrices::{Random, real_matrix, self_adjoint, with_unread_nan};
use crate::support::*;

test_dtypes!(
    qr_is_stable,
    eigh_is_stable,
    svd_is_stable,
    diagonal_matrices_keep_every_digit,
    bands_of_wild_sizes_deflate_safely,
    layout_changes_no_bit,
    empty_matrices_have_bases,
    non_finite_input_is_seen
);

impl Caller {
    fn qr<T: Number>(&mut self, a: &Wide, full: bool) -> [Wide; 2] {
        let (m, n) = a.shape();
        let p = if full { m } else { m.min(n) };
        let (a, mut q, mut r) = (self.input::<T>(a), self.output(m, p), self.output(p, n));
        T::qr(&mut self.scratch, self.par, a.view(), Some(q.view_mut()), r.view_mut()).unwrap();
        [q.wide(), r.wide()]
    }

    fn eigh<T: Number>(&mut self, a: &Wide, vectors: bool) -> Result<[Wide; 2], Fault> {
        let n = a.nrows();
        let (a, mut e, mut v) = (self.input::<T>(&with_unread_nan(a)), self.output(n, 1), self.output(n, n));
        T::eigh(&mut self.scratch, self.par, a.view(), e.view_mut(), vectors.then_some(v.view_mut()))?;
        Ok([e.wide(), v.wide()])
    }

    fn svd<T: Number>(&mut self, a: &Wide, vectors: bool, full: bool) -> Result<[Wide; 3], Fault> {
        let (m, n) = a.shape();
        let p = m.min(n);
        let [mut u, mut v] = [m, n].map(|len| self.output(len, if full { len } else { p }));
        let (a, mut s) = (self.input::<T>(a), self.output(p, 1));
        T::svd(&mut self.scratch, self.par, a.view(), s.view_mut(), vectors.then_some((u.view_mut(), v.view_mut())))?;
        Ok([s.wide(), u.wide(), v.wide()])
    }
}

/// `u diag(values) vᴴ`, from the leading columns.
fn recombined(u: &Wide, values: &Wide, v: &Wide) -> Wide {
    let leading = |a: &Wide| a.subcols(0, values.nrows()).cloned();
    product(&map(&leading(u), |_, j, x| x * values[(j, 0)].re), &adjoint(&leading(v)))
}

/// Every awkward matrix of each shape on one thread, and of twice the last shape on three.
fn for_each_case<T: Number>(shapes: &[(usize, usize)], check: impl Fn(&mut Caller, &Wide, &str)) {
    let (mut random, mut caller) = (Random(1), Caller::usual());
    for &(m, n) in shapes {
        random.awkward::<T>(m, n).iter().for_each(|(case, a)| check(&mut caller, a, case));
    }
    let &(m, n) = shapes.last().unwrap();
    let mut threaded = Caller::new(Layout::Columns, Par::rayon(3));
    random.awkward::<T>(2 * m, 2 * n).iter().for_each(|(case, a)| check(&mut threaded, a, case));
}

fn qr_is_stable<T: Number>() {
    let shapes = [(1, 1), (1, 5), (5, 1), (2, 2), (17, 17), (33, 70), (70, 33), (10_000, 4), (150, 131)];
    for_each_case::<T>(&shapes, |caller, a, case| {
        for full in [false, a.nrows() < 100] {
            let [q, r] = caller.qr::<T>(a, full);
            assert_close::<T>(&product(&q, &r), a, a.ncols(), norm(a), case);
            assert_orthonormal::<T>(&q, case);
            assert!(r == map(&r, |i, j, x| if i > j { 0.0.into() } else { x }), "{case}");
        }
    });
}

fn eigh_is_stable<T: Number>() {
    for_each_case::<T>(&[1, 2, 3, 16, 33, 64, 128, 150].map(|n| (n, n)), |caller, a, case| {
        let (a, n) = (self_adjoint(a), a.nrows());
        let [e, v] = caller.eigh::<T>(&a, true).expect(case);
        assert_close::<T>(&recombined(&v, &e, &v), &a, n, norm(&a), case);
        assert_orthonormal::<T>(&v, case);
        let [alone, _] = caller.eigh::<T>(&a, false).expect(case);
        assert_close::<T>(&alone, &e, n, norm(&a), case);
        for e in [e, alone] {
            assert!(elements(&e).map(|x| x.re).is_sorted() && elements(&e).all(|x| x.im == 0.0), "{case}");
        }
    });
}

fn svd_is_stable<T: Number>() {
    let shapes = [(1, 1), (1, 5), (2, 2), (3, 4), (33, 33), (20, 90), (64, 50), (10_000, 4), (128, 128), (131, 150)];
    for_each_case::<T>(&shapes, |caller, a, case| {
        let n = a.nrows().min(a.ncols());
        let [s, u, v] = caller.svd::<T>(a, true, a.nrows() < 100).expect(case);
        assert_close::<T>(&recombined(&u, &s, &v), a, n, norm(a), case);
        assert_orthonormal::<T>(&u, case);
        assert_orthonormal::<T>(&v, case);
        let [alone, ..] = caller.svd::<T>(a, false, false).expect(case);
        assert_close::<T>(&alone, &s, n, norm(a), case);
        for s in [s, alone] {
            assert!(
                elements(&s).map(|x| -x.re).is_sorted() && elements(&s).all(|x| x.re >= 0.0 && x.im == 0.0),
                "{case}"
            );
        }
    });
}

/// Such bands reach divide and conquer as they are, and have poles and weights at every distance from the tolerances.
fn bands_of_wild_sizes_deflate_safely<T: Number>() {
    let (mut random, mut caller) = (Random(5), Caller::usual());
    for case in 0..1500 {
        let (n, spread, centre) = (2 + case % 37, [0.1, 0.6, 1.2, 2.5, 30.0][case % 5], (case % 3) as f64);
        let [digits, depths] = [(); 2].map(|()| random.matrix::<T>(n, 2));
        let entry = |i: usize, side: usize| digits[(i, side)] * T::EPSILON.powf(spread * depths[(i, side)].re.abs());
        let band = map(&identity(n), |i, j, _| match i.wrapping_sub(j) {
            0 => entry(i, 0) + centre * (i % (1 + case % 4)) as f64,
            1 => entry(i, 1),
            _ => 0.0.into(),
        });
        let (band, case) = (rounded::<T>(&band), &format!("case {case}"));
        let (tridiagonal, bidiagonal) = (self_adjoint(&band), adjoint(&band));
        let [e, vectors] = caller.eigh::<T>(&tridiagonal, true).expect(case);
        let [s, u, v] = caller.svd::<T>(&bidiagonal, true, false).expect(case);
        let size = norm(&band).max(T::MIN_POSITIVE);
        assert_close::<T>(&recombined(&vectors, &e, &vectors), &tridiagonal, n, size, case);
        assert_close::<T>(&recombined(&u, &s, &v), &bidiagonal, n, size, case);
        [vectors, u, v].iter().for_each(|basis| assert_orthonormal::<T>(basis, case));
    }
}

fn diagonal_matrices_keep_every_digit<T: Number>() {
    let (n, mut caller) = (45, Caller::usual());
    let value = |k: usize| if k < 3 { 0.0 } else { T::narrow((1.3 * 0.2_f64.powi((n - k) as i32)).into()).widen().re };
    let a = real_matrix(n, n, |i, j| if i == j { value(i * 7 % n) } else { 0.0 });
    for vectors in [false, true] {
        assert!(caller.eigh::<T>(&a, vectors).unwrap()[0] == real_matrix(n, 1, |k, _| value(k)));
        assert!(
            caller.svd::<T>(&scaled(&a, -1.0), vectors, false).unwrap()[0]
                == real_matrix(n, 1, |k, _| value(n - 1 - k))
        );
    }
}

fn layout_changes_no_bit<T: Number>() {
    let mut random = Random(2);
    let matrices = [(37, 37), (45, 13), (21, 30), (130, 130)].map(|(m, n)| random.matrix::<T>(m, n));
    let results = |mut caller: Caller| {
        // Leaves NaN all over the scratch memory.
        caller.qr::<T>(&map(&identity(300), |_, _, _| NAN), false);
        let mut results = Vec::new();
        for a in &matrices {
            results.extend(caller.qr::<T>(a, true));
            results.extend(caller.svd::<T>(a, true, true).unwrap());
            results.extend((a.nrows() == a.ncols()).then(|| caller.eigh::<T>(a, true).unwrap()).into_iter().flatten());
        }
        results
    };
    let expected = results(Caller::usual());
    for layout in LAYOUTS {
        assert!(results(Caller::new(layout, Par::Seq)) == expected, "{layout:?}");
    }
}

fn empty_matrices_have_bases<T: Number>() {
    let (mut caller, empty) = (Caller::usual(), Random(0).matrix::<T>(5, 0));
    assert!(caller.qr::<T>(&empty, true)[0] == identity(5));
    caller.qr::<T>(&adjoint(&empty), true);
    assert!(caller.svd::<T>(&empty, true, true).unwrap()[1] == identity(5));
    assert!(caller.svd::<T>(&adjoint(&empty), true, true).unwrap()[2] == identity(5));
}

fn non_finite_input_is_seen<T: Number>() {
    let mut caller = Caller::usual();
    for (bad, at) in [(f64::NAN, (39, 0)), (f64::INFINITY, (39, 39)), (f64::NEG_INFINITY, (20, 7)), (f64::NAN, (0, 0))]
    {
        let mut a = identity(40);
        a[at] = bad.into();
        assert_eq!(caller.eigh::<T>(&a, true).err(), Some(Fault::NotFinite));
        assert_eq!(caller.svd::<T>(&a, false, false).err(), Some(Fault::NotFinite));
        assert!(!norm(&caller.qr::<T>(&a, false)[1]).is_finite());
    }
}
