use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Sample, Seed, TensorMut,
    declare,
};
use dali_kernels::Isa;
use dali_kernels::random::{Shot, Stream, launch_shot};

use super::plan_noise;

declare! {
    /// Applies the noise of a sensor that counts photons: an element becomes `factor` times a
    /// Poisson count with the mean `max(0, element / factor)`. Integers are rounded, and saturate.
    ///
    /// From a mean of 10 on, the count comes from an expansion that gets no probability wrong by
    /// more than 0.0002. NaN stays NaN.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let grey = Batch::from(Tensor::new(&[100], &[60u8; 100])?);
    /// let noisy = ShotNoise::new().factor(5).run_with(&mut Generator::new(7), &grey)?;
    /// assert!(noisy != grey && noisy[0].bytes()?.iter().all(|value| value % 5 == 0));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ShotNoise: Operator("noise.shot", inputs: 1..=1) -> Node {
        /// What one photon adds to an element. More gives more noise, and 0 gives none.
        factor: Arg<f32> = 20.0,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl Operator for ShotNoise {
    type Details = Shot;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Shot>> {
        let factor = self.factor.get(sample)?;
        plan_noise(Shot { stream: Stream::new(sample.random()?), factor }, sample)
    }

    fn execute(&self, noise: Shot, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        noise.run(Isa::selected()?, sample.input(0).try_into()?, (&mut outputs[0]).into());
        Ok(())
    }
}

impl GpuOperator for ShotNoise {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Shot>) -> Result<()> {
        launch_shot(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

impl Analysis for ShotNoise {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}
