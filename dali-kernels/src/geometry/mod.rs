//! Kernels that move pixels and points.

mod gather;
pub mod normalize;
pub mod remap;
pub mod resample;
pub mod warp;
pub mod window;
