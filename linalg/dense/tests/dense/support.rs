//! Conversions, layouts and error measures.

use faer::complex::Complex;
use faer::{Mat, MatMut, MatRef, Par};
use opsmith_dense::{Dense, Product, Scratch};

/// Two `f32`, as in opsmith and NumPy. faer names a complex type after one of its parts.
#[expect(non_camel_case_types)]
pub type c64 = Complex<f32>;
/// Two `f64`.
#[expect(non_camel_case_types)]
pub type c128 = Complex<f64>;

/// A matrix in the precision of the references.
pub type Wide = Mat<c128>;

pub trait Number: Dense + bytemuck::Pod + PartialEq + std::fmt::Debug {
    const EPSILON: f64;
    /// Its square overflows, and the square of its reciprocal underflows.
    const HUGE: f64;
    const MAX: f64;
    const MIN_POSITIVE: f64;
    fn narrow(z: c128) -> Self;
    fn widen(self) -> c128;
}

macro_rules! impl_number {
    ($number:ty, $real:ty, $huge:expr, $narrow:expr, $widen:expr) => {
        impl Number for $number {
            const EPSILON: f64 = <$real>::EPSILON as f64;
            const HUGE: f64 = $huge;
            const MAX: f64 = <$real>::MAX as f64;
            const MIN_POSITIVE: f64 = <$real>::MIN_POSITIVE as f64;
            fn narrow(z: c128) -> Self {
                $narrow(z)
            }
            fn widen(self) -> c128 {
                $widen(self)
            }
        }
    };
}

impl_number!(f32, f32, 1e25, |z: c128| z.re as f32, |x| f64::from(x).into());
impl_number!(f64, f64, 1e200, |z: c128| z.re, c128::from);
impl_number!(c64, f32, 1e25, |z: c128| c64::new(z.re as f32, z.im as f32), |x: c64| c128::new(
    x.re.into(),
    x.im.into()
));
impl_number!(c128, f64, 1e200, |z| z, |x| x);

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Rows,
    Columns,
    /// Both strides negative.
    Reversed,
    /// Neither stride is one.
    Gaps,
}

pub const LAYOUTS: [Layout; 4] = [Layout::Rows, Layout::Columns, Layout::Reversed, Layout::Gaps];

/// A matrix stored in a chosen layout.
pub struct Stored<T> {
    elements: Vec<T>,
    shape: (usize, usize),
    layout: Layout,
}

impl<T: Copy> Stored<T> {
    pub fn filled(layout: Layout, m: usize, n: usize, value: T) -> Self {
        Self { elements: vec![value; 2 * m * n], shape: (m, n), layout }
    }

    pub fn from_fn(layout: Layout, m: usize, n: usize, gap: T, f: impl Fn(usize, usize) -> T) -> Self {
        let mut stored = Self::filled(layout, m, n, gap);
        let mut view = stored.view_mut();
        (0..m).for_each(|i| (0..n).for_each(|j| view[(i, j)] = f(i, j)));
        stored
    }

    /// The index of the first element, and the strides.
    fn geometry(&self) -> (usize, isize, isize) {
        let (m, n) = self.shape;
        match self.layout {
            Layout::Rows => (0, n as isize, 1),
            Layout::Columns => (0, 1, m as isize),
            Layout::Reversed => ((m * n).saturating_sub(1), -(n as isize), -1),
            Layout::Gaps => (0, 2 * n as isize, 2),
        }
    }

    #[allow(unsafe_code)]
    pub fn view(&self) -> MatRef<'_, T> {
        let ((m, n), (first, down, across)) = (self.shape, self.geometry());
        // SAFETY: every layout stays within the `2 m n` elements.
        unsafe { MatRef::from_raw_parts(self.elements.as_ptr().add(first), m, n, down, across) }
    }

    #[allow(unsafe_code)]
    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        let ((m, n), (first, down, across)) = (self.shape, self.geometry());
        // SAFETY: every layout stays within the `2 m n` elements, and reaches none of them twice.
        unsafe { MatMut::from_raw_parts_mut(self.elements.as_mut_ptr().add(first), m, n, down, across) }
    }
}

