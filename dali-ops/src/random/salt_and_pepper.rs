use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Rule, Sample, Seed, TensorMut,
    declare,
};
use dali_kernels::Isa;
use dali_kernels::random::{SaltAndPepper as Noise, Stream, launch_salt_and_pepper};

use super::plan_noise;

declare! {
    /// Replaces random pixels with a bright value, salt, or a dark one, pepper.
    ///
    /// A pixel is the elements along axis `C`, or along the last axis if there is no layout. In a
    /// layout without `C`, it is one element.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let grey = Batch::from(Tensor::new(&[8, 8, 3], &[128u8; 192])?.with_layout("HWC")?);
    /// let noisy = SaltAndPepper::new().prob(1).run_with(&mut Generator::new(7), &grey)?;
    /// assert!(noisy[0].bytes()?.chunks(3).all(|pixel| pixel == [0; 3] || pixel == [255; 3]));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct SaltAndPepper: Operator("noise.salt_and_pepper", inputs: 1..=1) -> Node {
        /// The probability that a pixel is replaced.
        prob: Arg<f32> = 0.05 => Rule::UNIT,
        /// The probability that a replaced pixel is salt.
        salt_vs_pepper: Arg<f32> = 0.5 => Rule::UNIT,
        /// The value of salt. If absent, it is 1 for floats, and else the type's largest.
        salt_val: Arg<f32>,
        /// The value of pepper. If absent, it is -1 for floats, and else the type's smallest.
        pepper_val: Arg<f32>,
        /// Draws for each channel on its own.
        per_channel: bool = false,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl Operator for SaltAndPepper {
    type Details = Noise;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Noise>> {
        let input = sample.input(0);
        let channel_axis = match input.layout() {
            _ if self.per_channel => None,
            layout if layout.is_empty() => input.rank().checked_sub(1),
            layout => layout.find('C'),
        };
        let (channels, inner) = channel_axis.map_or((1, 1), |axis| {
            (input.shape()[axis], input.shape()[axis + 1..].iter().product())
        });
        let extreme = if input.dtype().is_float() { 1.0 } else { f64::MAX };
        let noise = Noise {
            stream: Stream::new(sample.random()?),
            probability: self.prob.get(sample)?,
            salt_share: self.salt_vs_pepper.get(sample)?,
            values: [
                self.salt_val.optional(sample)?.map_or(extreme, f64::from),
                self.pepper_val.optional(sample)?.map_or(-extreme, f64::from),
            ],
            channels,
            inner,
        };
        plan_noise(noise, sample)
    }

    fn execute(&self, noise: Noise, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        noise.run(Isa::selected()?, sample.input(0).try_into()?, (&mut outputs[0]).into());
        Ok(())
    }
}

impl GpuOperator for SaltAndPepper {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Noise>) -> Result<()> {
        launch_salt_and_pepper(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

impl Analysis for SaltAndPepper {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}
