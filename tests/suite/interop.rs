//! nalgebra, ndarray and faer data go in and come out in place.

use nalgebra::{Complex, Matrix3, SMatrix, Vector3};
use ndarray::{Array, Array3, ArrayView2, ArrayView3, s};
use opsmith::linalg::*;
use opsmith::rank::Rank;
use opsmith::{Tensor, View};

fn matrices<const R: usize, const C: usize>(count: usize) -> Vec<SMatrix<f64, R, C>> {
    (0..count).map(|item| SMatrix::from_fn(|i, j| ((1 + item * 31 + i * 7 + j * j * 3) as f64).powi(2).sin())).collect()
}

#[test]
fn slices_of_nalgebra_matrices_are_batches() {
    for count in [0, 1, 4, 19] {
        let (a, b) = (matrices::<3, 3>(count), matrices::<3, 1>(count));
        let x: Vec<Vector3<f64>> = Solve::new().collect(&a, &b).unwrap();
        assert!(x.len() == count && (0..count).all(|item| (a[item] * x[item] - b[item]).norm() < 1e-12));
        let determinants: Vec<f64> = Determinant::new().collect(&a).unwrap();
        assert!((0..count).all(|item| (determinants[item] - a[item].determinant()).abs() < 1e-14));
    }
}

#[test]
fn any_fixed_size_gives_the_bits_of_a_tensor() {
    let a = matrices::<7, 5>(11);
    type Batch<const R: usize, const C: usize> = Vec<SMatrix<f64, R, C>>;
    let (s, u, v): (Batch<5, 1>, Batch<7, 5>, Batch<5, 5>) = Svd::new().collect(&a).unwrap();
    let (wanted_s, wanted_u, wanted_v) = svd(&a).unwrap();
    assert_eq!(Tensor::from_fn([11, 5], |[item, k]| s[item][k]).unwrap(), wanted_s);
    assert_eq!(Tensor::from_fn([11, 7, 5], |[item, i, j]| u[item][(i, j)]).unwrap(), wanted_u);
    assert_eq!(Tensor::from_fn([11, 5, 5], |[item, i, j]| v[item][(i, j)]).unwrap(), wanted_v);
    assert!((u[3] * SMatrix::from_diagonal(&s[3]) * v[3].transpose() - a[3]).norm() < 1e-14);
}

#[test]
fn an_adjoint_may_turn_a_fixed_shape_round() {
    let a = matrices::<4, 3>(5);
    let grams: Vec<Matrix3<f64>> = Matmul::new().adj_x(true).collect(&a, &a).unwrap();
    assert!((0..5).all(|item| (grams[item] - a[item].transpose() * a[item]).norm() < 1e-14));
    let wrong = Matmul::new().collect::<_, _, _, Vec<Matrix3<f64>>>(&a, &matrices::<3, 3>(5));
    assert!(wrong.unwrap_err().to_string().contains("must have shape [5, 4, 3], but has [5, 3, 3]"));
}

#[test]
fn num_complex_is_a_dtype() {
    let a = matrices::<3, 3>(2).into_iter().map(|a| a.map(|x| Complex::new(x, x * x))).next().unwrap();
    let inverted: Matrix3<Complex<f64>> = Inverse::new().collect(&a).unwrap();
    assert!((a * inverted - Matrix3::identity()).norm() < 1e-13);
}

#[test]
fn ndarray_views_of_any_stride_go_both_ways() {
    let all = Array::from_shape_fn((6, 4, 7), |(item, i, j)| ((item * 29 + i * 5 + j * j) as f64).powi(2).sin());
    let picked = all.slice(s![..;-2, 1.., ..6;2]).permuted_axes([0, 2, 1]);
    let view = View::<f64, Rank<3>>::try_from(picked).unwrap();
    assert_eq!(ArrayView3::try_from(view).unwrap(), picked);

    let inverted = inverse(picked).unwrap();
    assert_eq!(inverted, inverse(&picked.as_standard_layout()).unwrap());
    let address = inverted.as_slice().as_ptr();
    let moved = Array3::try_from(inverted).unwrap();
    assert_eq!(moved.as_ptr(), address);

    let mut into = Array3::zeros((3, 6, 3));
    Inverse::new().run_into(picked, into.slice_mut(s![.., ..;-2, ..])).unwrap();
    assert_eq!(into.slice(s![.., ..;-2, ..]), moved);
    assert_eq!(Inverse::new().collect::<_, _, Array3<f64>>(picked).unwrap(), moved);
    assert!(ArrayView2::try_from(view).is_err());
}

#[test]
fn faer_matrices_go_both_ways() {
    let a = faer::Mat::from_fn(5, 3, |i, j| ((i * 3 + j) as f64).powi(2).sin());
    let (q, r): (faer::Mat<f64>, faer::Mat<f64>) = Qr::new().collect(&a).unwrap();
    assert!((&q * &r - &a).norm_l2() < 1e-14);
    let reversed = a.as_ref().reverse_rows();
    assert_eq!(faer::MatRef::from(View::try_from(reversed).unwrap()), reversed);
    let product = matmul(a.transpose(), reversed).unwrap();
    assert!((faer::MatRef::from(product.view()) - a.transpose() * reversed).norm_l2() < 1e-14);
}

#[test]
fn num_complex_is_in_every_set_of_its_dtype() {
    let minus_one = SMatrix::<Complex<f64>, 1, 1>::new(Complex::new(-1.0, 0.0));
    let log = logarithm(&minus_one).unwrap()[[0, 0]];
    assert!((log - Complex::new(0.0, std::f64::consts::PI)).norm() < 1e-15);
}

#[test]
fn complex_numbers_have_the_arithmetic_of_num_traits() {
    use num_traits::{Inv, Num, NumAssign};
    use opsmith::dtype::{c64, c128};

    fn mean<T: NumAssign + Copy>(a: T, b: T) -> T {
        (a + b) / (T::one() + T::one())
    }
    let (z, w) = (c128::new(3.0, -4.0), c128::new(1.0, 2.0));
    assert_eq!(
        [mean(z, w), z / w, z % w, -z],
        [(2.0, -1.0), (-1.0, -2.0), (0.0, 0.0), (-3.0, 4.0)].map(|(re, im)| c128::new(re, im))
    );
    assert_eq!((z.abs(), c128::new(0.0, 2.0).inv()), (5.0, c128::new(0.0, -0.5)));
    assert_eq!((format!("{z} {w:.1}"), c128::from_str_radix("3-4i", 10).ok()), ("3-4i 1.0+2.0i".into(), Some(z)));
    // The squares of these are out of range.
    for size in [f32::MAX, 1e30, 1e-30, 1e-44] {
        assert_eq!(c64::new(size, size) / c64::new(size, -size), c64::new(0.0, 1.0));
        assert_eq!(c64::from(0.0) / c64::new(size, size), c64::from(0.0));
    }
}
