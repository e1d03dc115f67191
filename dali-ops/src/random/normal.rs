use dali_core::__internal::{Analysis, Facts};
use dali_core::{Arg, DType, Node, Operator, Plan, Result, Rule, Sample, Seed, TensorMut, declare};
use dali_kernels::Isa;
use dali_kernels::random::{Gaussian, Stream};

use super::plan_draws;

declare! {
    /// Draws numbers from a normal distribution.
    ///
    /// Each sample is a scalar, unless `shape` or an input gives it a shape. Whatever the type, a
    /// draw has the precision of `float32`, and lies within 6.7 standard deviations.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let angles = Normal::new().mean(90).stddev(5).generate(&mut Generator::new(7), 100)?;
    /// assert!(angles.to_scalars::<f32>()?.iter().all(|angle| (56.0..124.0).contains(angle)));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Normal: Operator("random.normal", inputs: 0..=1) -> Node {
        /// The mean.
        mean: Arg<f32> = 0.0,
        /// The standard deviation.
        stddev: Arg<f32> = 1.0 => Rule::NON_NEGATIVE,
        /// The shape of each sample.
        shape: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// The output's type. Integers are rounded, and saturate.
        dtype: DType = DType::F32,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl Operator for Normal {
    type Details = Gaussian;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Gaussian>> {
        let (mean, stddev) = (self.mean.get(sample)?, self.stddev.get(sample)?);
        let noise = Gaussian { stream: Stream::new(sample.random()?), mean, stddev };
        plan_draws(noise, self.dtype, &self.shape, sample)
    }

    fn execute(&self, noise: Gaussian, _: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        noise.run(Isa::selected()?, None, (&mut outputs[0]).into());
        Ok(())
    }
}

impl Analysis for Normal {
    const FACTS: Facts = Facts::UPLOADS;
}
