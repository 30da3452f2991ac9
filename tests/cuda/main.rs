//! GPUs, real or simulated. Without one, each test says that it was skipped.

mod calls;
mod process;
mod rows;
mod support;
mod traced;
