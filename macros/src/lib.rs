//! The attribute macros of opsmith.
