use dali_core::ndarray::Axis;
use dali_core::{
    DType, Error, Layout, Node, Operator, Plan, Result, Rule, Sample, TensorMut, declare,
};
use dali_kernels::{Cpu, audio};

use super::expect_float32;
use crate::tensors::resolve_axis;

declare! {
    /// Replaces one axis of a `float32` sample by its spectrum, of `nfft / 2 + 1` frequencies. It runs
    /// on the CPU.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let steady = Batch::from(Tensor::new(&[4], &[1.0f32; 4])?);
    /// assert_eq!(PowerSpectrum::new().run(&steady)?[0].as_slice::<f32>()?, [16.0, 0.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct PowerSpectrum: Operator("power_spectrum", inputs: 1..=1) -> Node {
        /// The axis, counted from the end if negative.
        axis: i64 = -1,
        /// The length of the transform, to which the axis is padded. If absent, it is the axis's.
        nfft: Option<i64> => Rule::POSITIVE,
        /// 1 for magnitudes, or 2 for their squares.
        power: i64 = 2 => Rule::new("1 or 2", |power| power == 1.0 || power == 2.0),
    }
}

impl Operator for PowerSpectrum {
    /// The axis, and the length of the transform.
    type Details = (usize, usize);

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>> {
        let (input, mut shape) = (sample.input(0), sample.input(0).shape().to_vec());
        expect_float32(input)?;
        let axis = resolve_axis(self.axis, input.rank(), input.rank())?;
        let (len, nfft) = (shape[axis], self.nfft.map_or(shape[axis], |nfft| nfft as usize));
        if len == 0 || len > nfft {
            return Err(Error::input(format!(
                "the axis has {len} values, but must have from 1 to `nfft`"
            )));
        }
        sample.limits().sample_bytes(DType::F32, &[nfft, audio::Spectrogram::WORKSPACE])?;
        shape[axis] = nfft / 2 + 1;
        Ok(Plan::new((axis, nfft)).output(DType::F32, &shape, Layout::NONE))
    }

    fn execute(
        &self,
        (axis, nfft): Self::Details,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let (input, bins) = (sample.input(0), nfft / 2 + 1);
        if input.is_empty() {
            return Ok(());
        }
        let lines =
            Vec::from_iter(input.view::<f32>()?.lanes(Axis(axis)).into_iter().flatten().copied());
        let step = input.shape()[axis];
        let transform = audio::Spectrogram {
            window: vec![1.0; step],
            nfft,
            count: lines.len() / step,
            step,
            lead: 0,
            reflects: false,
            squares: self.power == 2,
            time_major: true,
        };
        let mut spectra = vec![0.0; transform.count * bins];
        transform.run(&Cpu::new(sample.limits())?, &lines, &mut spectra)?;
        let mut output = outputs[0].view_mut::<f32>()?;
        output
            .lanes_mut(Axis(axis))
            .into_iter()
            .flatten()
            .zip(spectra)
            .for_each(|(to, from)| *to = from);
        Ok(())
    }
}
