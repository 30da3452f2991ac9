//! Tensors, lanes, the registry and the index ops of opsmith.
