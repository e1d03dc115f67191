use dali_core::__internal::Planner;
use dali_core::{Arg, Error, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::color::Stage;

use super::drawing::{Augmenting, Drawing, policy_arguments};
use super::primitives::{Primitive, STANDARD};

declare! {
    /// RandAugment, as in torchvision: some of 14 changes in turn, drawn uniformly, at one magnitude.
    ///
    /// It takes `uint8` images of 1 or 3 channels. All frames of a sequence share one draw.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let images = Batch::from(Tensor::new(&[8, 8, 3], &[90u8; 192])?.with_layout("HWC")?);
    /// let changed = RandAugment::new().magnitude(15).run_with(&mut Generator::new(7), &images)?;
    /// assert_eq!(changed[0].shape(), [8, 8, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct RandAugment: Operator("rand_augment", inputs: 1..=1) -> Node {
        /// How many changes are drawn.
        num_ops: i64 = 2 => Rule::new("from 0 to 100", |count| (0.0..=100.0).contains(&count)),
        /// The magnitude, from 0 to `num_magnitude_bins - 1`.
        magnitude: Arg<i64> = 9 => Rule::NON_NEGATIVE,
        /// The number of magnitudes, evenly spaced from none to the full one.
        num_magnitude_bins: i64 = 31 => Rule::new("2 or more", |count| count >= 2.0),
    }
    with policy_arguments
}

impl RandAugment {
    fn share(&self, magnitude: i64) -> Result<f64> {
        let bins = self.num_magnitude_bins;
        if magnitude >= bins {
            return Err(Error::argument(format!(
                "`magnitude` must be below `num_magnitude_bins`, {bins}, but is {magnitude}"
            )));
        }
        Ok(magnitude as f64 / (bins - 1) as f64)
    }
}

impl Planner for RandAugment {
    type Execution = Augmenting;

    fn check(&self) -> Result<()> {
        self.magnitude.constant().map(|&magnitude| self.share(magnitude)).transpose()?;
        Drawing::check(self.interp_type)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Stage>>> {
        let mut drawing = Drawing::new(sample, self.interp_type, &self.fill_value)?;
        let magnitude = self.share(self.magnitude.get(sample)?)?;
        for _ in 0..self.num_ops {
            let primitive = Primitive::draw(&mut drawing.random);
            drawing.add(primitive, magnitude, &STANDARD);
        }
        Ok(drawing.plan())
    }
}
