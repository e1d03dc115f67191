use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, Layout, Node, Operator, Plan, Result, Rule, Sample, TensorMut, declare,
};
use dali_kernels::audio::resample::Resampling;
use dali_kernels::{Cpu, View};

use super::encoded_bytes;
use crate::arguments::exclusive;
use crate::audio::resample::{QUALITY, between_rates};
use crate::codecs::audio::{Excerpt, Samples, Sound};

declare! {
    /// Decodes WAV, FLAC, Ogg Vorbis, Opus, MP3, M4A, AIFF and NIST SPHERE files. The outputs are the
    /// sound, of shape `[time, channels]`, and its sample rate in hertz as a `float32` scalar.
    ///
    /// The format is told by content. A file that is cut short or has lost a part is an error.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let bytes = std::fs::read("tests/ops/audio/files/tones.flac").map_err(Error::user)?;
    /// let file = Batch::from(Tensor::new(&[bytes.len()], &bytes)?);
    /// let [sound, rate] = DecodeAudio::new().downmix(true).sample_rate(16_000).run(&file)?;
    /// assert_eq!((sound[0].shape(), rate[0].item::<f32>()?), (&[4000][..], 16_000.0));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct DecodeAudio: Operator("decoders.audio", inputs: 1..=1) -> [Node; 2] {
        /// Averages the channels, which gives the shape `[time]`.
        downmix: bool = false,
        /// The sound's type: `float32`, from -1 to 1, or `int16` or `int32` at full scale.
        dtype: DType = DType::F32,
        /// The rate to resample to, exactly as `audio_resample` would afterwards. 0 keeps the file's.
        sample_rate: Arg<f32> = 0.0 => Rule::NON_NEGATIVE,
        /// The length of the resampling filter, as in `audio_resample`.
        quality: f32 = 50.0 => QUALITY,
        /// The seconds to pass over. They are not decoded, so damage in them may go unseen.
        offset: Arg<f32> = 0.0 => Rule::NON_NEGATIVE,
        /// The most seconds to decode. If absent, all are.
        duration: Arg<f32> => Rule::NON_NEGATIVE,
        /// In place of `offset`, where that duration lies: from 0 at the sound's start to 1 at its end.
        position: Arg<f32> => Rule::UNIT,
    }
}

pub(crate) fn check_sound_type(dtype: DType) -> Result<()> {
    match dtype {
        DType::F32 | DType::I16 | DType::I32 => Ok(()),
        other => {
            Err(Error::argument(format!("`dtype` must be float32, int16 or int32, but is {other}")))
        }
    }
}

impl Operator for DecodeAudio {
    type Details = (Samples, Resampling);

    fn check(&self) -> Result<()> {
        exclusive(&self.offset, &self.position)?;
        if self.position.is_set() && !self.duration.is_set() {
            return Err(Error::argument("`position` needs `duration`"));
        }
        check_sound_type(self.dtype)
    }

    // Not every header tells the length, so planning decodes.
    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>> {
        let wanted = f64::from(self.sample_rate.get(sample)?);
        let excerpt = Excerpt {
            offset: self.offset.get(sample)?.into(),
            duration: self.duration.optional(sample)?.map(f64::from),
            position: self.position.optional(sample)?.map(f64::from),
            rounding: 0.5,
        };
        let Sound { samples, size, rate } = Sound::decode(
            encoded_bytes(sample.input(0))?,
            self.dtype,
            self.downmix,
            excerpt,
            sample.limits(),
        )?;
        let rates = [rate.into(), if wanted > 0.0 { wanted } else { rate.into() }];
        let resampling = between_rates(size, rates, self.quality);
        let shape = &[resampling.out_len, size[1]][..if self.downmix { 1 } else { 2 }];
        let plan = Plan::new((samples, resampling)).output(self.dtype, shape, Layout::NONE);
        Ok(plan.output(DType::F32, &[], Layout::NONE))
    }

    fn execute(
        &self,
        (samples, resampling): Self::Details,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        outputs[1].as_mut_slice()?[0] = resampling.out_rate as f32;
        if resampling.in_rate == resampling.out_rate {
            outputs[0].bytes_mut().copy_from_slice(samples.bytes());
            return Ok(());
        }
        let decoded = View { dtype: self.dtype, bytes: samples.bytes() };
        resampling.run(&Cpu::new(sample.limits())?, decoded, (&mut outputs[0]).into())
    }
}

impl Analysis for DecodeAudio {
    const FACTS: Facts = Facts::UPLOADS;
}
