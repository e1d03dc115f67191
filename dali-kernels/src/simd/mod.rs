//! Vector instructions, chosen at run time.
//!
//! A kernel is written once, generic over [`Lanes`], and compiled for each instruction set. All
//! sets give the same bits: every multiply-add is fused, and no sum depends on the vector width.

mod isa;
mod lanes;
mod real;

pub use isa::Isa;
pub(crate) use isa::{Token, dispatch};
pub(crate) use lanes::Lanes;
pub(crate) use real::{Real, Vector};

/// The most lanes in a vector of reals. Scratch rows are padded to a multiple of it.
pub(crate) const MAX_LANES: usize = 16;
