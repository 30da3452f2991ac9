//! What a body can say, mostly tried on the plain lane and compared with nalgebra.
#![forbid(unsafe_code)]

use nalgebra::{SMatrix, Vector1, Vector2, Vector3};
use opsmith::body::*;
use opsmith::dtype::Complex;
use std::sync::Mutex;

type Fixed<const R: usize, const C: usize> = Mat<Plain, Const<R>, Const<C>>;

/// One well conditioned matrix, as lanes and for nalgebra.
fn sample<const R: usize, const C: usize>(seed: usize) -> (Fixed<R, C>, SMatrix<f64, R, C>) {
    let entry = |i: usize, j: usize| ((seed + 3 * i + 5 * j).pow(2) as f64).sin() + if i == j { 3.0 } else { 0.0 };
    (Mat::from_fn(Const, Const, |i, j| entry(i, j).into()), SMatrix::from_fn(entry))
}

#[track_caller]
fn assert_near<const R: usize, const C: usize>(got: Mat<Plain, impl Dim, impl Dim>, wanted: SMatrix<f64, R, C>) {
    assert_eq!((got.rows(), got.cols()), (R, C));
    assert!(
        (SMatrix::from_row_slice(&got.values()) - wanted).norm() < 1e-13 * wanted.norm(),
        "{got:?} is not {wanted}"
    );
}

#[lanewise]
fn constants<T: Float>(mut x: T) -> Vector<T, 7> {
    let (plain, single) = (1.0 / f64::from(2.0 * 2.0_f32.sqrt().round()), 0.5_f32.max(0.25));
    x *= 4.0;
    x += plain + f64::from(1.0 - single) - 1.0;
    let chosen = select(x.gt(1.0) && x.lt(3) || x.is_nan(), -1.0, x);
    Vector::new([1.0 - x, 1.0 / 4.0 * x, -2.0 / x + 0.5, x.max(5.0), x.powf(3.0), chosen, 7.0])
}

#[test]
fn constants_stand_on_either_side() {
    assert_eq!(constants(Plain::from(0.5)).values(), [-1.0, 0.5, -0.5, 5.0, 8.0, -1.0, 7.0]);
}

const HALF: f64 = 0.5;
const TWO: usize = 2;

#[lanewise]
fn named_constants<T: Float>(v: Vector<T, 2>, i: usize) -> Vector<T, 4> {
    let half: Vector<T, 2> = HALF * &v;
    Vector::new([half[0], 3.0 * HALF - v[(TWO * i).min(TWO) - 1], v[0].min(-HALF), HALF])
}

#[test]
fn named_constants_do_too() {
    assert_eq!(named_constants::<Plain>(Vector::new([4.0, 6.0]), 1).values(), [2.0, -4.5, -0.5, 0.5]);
}

#[lanewise]
fn starts_with_zero(numbers: &[u8]) -> bool {
    !numbers.is_empty() && numbers[0] == 0
}

#[test]
fn plain_conditions_still_stop_early() {
    assert_eq!([&[][..], &[0], &[1]].map(starts_with_zero), [false, true, false]);
}

#[op(outputs(whole, sum, is_large))]
fn casts<T: Float>(v: Vector<T, N>) -> (Int<T>, T, bool) {
    let mut whole = v.sum() as Int<T> * 2 + 1;
    for i in 0..N {
        whole += v[i].lt(0.0) as Int<T> + i.max(1) as Int<T>;
    }
    (whole, whole as T + N as T + 0.25 as T + whole.gt(3) as T + (1.5_f64 as i32) as T, whole.ge(100))
}

#[test]
fn numbers_masks_and_lanes_can_be_cast() {
    let (whole, sum, is_large) = casts(&[[3.75_f32, -1.0], [50.0, 0.5]]).unwrap();
    assert_eq!((whole.as_slice(), sum.as_slice()), (&[8, 103][..], &[12.25, 107.25][..]));
    assert_eq!(is_large.as_slice(), [false, true]);
}

#[lanewise]
fn adaptors<T: Float>(x: T) -> Vector<T, 5> {
    let powers = (1..4).map(|n| x.powi(n));
    assert!(std::any::type_name_of_val(&powers).starts_with("opsmith"), "the standard adaptor may stay out of line");
    let ([a, b], mut total) = ([x, x + 1.0].map(|x| x * x), T::zero());
    [a, b].iter().for_each(|&square| total += square);
    Vector::new([powers.sum(), (0..3).fold(x, |x, _| x * x), Some(x).map(|x| -x).unwrap(), b, total])
}

