use dali_core::{DType, Layout, Node, Operator, Plan, Result, Rule, Sample, TensorMut, declare};
use dali_kernels::Isa;
use dali_kernels::audio::Decibels;

use super::expect_float32;

declare! {
    /// Converts `float32` magnitudes to decibels: `multiplier * log10(x / reference)`.
    ///
    /// The output has no layout. It runs on the CPU.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let powers = Batch::from(Tensor::new(&[2], &[7f32, 0.0])?);
    /// let levels = ToDecibels::new().cutoff_db(-80).run(&powers)?;
    /// assert_eq!(levels[0].as_slice::<f32>()?, [0.0, -80.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ToDecibels: Operator("to_decibels", inputs: 1..=1) -> Node {
        /// The factor of the logarithm: 10 for powers, and 20 for amplitudes.
        multiplier: f32 = 10.0 => Rule::new("other than 0", |multiplier| multiplier != 0.0),
        /// The magnitude of 0 dB. 0 means the sample's largest.
        reference: f32 = 0.0 => Rule::NON_NEGATIVE,
        /// The level at which smaller magnitudes are held.
        cutoff_db: f32 = -200.0,
    }
}

impl Operator for ToDecibels {
    type Details = ();

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        expect_float32(sample.input(0))?;
        Ok(Plan::new(()).output(DType::F32, sample.input(0).shape(), Layout::NONE))
    }

    fn execute(&self, _: (), sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let reference = Some(self.reference).filter(|&reference| reference > 0.0);
        let decibels = Decibels { multiplier: self.multiplier, reference, cutoff: self.cutoff_db };
        decibels.run(Isa::selected()?, sample.input(0).as_slice()?, outputs[0].as_mut_slice()?);
        Ok(())
    }
}
