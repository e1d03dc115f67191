use dali_core::__internal::Planner;
use dali_core::{Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::color::Stage;

use super::drawing::{Augmenting, Drawing, policy_arguments};
use super::primitives::{Primitive, WIDE};

declare! {
    /// TrivialAugment with the wide ranges, as in torchvision: one of 14 changes, at a uniform magnitude.
    ///
    /// It takes `uint8` images of 1 or 3 channels. All frames of a sequence share one draw.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let images = Batch::from(Tensor::new(&[8, 8, 3], &[90u8; 192])?.with_layout("HWC")?);
    /// let changed = TrivialAugment::new().fill_value(128).run_with(&mut Generator::new(7), &images)?;
    /// assert_eq!(changed[0].shape(), [8, 8, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct TrivialAugment: Operator("trivial_augment", inputs: 1..=1) -> Node {
        /// The number of magnitudes, evenly spaced from none to the full one.
        num_magnitude_bins: i64 = 31 => Rule::new("2 or more", |count| count >= 2.0),
    }
    with policy_arguments
}

impl Planner for TrivialAugment {
    type Execution = Augmenting;

    fn check(&self) -> Result<()> {
        Drawing::check(self.interp_type)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Stage>>> {
        let mut drawing = Drawing::new(sample, self.interp_type, &self.fill_value)?;
        let (primitive, bins) =
            (Primitive::draw(&mut drawing.random), self.num_magnitude_bins as usize);
        let magnitude = drawing.random.below(bins) as f64 / (bins - 1) as f64;
        drawing.add(primitive, magnitude, &WIDE);
        Ok(drawing.plan())
    }
}
