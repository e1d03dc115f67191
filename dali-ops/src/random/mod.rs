//! Operators that draw random numbers.

mod batch_permutation;
mod beta;
mod choice;
mod coin_flip;
pub(crate) mod gamma;
mod gaussian_noise;
mod normal;
mod salt_and_pepper;
mod shot_noise;
mod uniform;

operators! {
    batch_permutation::{BatchPermutation}, beta::{Beta}, choice::{Choice}, coin_flip::{CoinFlip},
    gaussian_noise::{GaussianNoise}, normal::{Normal}, salt_and_pepper::{SaltAndPepper},
    shot_noise::{ShotNoise}, uniform::{Uniform}
}

use dali_core::{
    Arg, DType, Element, Error, Layout, Plan, Result, Sample, Tensor, TensorMut, with_element,
};

/// Plans an output whose shape is `shape`, or that of the input, or a scalar's.
fn plan_draws<D>(
    details: D,
    dtype: DType,
    shape: &Arg<Vec<i64>>,
    sample: &Sample<'_>,
) -> Result<Plan<D>> {
    let shape = shape_of_draws(shape, sample.inputs().first().copied(), sample)?;
    Ok(Plan::new(details).output(dtype, &shape, Layout::NONE))
}

fn shape_of_draws(
    shape: &Arg<Vec<i64>>,
    like: Option<&Tensor>,
    sample: &Sample<'_>,
) -> Result<Vec<usize>> {
    match (shape.optional(sample)?, like) {
        (Some(_), Some(_)) => Err(Error::argument(
            "`shape` cannot be used together with an input, which gives the shape",
        )),
        (Some(shape), None) => Ok(shape.into_iter().map(|extent| extent as usize).collect()),
        (None, like) => Ok(like.map(|like| like.shape().to_vec()).unwrap_or_default()),
    }
}

/// Plans a noisy copy of the input.
fn plan_noise<D>(details: D, sample: &Sample<'_>) -> Result<Plan<D>> {
    match sample.input(0) {
        input if input.dtype() == DType::Bool => {
            Err(Error::input("noise needs numbers, but the data is bool; cast it first"))
        }
        input => Ok(Plan::new(details).output(input.dtype(), input.shape(), input.layout())),
    }
}

fn fill(output: &mut TensorMut, mut draw: impl FnMut() -> f64) -> Result<()> {
    with_element!(output.dtype(), T => output.as_mut_slice::<T>()?.fill_with(|| <T as Element>::from_f64(draw())));
    Ok(())
}
