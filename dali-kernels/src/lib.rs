//! The arithmetic behind the operators of dali-rs, on plain views of memory.
//!
//! This crate serves `dali-ops` alone, and its interface may change in any release. Its callers
//! have validated shapes and arguments, so a mismatch here is a bug and panics.

pub mod audio;
pub mod cast;
pub mod color;
pub mod convolve;
pub mod copy;
pub mod expression;
mod filter;
mod gpu;
pub mod join;
pub mod neighborhood;
pub mod noise;
pub mod normalize;
pub mod one_hot;
pub mod reduce;
pub mod resample;
mod scratch;
mod simd;
mod view;
pub mod warp;
pub mod window;

pub use simd::Isa;
pub use view::{Cpu, Grid, View, ViewMut};
