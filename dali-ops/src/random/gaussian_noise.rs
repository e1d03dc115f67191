use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Rule, Sample, Seed, TensorMut,
    declare,
};
use dali_kernels::Isa;
use dali_kernels::random::{Gaussian, Stream, launch_gaussian};

use super::plan_noise;

declare! {
    /// Adds normally distributed noise to every element. Integers are rounded, and saturate.
    ///
    /// With equal `seed` arguments, the noise is what `random.normal` draws for the input's shape.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let grey = Batch::from(Tensor::new(&[1000], &[128u8; 1000])?);
    /// let noisy = GaussianNoise::new().stddev(10).run_with(&mut Generator::new(7), &grey)?;
    /// let near = noisy[0].bytes()?.iter().filter(|value| (118..=138).contains(*value));
    /// assert!((650..760).contains(&near.count()));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct GaussianNoise: Operator("noise.gaussian", inputs: 1..=1) -> Node {
        /// The mean of the noise.
        mean: Arg<f32> = 0.0,
        /// The standard deviation of the noise.
        stddev: Arg<f32> = 1.0 => Rule::NON_NEGATIVE,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl Operator for GaussianNoise {
    type Details = Gaussian;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Gaussian>> {
        let (mean, stddev) = (self.mean.get(sample)?, self.stddev.get(sample)?);
        plan_noise(Gaussian { stream: Stream::new(sample.random()?), mean, stddev }, sample)
    }

    fn execute(
        &self,
        noise: Gaussian,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        noise.run(Isa::selected()?, Some(sample.input(0).try_into()?), (&mut outputs[0]).into());
        Ok(())
    }
}

impl GpuOperator for GaussianNoise {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Gaussian>) -> Result<()> {
        launch_gaussian(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

impl Analysis for GaussianNoise {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}
