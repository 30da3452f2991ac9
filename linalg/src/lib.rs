//! The batch driver and the matrix ops of opsmith.
