use std::f64::consts::TAU;

use dali_core::{
    DType, Error, Layout, Node, Operator, Plan, Result, Rule, Sample, TensorMut, choices, declare,
};
use dali_kernels::{Cpu, audio};

use super::{expect_float32, mono_len};

choices! {
    /// The order of the axes of a [`Spectrogram`].
    pub enum SpectrogramLayout {
        /// Frequency, then time.
        FrequencyMajor = "ft",
        /// Time, then frequency.
        TimeMajor = "tf",
    }
}

declare! {
    /// Gives the spectra of evenly spaced windows of a `float32` sound of one channel.
    ///
    /// Each spectrum has `nfft / 2 + 1` frequencies, from 0 to half the sample rate. It runs on the
    /// CPU.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let sound = Batch::from(Tensor::new(&[1600], &[0.1f32; 1600])?);
    /// let spectra = Spectrogram::new().nfft(512).window_length(400).window_step(160).run(&sound)?;
    /// assert_eq!(spectra[0].shape(), [257, 11]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Spectrogram: Operator("spectrogram", inputs: 1..=1) -> Node {
        /// The length of the transform, to which windows are padded. If absent, it is `window_length`.
        nfft: Option<i64> => Rule::POSITIVE,
        /// The length of a window.
        window_length: i64 = 512 => Rule::POSITIVE,
        /// The distance between windows.
        window_step: i64 = 256 => Rule::POSITIVE,
        /// The `window_length` weights of a window. If absent, they are Hann's,
        /// `sin²(π (i + 0.5) / window_length)`.
        window_fn: Option<Vec<f32>>,
        /// 1 for magnitudes, or 2 for their squares.
        power: i64 = 2 => Rule::new("1 or 2", |power| power == 1.0 || power == 2.0),
        /// Centres the windows on multiples of `window_step`. Otherwise they start there, and only
        /// those within the sound count.
        center_windows: bool = true,
        /// Mirrors the sound about its ends for centred windows. Otherwise it is 0 beyond them.
        reflect_padding: bool = true,
        /// The order of the output's axes.
        layout: SpectrogramLayout = SpectrogramLayout::FrequencyMajor,
    }
}

fn hann(len: usize) -> Vec<f32> {
    (0..len).map(|at| (0.5 - 0.5 * (TAU * (at as f64 + 0.5) / len as f64).cos()) as f32).collect()
}

impl Operator for Spectrogram {
    type Details = audio::Spectrogram;

    fn check(&self) -> Result<()> {
        let window = self.window_length;
        Err(Error::argument(match (self.nfft, self.window_fn.as_ref().map(Vec::len)) {
            (Some(nfft), _) if nfft < window => {
                format!("`nfft` is {nfft}, but must be at least `window_length`, {window}")
            }
            (_, Some(weights)) if weights != window as usize => {
                format!("`window_fn` has {weights} values, but `window_length` is {window}")
            }
            _ => return Ok(()),
        }))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>> {
        expect_float32(sample.input(0))?;
        let len = mono_len(sample.input(0))?;
        let (window, step) = (self.window_length as usize, self.window_step as usize);
        let (count, lead) = match self.center_windows {
            _ if len == 0 => return Err(Error::input("the sound is empty")),
            true => (len / step + 1, window / 2),
            false if len >= window => ((len - window) / step + 1, 0),
            false => {
                return Err(Error::input(format!(
                    "the sound's length is {len}, but without `center_windows` it must be at least \
                     `window_length`, {window}"
                )));
            }
        };
        let nfft = self.nfft.map_or(window, |nfft| nfft as usize);
        let time_major = self.layout == SpectrogramLayout::TimeMajor;
        let (shape, layout) =
            if time_major { ([count, nfft / 2 + 1], "tf") } else { ([nfft / 2 + 1, count], "ft") };
        sample.limits().sample_bytes(DType::F32, &[nfft, audio::Spectrogram::WORKSPACE])?;
        let spectrogram = audio::Spectrogram {
            window: self.window_fn.clone().unwrap_or_else(|| hann(window)),
            nfft,
            count,
            step,
            lead,
            reflects: self.reflect_padding,
            squares: self.power == 2,
            time_major,
        };
        Ok(Plan::new(spectrogram).output(DType::F32, &shape, Layout::new(layout)?))
    }

    fn execute(
        &self,
        spectrogram: Self::Details,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let cpu = Cpu::new(sample.limits())?;
        spectrogram.run(&cpu, sample.input(0).as_slice()?, outputs[0].as_mut_slice()?)
    }
}
