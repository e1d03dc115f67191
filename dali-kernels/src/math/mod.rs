//! Element-wise arithmetic and reductions.

pub mod expression;
pub mod reduce;