#[test]
fn adaptors_are_replaced_by_inlined_ones() {
    assert_eq!(adaptors(Plain::from(2.0)).values(), [14.0, 256.0, -2.0, 9.0, 13.0]);
}

#[lanewise]
struct Spring<T: Float> {
    stiffness: T,
}

#[lanewise]
impl<T> Spring<T>
where
    T: Float,
{
    fn pull<N: Dim>(&self, stretch: &Vector<T, N>) -> Vector<T, N> {
        -0.5 * stretch * self.stiffness
    }
}

#[test]
fn structs_hold_lanes() {
    assert_eq!(Spring { stiffness: Plain::from(3.0) }.pull(&Vector::new([2.0, -4.0])).values(), [-3.0, 6.0]);
}

#[test]
fn operators_agree_with_nalgebra() {
    let ((a, na), (b, nb), (c, nc)) = (sample::<2, 3>(1), sample::<2, 3>(2), sample::<3, 3>(3));
    assert_near((&a + &b * 0.5 - -&a / 4.0) * &c * c[(0, 1)], (na + nb * 0.5 + na / 4.0) * nc * nc[(0, 1)]);
    assert_near(a.zip_map(&b, |a, b| a * b), na.component_mul(&nb));
    let mut running = a;
    running += &b;
    running *= c;
    running -= b;
    running *= 3.0;
    running /= Plain::from(2.0);
    assert_near(running, ((na + nb) * nc - nb) * 1.5);
}

#[test]
fn products_and_norms_agree_with_nalgebra() {
    let ((u, nu), (v, nv), (m, nm)) = (sample::<3, 1>(1), sample::<3, 1>(2), sample::<3, 3>(3));
    assert_near(u.cross(&v), nu.cross(&nv));
    assert_near(u.outer(v.segment(1, Const::<2>)), nu * nv.fixed_rows::<2>(1).transpose());
    assert_near(u.normalized(), nu.normalize());
    assert_near(Vector::new([u.dot(v), m.trace(), m.norm()]), Vector3::new(nu.dot(&nv), nm.trace(), nm.norm()));
    assert_near(Vector::new([m.norm_l1(), (-&m).norm_max()]), Vector2::new(nm.abs().sum(), nm.amax()));

    for scale in [1e-300, 1e300] {
        assert_near(Vector::new([(&m * scale).norm() / scale]), Vector1::new(nm.norm()));
        assert_near((&u * scale).normalized(), nu.normalize());
    }
    let spoilt = Fixed::new([1.0, f64::NAN, 2.0]);
    assert!([spoilt.norm(), spoilt.norm_l1(), spoilt.norm_max()].iter().all(|norm| norm.value().is_nan()));
    assert!(u.is_finite().value() && !spoilt.is_finite().value());
}

#[test]
fn blocks_are_cut_and_set() {
    let mut m = Fixed::from_diagonal(&Vector::new([1.0, 2.0, 3.0]));
    m.set_block((0, 1), &Mat::from_rows([[4.0, 5.0]]));
    assert_eq!(m.block((0, 1), Const::<3>, Const::<2>).values(), [4.0, 5.0, 2.0, 0.0, 0.0, 3.0]);
}

#[test]
fn every_factorisation_solves() {
    let ((a, na), (b, nb)) = (sample::<3, 3>(1), sample::<3, 2>(2));
    let (spd, wanted) = (&a * a.t(), (na * na.transpose()).try_inverse().unwrap() * nb);
    assert_near(spd.clone().cholesky().into_result().unwrap().solve(b.clone()), wanted);
    assert_near(spd.clone().lu().into_result().unwrap().solve(b.clone()), wanted);
    assert_near(spd.clone().qr().solve(b.clone()).into_result().unwrap(), wanted);
    assert_near(spd.clone().eigh().into_result().unwrap().solve(b.clone()).into_result().unwrap(), wanted);
    assert_near(spd.svd().into_result().unwrap().solve(b), wanted);
}

