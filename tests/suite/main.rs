//! The tests that need no process of their own, in one program so that they share its build.

mod accuracy;
#[path = "../awkward/mod.rs"]
mod awkward;
mod bands;
mod calls;
mod elementary;
mod faulty_ops;
mod forms;
mod gradients;
mod guide;
mod identities;
mod interop;
mod own_ops;
mod properties;
mod reference;
mod rows;
mod shortcuts;
mod vocabulary;
