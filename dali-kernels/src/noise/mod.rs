//! Random noise.
