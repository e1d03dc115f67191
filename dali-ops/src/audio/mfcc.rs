use std::f64::consts::{FRAC_1_SQRT_2, PI};

use dali_core::{DType, Error, Node, Operator, Plan, Result, Rule, Sample, TensorMut, declare};
use dali_kernels::Cpu;
use dali_kernels::audio::Projection;

use super::{expect_float32, project};

declare! {
    /// Gives the mel-frequency cepstral coefficients of a `float32` mel spectrogram in decibels:
    /// the start of its discrete cosine transform along one axis.
    ///
    /// The output has no layout. It runs on the CPU.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let flat = Batch::from(Tensor::new(&[4, 1], &[-10f32; 4])?);
    /// let cepstrum = Mfcc::new().n_mfcc(1).normalize(true).run(&flat)?;
    /// assert_eq!(cepstrum[0].as_slice::<f32>()?, [-20.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Mfcc: Operator("mfcc", inputs: 1..=1) -> Node {
        /// The number of coefficients. There are never more than the axis is long.
        n_mfcc: i64 = 20 => Rule::POSITIVE,
        /// The axis of the mel bands, counted from the end if negative.
        axis: i64 = 0,
        /// The type of the transform. Without `normalize`, it is half of SciPy's.
        dct_type: i64 = 2 => Rule::new("from 1 to 4", |kind| (1.0..=4.0).contains(&kind)),
        /// Makes the transform orthonormal. Type 1 cannot be.
        normalize: bool = false,
        /// Unless it is 0, multiplies coefficient `i` by `1 + lifter / 2 * sin(π (i + 1) / lifter)`.
        lifter: f32 = 0.0,
    }
}

impl Mfcc {
    /// The weights of the `len` bands in the coefficient at `index`.
    fn weights(&self, index: usize, len: usize) -> Vec<f32> {
        let (k, len_real, lifter) = (index as f64, len as f64, f64::from(self.lifter));
        let lift =
            if lifter == 0.0 { 1.0 } else { 1.0 + lifter / 2.0 * (PI * (k + 1.0) / lifter).sin() };
        let scale = if self.normalize { lift * (2.0 / len_real).sqrt() } else { lift };
        let weight = |band: usize| {
            let n = band as f64;
            let half_turns = match self.dct_type {
                1 => n * k / (len_real - 1.0),
                2 => (n + 0.5) * k / len_real,
                3 => n * (k + 0.5) / len_real,
                _ => (n + 0.5) * (k + 0.5) / len_real,
            };
            let share = match (self.dct_type, self.normalize) {
                (1, _) if band == 0 || band == len - 1 => 0.5,
                (2, true) if index == 0 => FRAC_1_SQRT_2,
                (3, true) if band == 0 => FRAC_1_SQRT_2,
                (3, false) if band == 0 => 0.5,
                _ => 1.0,
            };
            (scale * share * (PI * half_turns).cos()) as f32
        };
        (0..len).map(weight).collect()
    }
}

impl Operator for Mfcc {
    type Details = Projection;

    fn check(&self) -> Result<()> {
        if self.normalize && self.dct_type == 1 {
            return Err(Error::argument("`normalize` cannot be used with `dct_type` 1"));
        }
        Ok(())
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Projection>> {
        let input = sample.input(0);
        expect_float32(input)?;
        let axis = crate::tensors::resolve_axis(self.axis, input.rank(), input.rank())?;
        let len = input.shape()[axis];
        if self.dct_type == 1 && len == 1 {
            return Err(Error::input("`dct_type` 1 needs at least 2 bands, but there is 1"));
        }
        let count = len.min(self.n_mfcc as usize);
        // The kernel keeps an offset with each weight.
        sample.limits().sample_bytes(DType::F32, &[count, len, 5])?;
        Ok(project(input, axis, (0..count).map(|index| (0, self.weights(index, len))).collect()))
    }

    fn execute(
        &self,
        transform: Projection,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let cpu = Cpu::new(sample.limits())?;
        transform.run(&cpu, sample.input(0).as_slice()?, outputs[0].as_mut_slice()?)
    }
}
