//! Vector instructions, chosen at run time.
//!
//! A kernel is written once, generic over [`Lanes`], and compiled for each instruction set. All
//! sets give the same bits: every multiply-add is fused, and no sum depends on the vector width.

mod checked;
mod isa;
mod lanes;
mod picks;
mod real;
mod square;
mod traffic;

pub(crate) use checked::{Runs, Strided};
pub(crate) use dali_simd::{BLOCK, Baseline, dispatch, dispatch_fused};
pub use isa::Isa;
pub(crate) use lanes::Lanes;
pub(crate) use picks::{PICK_SLACK, Picks};
pub(crate) use real::{Real, Vector};
pub(crate) use square::{Rows, Square, store_square};
pub(crate) use traffic::{Ahead, Stores, prefetch, prefetch_all};

/// The most lanes in a vector of reals. Scratch rows are padded to a multiple of it.
pub(crate) const MAX_LANES: usize = 16;
