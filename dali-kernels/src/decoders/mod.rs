//! Decoding on the GPU. The decoders for the CPU are in `dali-jpeg` and in other people's crates.

pub mod jpeg;
