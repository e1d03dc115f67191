use dali_core::__internal::Planner;
use dali_core::{Arg, DType, Node, Plan, Result, Sample, Seed, declare};
use dali_kernels::filters::neighborhood::{Correlation, Neighborhood, Outside};

use super::ODD;
use super::filter::{Correlating, check_window};
use crate::arguments::{bounds, drawn};
use crate::color::{expect_numbers, flat_grid};

declare! {
    /// Averages each pixel of a 2-D image along a line through it, as a moving camera does.
    ///
    /// A range is `[low, high]`, drawn uniformly, or one fixed value. The border is that of `gaussian_blur`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let spike = Batch::from(Tensor::new(&[1, 5], &[0u8, 0, 90, 0, 0])?);
    /// let streak = MotionBlur::new().window_size(3).angle(0).run_with(&mut Generator::new(1), &spike)?;
    /// assert_eq!(streak[0].as_slice::<u8>()?, [0, 30, 30, 30, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct MotionBlur: Operator("motion_blur", inputs: 1..=1) -> Node {
        /// The range of the line's length, in pixels.
        window_size: Arg<Vec<i64>> = [3, 7] => ODD,
        /// The range of its angle, in degrees anticlockwise from the horizontal.
        angle: Arg<Vec<f32>> = [0.0, 180.0],
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl Planner for MotionBlur {
    type Execution = Correlating;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Correlation>> {
        let (input, mut random) = (sample.input(0), sample.random()?);
        expect_numbers(input)?;
        let sizes = Vec::from_iter(self.window_size.get(sample)?.iter().map(|&size| size as f32));
        let [shortest, longest] = bounds("window_size", &sizes)?;
        check_window("`window_size`", longest as usize, sample.limits())?;
        let radius = (drawn([shortest - 1.0, longest + 1.0], &mut random) / 2.0).floor();
        let angle = drawn(bounds("angle", &self.angle.get(sample)?)?, &mut random).to_radians();
        let direction = [-libm::sin(angle), libm::cos(angle)];
        // One pixel for each step along the nearer axis.
        let reach = direction.map(|part| (part.abs() * radius).round() as usize);
        let (steps, [height, width]) = (reach[0].max(reach[1]) as i64, reach.map(|it| 2 * it + 1));
        sample.limits().sample_bytes(DType::F32, &[height, width])?;
        let (mut weights, major) =
            (vec![0.0; height * width], direction[0].abs().max(direction[1].abs()));
        for step in -steps..=steps {
            let [y, x] = [0, 1].map(|axis| {
                let (offset, reach) = (step as f64 * direction[axis] / major, reach[axis] as f64);
                (offset.round().clamp(-reach, reach) + reach) as usize
            });
            weights[y * width + x] = 1.0 / (2 * steps + 1) as f32;
        }
        let around =
            Neighborhood::centred(flat_grid(input)?, [1, height, width], Outside::Mirrored);
        Ok(Plan::new(Correlation::with_weights(around, weights)).output(
            input.dtype(),
            input.shape(),
            input.layout(),
        ))
    }
}
