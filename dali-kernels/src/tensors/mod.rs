//! Kernels on tensors of any meaning.

pub mod cast;
pub mod copy;
pub mod join;
pub mod one_hot;
