//! Operators that draw random numbers.

mod batch_permutation;
mod coin_flip;
mod uniform;

pub use batch_permutation::BatchPermutation;
pub use coin_flip::CoinFlip;
pub use uniform::Uniform;

use dali_core::{
    Arg, DType, Element, Error, Layout, Plan, Result, Sample, TensorMut, with_element,
};

operators!(BatchPermutation, CoinFlip, Uniform);

/// Plans an output whose shape is `shape`, or that of the input, or a scalar's.
fn plan_draws<D>(
    details: D,
    dtype: DType,
    shape: &Arg<Vec<i64>>,
    sample: &Sample<'_>,
) -> Result<Plan<D>> {
    let shape: Vec<usize> = match (shape.optional(sample)?, sample.inputs().first()) {
        (Some(_), Some(_)) => {
            return Err(Error::argument(
                "`shape` cannot be used together with an input, which gives the shape",
            ));
        }
        (Some(shape), None) => shape.into_iter().map(|extent| extent as usize).collect(),
        (None, input) => input.map(|input| input.shape().to_vec()).unwrap_or_default(),
    };
    Ok(Plan::new(details).output(dtype, &shape, Layout::NONE))
}

fn fill(output: &mut TensorMut, mut draw: impl FnMut() -> f64) -> Result<()> {
    with_element!(output.dtype(), T => output.as_mut_slice::<T>()?.fill_with(|| <T as Element>::from_f64(draw())));
    Ok(())
}
