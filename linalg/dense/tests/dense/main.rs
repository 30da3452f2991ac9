//! Seeded checks of every operation, with residuals worked out in `c128`.

/// Runs each named generic function as a test, once per dtype.
macro_rules! test_dtypes {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            test_dtypes!(@each $check: f32 = f32, f64 = f64, c64 = crate::support::c64, c128 = crate::support::c128);
        }
    )*};
    (@each $check:ident: $($name:ident = $number:ty),*) => {$(
        #[test]
        fn $name() {
            super::$check::<$number>();
        }
    )*};
}

mod dependencies;
mod functions;
mod matrices;
mod orthogonal;
mod products;
mod resources;
mod solvers;
mod support;
mod threads;
