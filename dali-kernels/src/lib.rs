//! The arithmetic behind the operators of dali-rs, on plain views of memory.
//!
//! This crate serves `dali-ops` alone, and its interface may change in any release. Its callers
//! have validated shapes and arguments, so a mismatch here is a bug and panics.

pub mod audio;
pub mod color;
pub mod decoders;
pub mod filters;
pub mod geometry;
mod gpu;
pub mod math;
pub mod random;
mod rows;
mod scratch;
mod simd;
pub mod tensors;
mod view;

pub use simd::Isa;
pub use view::{Cpu, Grid, View, ViewMut};
