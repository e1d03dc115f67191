//! Kernels that move pixels and points.

pub mod normalize;
pub mod resample;
pub mod warp;
pub mod window;
