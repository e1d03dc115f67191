use dali_core::{
    Arg, DType, Error, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Rule, Sample,
    TensorMut, declare,
};
use dali_kernels::Cpu;
use dali_kernels::audio::resample::{self, Resampling};

pub(crate) const QUALITY: Rule =
    Rule::new("from 0 to 100", |quality| (0.0..=100.0).contains(&quality));
const TYPE_NAMES: &str = "float32 or an integer type of up to 32 bits";

declare! {
    /// Changes the sample rate of a sound of shape `[time]` or `[time, channels]`.
    ///
    /// Give `in_rate` and `out_rate`, or `scale`, or `out_length`. The length is otherwise rounded
    /// up. The filter is a sinc under a Hann window, and removes what the lower rate cannot hold.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let second = Batch::from(Tensor::new(&[44_100], &[0.5f32; 44_100])?);
    /// let speech = AudioResample::new().in_rate(44_100).out_rate(16_000).run(&second)?;
    /// assert_eq!(speech[0].shape(), [16_000]);
    /// assert!((speech[0].as_slice::<f32>()?[8000] - 0.5).abs() < 1e-4);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct AudioResample: Operator("audio_resample", inputs: 1..=1) -> Node {
        /// The input's sample rate, in any unit.
        in_rate: Arg<f32> => Rule::POSITIVE,
        /// The output's sample rate, in the same unit.
        out_rate: Arg<f32> => Rule::POSITIVE,
        /// The output's rate over the input's.
        scale: Arg<f32> => Rule::POSITIVE,
        /// The output's length.
        out_length: Arg<i64> => Rule::NON_NEGATIVE,
        /// The filter's length: 0 gives 3 lobes on each side, 50 gives 16, and 100 gives 64.
        quality: f32 = 50.0 => QUALITY,
        /// The output's type, by default the input's. Full scale maps to full scale: -1 to 1 for
        /// `float32`, `-max` to `max` for signed types, and 0 to `max` for unsigned ones.
        dtype: Option<DType>,
    }
}

/// The resampling of `[time, channels]` from one rate to another.
pub(crate) fn between_rates(
    [in_len, channels]: [usize; 2],
    [in_rate, out_rate]: [f64; 2],
    quality: f32,
) -> Resampling {
    let out_len = (in_len as f64 * out_rate / in_rate).ceil() as usize;
    let quality = f64::from(quality);
    let lobes = (0.007 * quality * quality - 0.09 * quality + 3.0).round() as usize;
    Resampling { in_rate, out_rate, in_len, out_len, channels, lobes }
}

fn is_sound(dtype: DType) -> bool {
    dtype.size() <= 4 && ![DType::Bool, DType::F16].contains(&dtype)
}

impl AudioResample {
    fn resampling(&self, size: [usize; 2], sample: &Sample<'_>) -> Result<Resampling> {
        if let Some(out_len) = self.out_length.optional(sample)? {
            if size[0] == 0 && out_len > 0 {
                return Err(Error::input(format!(
                    "the sound is empty, but `out_length` is {out_len}"
                )));
            }
            let resampling = between_rates(size, [size[0] as f64, out_len as f64], self.quality);
            return Ok(Resampling { out_len: out_len as usize, ..resampling });
        }
        let rates = match self.scale.optional(sample)? {
            Some(scale) => [1.0, scale],
            None => [self.in_rate.get(sample)?, self.out_rate.get(sample)?],
        };
        Ok(between_rates(size, rates.map(f64::from), self.quality))
    }
}

impl Operator for AudioResample {
    type Details = Resampling;

    fn check(&self) -> Result<()> {
        let ways = [self.in_rate.is_set(), self.scale.is_set(), self.out_length.is_set()];
        Err(Error::argument(match self.dtype {
            Some(dtype) if !is_sound(dtype) => {
                format!("`dtype` must be {TYPE_NAMES}, but is {dtype}")
            }
            _ if self.in_rate.is_set() != self.out_rate.is_set() => {
                "`in_rate` and `out_rate` must be given together".into()
            }
            _ if ways.into_iter().filter(|&is_set| is_set).count() != 1 => {
                "give exactly one of `in_rate` with `out_rate`, `scale` and `out_length`".into()
            }
            _ => return Ok(()),
        }))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Resampling>> {
        let input = sample.input(0);
        let (dtype, shape) = (input.dtype(), input.shape());
        if !is_sound(dtype) {
            return Err(Error::input(format!("expected {TYPE_NAMES}, but the sample is {dtype}")));
        }
        let size = match *shape {
            [len] => [len, 1],
            [len, channels] => [len, channels],
            _ => {
                return Err(Error::input(format!(
                    "expected the shape [time] or [time, channels], but it is {shape:?}"
                )));
            }
        };
        let resampling = self.resampling(size, sample)?;
        let shape = &[resampling.out_len, size[1]][..shape.len()];
        Ok(Plan::new(resampling).output(self.dtype.unwrap_or(dtype), shape, input.layout()))
    }

    fn execute(
        &self,
        resampling: Resampling,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let cpu = Cpu::new(sample.limits())?;
        resampling.run(&cpu, sample.input(0).try_into()?, (&mut outputs[0]).into())
    }
}

impl GpuOperator for AudioResample {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Resampling>) -> Result<()> {
        resample::launch(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}
