//! Kernels on neighbourhoods of pixels.

pub mod convolve;
pub mod neighborhood;
