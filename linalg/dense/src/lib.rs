//! One large matrix at a time, for opsmith.
//!
//! The methods of [`Product`] and [`Dense`] are not generic, so faer is instantiated once per dtype. The caller
//! validates shapes and loops over the batch.
//!
//! Inputs may have any strides, zero and negative ones included. Outputs must not overlap them. On success every
//! element of an output is written; after a [`Fault`] its contents mean nothing. Where an input's layout would change
//! the order of faer's sums, it works on a copy in [`Scratch`].
//!
//! ```
//! use faer::{Mat, Par, mat};
//! use opsmith_dense::{Dense, Scratch};
//!
//! let (a, b) = (mat![[0.0, 2.0], [4.0, 0.0]], mat![[6.0], [8.0]]);
//! let mut x = Mat::zeros(2, 1);
//! f64::solve(&mut Scratch::default(), Par::Seq, a.as_ref(), b.as_ref(), false, false, x.as_mut())?;
//! assert_eq!(x, mat![[2.0], [3.0]]);
//! # Ok::<(), opsmith_dense::Fault>(())
//! ```

// The benchmark compiles this file as a module, and looks inside.
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
pub(crate) mod cholesky;
pub(crate) mod copy;
pub(crate) mod definite;
pub(crate) mod determinant;
pub(crate) mod eig;
pub(crate) mod eigenvectors;
pub(crate) mod eigh;
pub(crate) mod exponential;
pub(crate) mod fault;
pub(crate) mod graded;
pub(crate) mod headroom;
pub(crate) mod huge_pages;
pub(crate) mod least_squares;
pub(crate) mod logarithm;
pub(crate) mod lu;
pub(crate) mod number;
pub(crate) mod pipeline;
pub(crate) mod pool;
pub(crate) mod principal;
pub(crate) mod product;
pub(crate) mod qr;
pub(crate) mod reflectors;
pub(crate) mod scaling;
pub(crate) mod schur;
pub(crate) mod scratch;
pub(crate) mod simd;
pub(crate) mod solve;
pub(crate) mod spectrum;
pub(crate) mod square_root;
pub(crate) mod svd;
pub(crate) mod threads;
pub(crate) mod transpose;
pub(crate) mod triangular;
pub(crate) mod views;

use faer::{MatMut, MatRef, Par};

pub use fault::Fault;
use number::{c64, c128};
pub use product::{Stacked, THIN};
pub use scratch::Scratch;
pub use triangular::Triangular;

/// Element types whose matrices can be multiplied.
pub trait Product: Copy + Send + Sync {
    /// Writes the product of `x` and `y` to `out`, taking the adjoint of each first if asked. Integers wrap around.
    fn matmul(
        s: &mut Scratch,
        par: Par,
        x: MatRef<Self>,
        adj_x: bool,
        y: MatRef<Self>,
        adj_y: bool,
        out: MatMut<Self>,
    ) -> Result<(), Fault>;
}

macro_rules! impl_product {
    ($($element:ty => $function:path),*) => {$(
        impl Product for $element {
            #[cfg_attr(feature = "eager", inline(never))]
            #[cfg_attr(not(feature = "eager"), inline)]
            fn matmul(
                s: &mut Scratch, par: Par,
                x: MatRef<Self>, adj_x: bool, y: MatRef<Self>, adj_y: bool, out: MatMut<Self>,
            ) -> Result<(), Fault> {
                $function(&mut s.pool, par, x, adj_x, y, adj_y, out)
            }
        }
    )*};
}

