//! Sums and extremes of an expression along some of its axes.

mod cpu;
mod gpu;

use dali_core::DType;
use smallvec::SmallVec;

use super::expression::{Expression, is_signed};

pub use gpu::launch;

/// How two values become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    /// Their sum. Integers are summed in 64 bits, and floats in `f64`.
    Sum,
    /// The lesser, or NaN if either is.
    Min,
    /// The greater, or NaN if either is.
    Max,
}

/// The work on one sample.
#[derive(Clone)]
pub struct Reduction {
    /// The values. Use [`Reduction::accumulator`] for their type.
    pub values: Expression,
    /// For each of their axes, whether it is reduced.
    pub reduced: SmallVec<[bool; 5]>,
    /// What is done along those.
    pub combine: Combine,
    /// What the total is divided by. Then the values must be floats.
    pub divisor: Option<f64>,
    /// Whether the result is the square root of that.
    pub takes_root: bool,
}

impl Reduction {
    /// The type in which values of `dtype` are combined.
    pub fn accumulator(dtype: DType) -> DType {
        match dtype {
            _ if dtype.is_float() => DType::F64,
            _ if is_signed(dtype) => DType::I64,
            _ => DType::U64,
        }
    }

    /// The extents of runs of axes that are all reduced or all kept, with which they are.
    fn runs(&self) -> SmallVec<[(usize, bool); 5]> {
        let mut runs = SmallVec::<[(usize, bool); 5]>::new();
        for (&extent, &reduced) in
            self.values.shape().iter().zip(&self.reduced).filter(|&(&extent, _)| extent != 1)
        {
            match runs.last_mut() {
                Some(run) if run.1 == reduced => run.0 *= extent,
                _ => runs.push((extent, reduced)),
            }
        }
        runs
    }
}