#[test]
fn rectangular_and_singular_systems() {
    let ((tall, nt), (long, nl), (short, ns)) = (sample::<5, 3>(1), sample::<5, 2>(2), sample::<3, 2>(3));
    let inverse = (nt.transpose() * nt).try_inverse().unwrap() * nt.transpose();
    assert_near(tall.clone().qr().solve(long.clone()).into_result().unwrap(), inverse * nl);
    assert_near(tall.clone().svd().into_result().unwrap().solve(long), inverse * nl);
    assert_near(tall.t().svd().into_result().unwrap().solve(short.clone()), inverse.transpose() * ns);
    assert_eq!(tall.t().qr().solve(short).into_result().err(), Some(Failure::Singular));

    let (flat, rhs) = (Fixed::from_rows([[0.1, 0.3], [0.2, 0.6]]), Vector::new([1.0, 2.0]));
    assert_near(flat.svd().into_result().unwrap().solve(rhs.clone()), Vector2::new(1.0, 3.0));
    let degenerate = Fixed::from_rows([[1.0, 0.0], [0.0, 0.0]]).eigh().into_result().unwrap();
    assert_eq!(degenerate.solve(rhs).into_result().err(), Some(Failure::Singular));
}

#[op(outputs(by_svd, by_inverse))]
fn fit<T: Float>(a: Mat<T, M, N>, b: Vector<T, M>) -> Checked<(Vector<T, N>, Vector<T, N>)> {
    (a.clone().svd()?.solve(b.clone()), a.pseudo_inverse(T::from(-1.0))? * b)
}

#[test]
fn a_fit_keeps_its_rank_whatever_the_units_and_the_length() {
    let check = |rows: usize, row: fn(f32) -> [f32; 3], wanted: [f32; 3]| {
        let a = Vec::from_iter((0..rows).map(|i| row(i as f32)));
        let b = Vec::from_iter(a.iter().map(|row| (0..3).map(|j| row[j] * wanted[j]).sum::<f32>()));
        let a = opsmith::Tensor::from_vec(a.concat(), [rows, 3]).unwrap();
        let (by_svd, by_inverse) = fit(&a, &b).unwrap();
        for x in [by_svd.as_slice(), by_inverse.as_slice()] {
            assert!((0..3).all(|j| (x[j] / wanted[j] - 1.0).abs() < 1e-3), "{rows} rows: {x:?}");
        }
    };
    check(30, |i| [1.0, 1991.0 + i, i % 2.0], [-3930.0, 2.0, 500.0]);
    check(100_000, |i| [1.0, i / 1000.0, i % 2.0], [5.0, 0.2, 3.0]);
    // The last column depends on the first, and this is the solution of least norm.
    check(30, |i| [0.1, 1991.0 + i, 0.3], [-1000.0, 2.0, -3000.0]);
    check(1000, |i| [0.1, i % 3.0, 0.3], [1.0, 2.0, 3.0]);
}

#[test]
fn complex_numbers_are_conjugated() {
    let complex = |seed| {
        let ((re, _), (im, _)) = (sample::<3, 3>(seed), sample::<3, 3>(seed + 9));
        Mat::from_fn(Const::<3>, Const::<3>, |i, j| Complex::new(re[(i, j)], im[(j, i)]))
    };
    let (a, x) = (complex(1), complex(2));
    let (hermitian, u, v) = (&a * a.adjoint(), x.column(0), x.column(1));
    let errors = [
        a.clone().qr().solve(&a * &x).into_result().unwrap() - &x,
        a.clone().svd().into_result().unwrap().solve(&a * &x) - &x,
        hermitian.clone().eigh().into_result().unwrap().solve(hermitian * &x).into_result().unwrap() - &x,
        u.outer(&v) - &u * v.adjoint(),
    ];
    assert!(errors.iter().all(|error| error.norm().value() < 1e-13), "{errors:?}");
    assert!((u.dot(&v) - (u.adjoint() * v)[0]).abs().value() < 1e-13);
}

static PRINTED: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[op]
fn printed<T: Float>(m: Mat<T, 2, 2>) -> T {
    let x = m[(0, 1)];
    PRINTED.lock().unwrap().push(format!("{x:?} {:?} {:?} {:.1?} {m:#?}", x.to_int(), x.is_nan(), m.column(0)));
    x
}

#[test]
fn a_call_on_one_item_prints_plain_numbers() {
    printed(&[[1.0_f32, 2.1], [3.04, 4.0]]).unwrap();
    assert_eq!(*PRINTED.lock().unwrap(), ["2.1 2 false [1.0, 3.0] [\n    [1.0, 2.1],\n    [3.04, 4.0],\n]"]);
}
