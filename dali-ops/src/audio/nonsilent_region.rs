use dali_core::{
    Arg, DType, Error, Layout, Node, Operator, Plan, Result, Rule, Sample, TensorMut, declare,
};
use dali_kernels::Cpu;
use dali_kernels::audio::Silence;

use super::mono_len;

declare! {
    /// Finds what is left of a sound of one channel without the silence at its ends. The outputs
    /// are the start and the length, as `int32` scalars.
    ///
    /// The region reaches from the first to the last window whose mean square is not below
    /// `cutoff_db`. If there is none, both outputs are 0. It runs on the CPU.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let sound = Batch::from(Tensor::new(&[6], &[0i16, 0, 900, 0, -700, 0])?);
    /// let [start, len] = NonsilentRegion::new().window_length(1).run(&sound)?;
    /// assert_eq!([start[0].item::<i32>()?, len[0].item()?], [2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct NonsilentRegion: Operator("nonsilent_region", inputs: 1..=1) -> [Node; 2] {
        /// The level below which a window is silent, in decibels from `reference_power`.
        cutoff_db: Arg<f32> = -60.0,
        /// The mean square of 0 dB. 0 means that of the loudest window.
        reference_power: Arg<f32> = 0.0 => Rule::NON_NEGATIVE,
        /// The length of a window.
        window_length: i64 = 2048 => Rule::POSITIVE,
        /// Has no effect, since the sums do not drift. DALI needs it with most window lengths.
        reset_interval: i64 = 8192,
    }
}

impl Operator for NonsilentRegion {
    type Details = Silence;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Silence>> {
        let len = mono_len(sample.input(0))?;
        if i32::try_from(len).is_err() {
            return Err(Error::input(format!("the sound's length, {len}, does not fit int32")));
        }
        let silence = Silence {
            window: self.window_length as usize,
            threshold: 10f64.powf(f64::from(self.cutoff_db.get(sample)?) / 10.0),
            reference: Some(self.reference_power.get(sample)?.into()).filter(|&power| power > 0.0),
        };
        let plan = Plan::new(silence).output(DType::I32, &[], Layout::NONE);
        Ok(plan.output(DType::I32, &[], Layout::NONE))
    }

    fn execute(
        &self,
        silence: Silence,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let region = silence.trim(&Cpu::new(sample.limits())?, sample.input(0).try_into()?)?;
        outputs[0].as_mut_slice()?[0] = region.start as i32;
        outputs[1].as_mut_slice()?[0] = region.len() as i32;
        Ok(())
    }
}
