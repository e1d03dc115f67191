use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Result, Sample, declare};
use dali_kernels::color::{PixelMap, Step, Tone};

use super::per_pixel::{self, PerPixel};
use super::{expect_numbers, white};

declare! {
    /// Subtracts each element from white: 1 for floats, and an integer type's largest value.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 2], &[0u8, 200])?);
    /// let changed = Invert::new().run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [255, 55]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Invert: Operator("invert", inputs: 1..=1) -> Node {}
}

declare! {
    /// Inverts the elements from a threshold up, as `invert` does.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 3], &[99u8, 100, 200])?);
    /// let changed = Solarize::new().threshold(100).run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [99, 155, 55]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Solarize: Operator("solarize", inputs: 1..=1) -> Node {
        /// The lowest value that is inverted. The default is half of white.
        threshold: Arg<f32>,
    }
}

impl Planner for Invert {
    type Execution = PerPixel;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        plan(sample, f64::NEG_INFINITY)
    }
}

impl Planner for Solarize {
    type Execution = PerPixel;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let half = white(sample.input(0).dtype()) / 2.0;
        plan(sample, self.threshold.optional(sample)?.map_or(half, f64::from))
    }
}

fn plan(sample: &Sample<'_>, threshold: f64) -> Result<Plan<Step>> {
    let input = sample.input(0);
    expect_numbers(input)?;
    let map = PixelMap::Tone(Tone::inverting(white(input.dtype()), threshold));
    Ok(per_pixel::plan(map, input.dtype(), input, input.layout()))
}
