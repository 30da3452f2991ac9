//! Other people's arrays, passed to ops in place.

mod items;

#[cfg(feature = "faer-0_24")]
mod faer;
#[cfg(feature = "nalgebra-0_35")]
mod nalgebra;
#[cfg(feature = "ndarray-0_17")]
mod ndarray;
#[cfg(feature = "num-complex-0_4")]
mod num_complex;
