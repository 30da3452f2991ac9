//! Seeded checks of every operation, with residuals worked out in `c64`.

/// Runs each named generic function as a test, once per field.
macro_rules! test_fields {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            test_fields!(@each $check: f32 = f32, f64 = f64, c32 = faer::c32, c64 = faer::c64);
        }
    )*};
    (@each $check:ident: $($name:ident = $field:ty),*) => {$(
        #[test]
        fn $name() {
            super::$check::<$field>();
        }
    )*};
}

mod functions;
mod matrices;
mod orthogonal;
mod products;
mod resources;
mod solvers;
mod support;
mod threads;
