//! No sum drifts with its length, and its bits depend on nothing but its terms.

use opsmith::body::*;
use opsmith::rank::Rank;
use opsmith::{Context, Isa, Tensor, View};

const MILLION: usize = 1_000_000;
const TENTH: f64 = 0.1_f32 as f64;

fn tenths<const RANK: usize>(shape: [usize; RANK]) -> Tensor<f32, Rank<RANK>>
where
    Rank<RANK>: opsmith::rank::Ranked,
{
    Tensor::from_fn(shape, |_| 0.1).unwrap()
}

#[track_caller]
fn assert_near(got: f32, wanted: f64) {
    assert!((f64::from(got) / wanted - 1.0).abs() < 1e-6, "{got} is not {wanted}");
}

#[lanewise]
fn all_sums<T: Float, N: Dim>(x: &Vector<T, N>) -> Vector<T, 8> {
    let by_iterator = (0..x.rows()).map(|i| x[i]).sum();
    let (by_product, unit) = ((x.t() * x)[0], x.normalized()[0]);
    Vector::new([x.sum(), x.norm_l1(), by_iterator, x.dot(x), x.norm_squared(), by_product, x.norm(), unit])
}

#[op(devices(cpu))]
fn sums<T: Float>(x: Vector<T, N>) -> Vector<T, 8> {
    all_sums(&x)
}

#[test]
fn a_million_tenths() {
    let (sum, squares) = (1e6 * TENTH, 1e6 * TENTH * TENTH);
    let wanted = [sum, sum, sum, squares, squares, squares, squares.sqrt(), 1e-3];
    // One item has a scalar lane, and two have vectors.
    for items in [1, 2] {
        let got = sums(tenths([items, MILLION])).unwrap();
        got.as_slice().iter().zip(wanted.iter().cycle()).for_each(|(&got, &wanted)| assert_near(got, wanted));
    }
}

#[test]
fn every_term_counts_once() {
    for len in [1, 255, 256, 257, 288, 289, 320, 321, 480, 481, 1000, 4097] {
        let got = sums(Tensor::from_fn([len], |[i]| i as f64 + 1.0).unwrap()).unwrap();
        let (sum, squares) = ((len * (len + 1) / 2) as f64, (len * (len + 1) * (2 * len + 1) / 6) as f64);
        assert_eq!(got.as_slice()[..6], [sum, sum, sum, squares, squares, squares]);
    }
}

#[test]
fn the_bits_depend_only_on_the_terms() {
    const LEN: usize = 700;
    let term = |i: usize| ((i * i) as f64 + 0.5).sin();
    let wanted = all_sums(&Vector::from_fn(Const::<LEN>, Const, |i, _| Plain::from(term(i)))).values();
    for context in Isa::available().map(|isa| Context::serial().with_isa(isa)) {
        for items in [1, 19] {
            let got = Sums::new().context(&context).run(Tensor::from_fn([items, LEN], |[_, i]| term(i)).unwrap());
            assert_eq!(got.unwrap().as_slice(), wanted.repeat(items));
        }
    }
}

#[test]
fn a_long_product_has_every_column() {
    let left = Mat::from_fn(Const::<2>, Const::<300>, |i, k| Plain::from((i + k) as f64));
    let right = Mat::from_fn(Const::<300>, Const::<6>, |k, j| Plain::from((j * k + 1) as f64));
    let entry = |at: usize| (0..300).map(|k| (at / 6 + k) * (at % 6 * k + 1)).sum::<usize>() as f64;
    assert_eq!((left * right).values(), Vec::from_iter((0..12).map(entry)));
}

#[op(devices(cpu))]
fn trace<T: Float>(x: Mat<T, N, N>) -> T {
    x.trace()
}

#[test]
fn a_long_diagonal() {
    assert_near(trace(tenths([2000, 2000])).unwrap()[[]], 2000.0 * TENTH);
}

#[op(devices(cpu))]
fn fits_a_line<T: Float>(a: Mat<T, M, 2>, b: Vector<T, M>) -> Checked<Vector<T, 2>> {
    a.qr().solve(b)?
}

#[test]
fn a_tall_factorisation() {
    let a = Tensor::from_fn([MILLION, 2], |[i, j]| if j == 1 && i % 2 == 1 { -0.1_f32 } else { 0.1 }).unwrap();
    let b = Tensor::from_fn([MILLION], |[i]| if i % 2 == 1 { 0.1 } else { 0.4 }).unwrap();
    let x = fits_a_line(&a, &b).unwrap();
    assert_near(x[[0]], 2.5);
    assert_near(x[[1]], 1.5);
}

#[op]
fn along<T: Float>(x: Row<T, N>) -> T {
    x.reduce(T::zero(), |x| x, |a, b| a + b, |sum| sum)
}

#[op]
fn of_rows<T: Float>(x: Rows<T, N, 1>) -> Vector<T, 1> {
    x.sum(Mat::zeros(Const, Const), |row| row)
}

#[test]
fn reductions_and_sweeps() {
    let tenth = View::new(&[0.1_f32], [1]).unwrap();
    assert_near(along(tenth.broadcast([50 * MILLION]).unwrap()).unwrap()[[]], 5e7 * TENTH);
    assert_near(of_rows(tenth.broadcast([MILLION, 1]).unwrap()).unwrap()[[0]], 1e6 * TENTH);
    assert_eq!(of_rows(&[[1.0], [f64::INFINITY], [1.0]]).unwrap()[[0]], f64::INFINITY);
}
