use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::filters::neighborhood::Correlation;

use super::filter::Correlating;
use crate::color::{expect_numbers, flat_grid};

declare! {
    /// Sharpens or softens images, as Pillow's `ImageEnhance.Sharpness` does.
    ///
    /// Each pixel moves along the line from a 3x3 smoothing to itself. The outermost pixels stay.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[3, 3], &[0u8, 0, 0, 0, 130, 0, 0, 0, 0])?);
    /// assert_eq!(Sharpness::new().factor(0).run(&image)?[0].as_slice::<u8>()?[4], 50);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Sharpness: Operator("sharpness", inputs: 1..=1) -> Node {
        /// 0 gives the smoothed image, 1 the original, and more a sharper one.
        factor: Arg<f32> = 1.0 => Rule::NON_NEGATIVE,
    }
}

impl Planner for Sharpness {
    type Execution = Correlating;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Correlation>> {
        let input = sample.input(0);
        expect_numbers(input)?;
        let sharpening = Correlation::sharpening(flat_grid(input)?, self.factor.get(sample)?);
        Ok(Plan::new(sharpening).output(input.dtype(), input.shape(), input.layout()))
    }
}
