//! One large matrix at a time, for opsmith.
