//! Some examples as a Python module. `.ci/kalman` builds it, with the repository's path filled in.
#![allow(dead_code)]

#[path = "ROOT/examples/mesh/energy.rs"]
mod energy;
#[path = "ROOT/examples/grids.rs"]
mod grids;
#[path = "ROOT/examples/morton.rs"]
mod morton;
#[path = "ROOT/examples/rows.rs"]
mod rows;

opsmith_python::module!(forms: energy::Energy, grids::Sample, grids::ToGrid, morton::Hash, rows::LayerNorm, rows::Softmax);