/// Defines `Dense`, whose methods also take the scratch and the threads, and `impl_dense!`, in which each only calls
/// its generic function.
macro_rules! operations {
    ($($(#[$doc:meta])* fn $method:ident($($arg:ident: $type:ty),*) -> $output:ty = $function:path;)*) => {
        /// Element types whose matrices can be factored. Shapes that do not fit together may panic.
        pub trait Dense: Product {
            /// The complex type of the same precision.
            type Complex;

            $($(#[$doc])* fn $method(s: &mut Scratch, par: Par, $($arg: $type),*) -> Result<$output, Fault>;)*
        }

        macro_rules! impl_dense {
            ($number:ty => $complex:ty) => {
                impl_product!($number => product::matmul);

                impl Dense for $number {
                    type Complex = $complex;

                    $(#[cfg_attr(feature = "eager", inline(never))]
                    #[cfg_attr(not(feature = "eager"), inline)]
                    fn $method(s: &mut Scratch, par: Par, $($arg: $type),*) -> Result<$output, Fault> {
                        headroom::claim_packing_buffer(par)?;
                        $function(s, par, $($arg),*)
                    })*
                }
            };
        }
    };
}

operations! {
    /// Writes the lower factor of `a = l lᴴ`, with zeros above it.
    ///
    /// The upper triangle of `a` and the imaginary part of its diagonal are ignored.
    fn cholesky(a: MatRef<Self>, l: MatMut<Self>) -> () = cholesky::cholesky;

    /// Solves `a x = rhs`, or `aᴴ x = rhs`, with one triangle of `a`.
    fn triangular_solve(a: MatRef<Self>, rhs: MatRef<Self>, system: Triangular, x: MatMut<Self>) -> () = triangular::solve;

    /// Packs a unit lower `L` and an upper `U` into `lu`. Row `i` of `L U` is row `p[(i, 0)]` of `a`.
    fn lu(a: MatRef<Self>, lu: MatMut<Self>, p: MatMut<i64>) -> () = lu::lu;

    /// The determinant: zero if `a` is singular, NaN if it holds one. Only the final result can overflow.
    fn determinant(a: MatRef<Self>) -> Self = determinant::determinant;

    /// The sign of the determinant and the logarithm of its modulus: `(0, -inf)` if `a` is singular.
    fn log_determinant(a: MatRef<Self>) -> (Self, Self) = determinant::log_determinant;

    /// Writes the transpose of the cofactors. It is `Singular` where pivots vanish, or differ too much to divide by.
    fn adjugate(a: MatRef<Self>, out: MatMut<Self>) -> () = determinant::adjugate;

    /// Writes the inverse of `a`, or of `aᴴ`.
    fn inverse(a: MatRef<Self>, adjoint: bool, out: MatMut<Self>) -> () = solve::inverse;

    /// Solves `a x = rhs`, or `aᴴ x = rhs`.
    ///
    /// `same_matrix` promises that `a` is the matrix of the previous `solve` on `s`. Its factors, or its fault, are
    /// then reused if `s` still holds them, even if `adjoint` has changed.
    fn solve(a: MatRef<Self>, rhs: MatRef<Self>, adjoint: bool, same_matrix: bool, x: MatMut<Self>) -> ()
        = solve::solve;

    /// Factors `a = q r`, thin or full according to the shape of `r`.
    fn qr(a: MatRef<Self>, q: Option<MatMut<Self>>, r: MatMut<Self>) -> () = qr::qr;

    /// Writes the ascending eigenvalues of a self-adjoint matrix to the column `e`, and its eigenvectors to `v`.
    ///
    /// The upper triangle of `a` and the imaginary part of its diagonal are ignored.
    fn eigh(a: MatRef<Self>, e: MatMut<Self>, v: Option<MatMut<Self>>) -> () = eigh::eigh;

    /// Factors `a = u diag(values) vᴴ`, thin or full according to the shapes in `uv`. The column `values` descends.
    fn svd(a: MatRef<Self>, values: MatMut<Self>, uv: Option<(MatMut<Self>, MatMut<Self>)>) -> () = svd::svd;

    /// Writes the eigenvalues, ascending by modulus, to the column `e`, and right eigenvectors of length 1 to `v`.
    fn eig(a: MatRef<Self>, e: MatMut<Self::Complex>, v: Option<MatMut<Self::Complex>>) -> () = eig::eig;

    /// For a real type: the gradient with respect to `l lᵀ`, given `grad` for `l`. Upper triangles are ignored.
    fn cholesky_grad(l: MatRef<Self>, grad: MatRef<Self>, out: MatMut<Self>) -> () = cholesky::gradient;

    /// Minimises `|a x - rhs|² + ridge |x|²` through the Cholesky factor of the smaller Gram matrix.
    fn normal_equations(a: MatRef<Self>, rhs: MatRef<Self>, ridge: f64, x: MatMut<Self>) -> ()
        = least_squares::normal_equations;

    /// Writes the pseudo-inverse of `a`, times `rhs` if there is one.
    ///
    /// Singular values up to `cutoff` times the largest count as zero. With none, the rules of [`opsmith_rules::rank`] apply.
    fn least_norm(a: MatRef<Self>, rhs: Option<MatRef<Self>>, cutoff: Option<f64>, x: MatMut<Self>) -> ()
        = least_squares::least_norm;

    /// Writes the exponential.
    fn exponential(a: MatRef<Self>, out: MatMut<Self>) -> () = exponential::exponential;

    /// Writes the principal logarithm.
    fn logarithm(a: MatRef<Self>, out: MatMut<Self>) -> () = logarithm::logarithm;

    /// Writes the principal square root. A zero eigenvalue with too few eigenvectors is `Singular`.
    fn square_root(a: MatRef<Self>, out: MatMut<Self>) -> () = square_root::square_root;
}

impl_dense!(f32 => c64);
impl_dense!(f64 => c128);
impl_dense!(c64 => c64);
impl_dense!(c128 => c128);
impl_product!(i32 => product::integer::matmul, i64 => product::integer::matmul);