pub const NAN: c128 = c128::new(f64::NAN, f64::NAN);

impl<T: Number> Stored<T> {
    pub fn wide(&self) -> Wide {
        let view = self.view();
        Mat::from_fn(self.shape.0, self.shape.1, |i, j| view[(i, j)].widen())
    }
}

/// One way of calling the crate. Outputs start as NaN, so that one left unwritten is seen.
pub struct Caller {
    pub scratch: Scratch,
    pub par: Par,
    pub layout: Layout,
}

impl Caller {
    pub fn new(layout: Layout, par: Par) -> Self {
        Self { scratch: Scratch::default(), par, layout }
    }

    /// Row-major and serial.
    pub fn usual() -> Self {
        Self::new(Layout::Rows, Par::Seq)
    }

    pub fn input<T: Number>(&self, a: &Wide) -> Stored<T> {
        Stored::from_fn(self.layout, a.nrows(), a.ncols(), T::narrow(NAN), |i, j| T::narrow(a[(i, j)]))
    }

    pub fn output<T: Number>(&self, m: usize, n: usize) -> Stored<T> {
        Stored::filled(self.layout, m, n, T::narrow(NAN))
    }
}

pub fn map(a: &Wide, f: impl Fn(usize, usize, c128) -> c128) -> Wide {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| f(i, j, a[(i, j)]))
}

/// The nearest matrix that `T` can hold.
pub fn rounded<T: Number>(a: &Wide) -> Wide {
    map(a, |_, _, x| T::narrow(x).widen())
}

pub fn scaled(a: &Wide, factor: f64) -> Wide {
    map(a, |_, _, x| x * factor)
}

pub fn identity(n: usize) -> Wide {
    Mat::from_fn(n, n, |i, j| f64::from(i == j).into())
}

pub fn adjoint_if(adjoint: bool, a: &Wide) -> Wide {
    if adjoint { Mat::from_fn(a.ncols(), a.nrows(), |i, j| a[(j, i)].conj()) } else { a.clone() }
}

pub fn adjoint(a: &Wide) -> Wide {
    adjoint_if(true, a)
}

/// Checked against the definition in `products`.
pub fn product(x: &Wide, y: &Wide) -> Wide {
    let mut out = Mat::zeros(x.nrows(), y.ncols());
    c128::matmul(&mut Scratch::default(), Par::Seq, x.as_ref(), false, y.as_ref(), false, out.as_mut()).unwrap();
    out
}

pub fn elements(a: &Wide) -> impl Iterator<Item = c128> {
    a.col_iter().flat_map(|col| col.iter().copied())
}

/// The Frobenius norm, at any scale.
pub fn norm(a: &Wide) -> f64 {
    let largest = elements(a).fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.re.abs()).max(x.im.abs()));
    elements(a).map(|x| (x / largest).norm_sqr()).sum::<f64>().sqrt() * largest
}

pub fn distance(x: &Wide, y: &Wide) -> f64 {
    assert_eq!(x.shape(), y.shape());
    norm(&map(x, |i, j, x| x - y[(i, j)]))
}

/// Asserts that `x` and `y` differ by at most a small multiple of `n ε size`. NaN fails.
#[track_caller]
pub fn assert_close<T: Number>(x: &Wide, y: &Wide, n: usize, size: f64, case: &str) {
    let (error, unit) = (distance(x, y), (n + 2) as f64 * T::EPSILON * size);
    assert!(error <= 4.0 * unit, "{case}: the error is {:.1} n ε", error / unit);
}

#[track_caller]
pub fn assert_orthonormal<T: Number>(q: &Wide, case: &str) {
    assert_close::<T>(
        &product(&adjoint(q), q),
        &identity(q.ncols()),
        q.nrows(),
        2.0,
        &format!("{case}, orthogonality"),
    );
}
