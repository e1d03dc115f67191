use dali_core::{
    DType, Error, Node, Operator, Plan, Result, Rule, Sample, Tensor, TensorMut, choices, declare,
};
use dali_kernels::Cpu;
use dali_kernels::audio::Projection;

use super::{expect_float32, project};

/// Slaney's scale is linear up to this frequency, which is this many mels.
const KNEE_HERTZ: f64 = 1000.0;
const KNEE_MELS: f64 = 15.0;

choices! {
    /// A definition of the mel scale of pitch.
    pub enum MelFormula {
        /// Linear below 1 kHz and logarithmic above, as in Slaney's Auditory Toolbox.
        Slaney = "slaney",
        /// `2595 log10(1 + f / 700)`, as in the Hidden Markov Model Toolkit.
        Htk = "htk",
    }
}

impl MelFormula {
    fn mels(self, hertz: f64) -> f64 {
        match self {
            Self::Htk => 2595.0 * (1.0 + hertz / 700.0).log10(),
            Self::Slaney if hertz < KNEE_HERTZ => KNEE_MELS * hertz / KNEE_HERTZ,
            Self::Slaney => KNEE_MELS + 27.0 * (hertz / KNEE_HERTZ).log(6.4),
        }
    }

    fn hertz(self, mels: f64) -> f64 {
        match self {
            Self::Htk => 700.0 * (10f64.powf(mels / 2595.0) - 1.0),
            Self::Slaney if mels < KNEE_MELS => KNEE_HERTZ * mels / KNEE_MELS,
            Self::Slaney => KNEE_HERTZ * 6.4f64.powf((mels - KNEE_MELS) / 27.0),
        }
    }
}

declare! {
    /// Sums a `float32` spectrogram under triangles that are evenly spaced on the mel scale.
    ///
    /// The frequencies lie along the axis named `f` or, with no layout, the last but one. The
    /// output has no layout. It runs on the CPU.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let sound = Batch::from(Tensor::new(&[1024], &[0.1f32; 1024])?);
    /// let spectra = Spectrogram::new().run(&sound)?;
    /// let mels = MelFilterBank::new().sample_rate(16_000).nfilter(80).run(&spectra)?;
    /// assert_eq!(mels[0].shape(), [80, 5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct MelFilterBank: Operator("mel_filter_bank", inputs: 1..=1) -> Node {
        /// The number of triangles.
        nfilter: i64 = 128 => Rule::POSITIVE,
        /// The sound's sample rate, in hertz.
        sample_rate: f32 = 44100.0 => Rule::POSITIVE,
        /// The frequency at which the first triangle starts.
        freq_low: f32 = 0.0 => Rule::NON_NEGATIVE,
        /// The frequency at which the last triangle ends. 0 means half of `sample_rate`.
        freq_high: f32 = 0.0 => Rule::NON_NEGATIVE,
        /// Gives each triangle an area of 1. Otherwise its peak is 1.
        normalize: bool = true,
        /// The definition of the mel scale.
        mel_formula: MelFormula = MelFormula::Slaney,
    }
}

impl MelFilterBank {
    fn highest(&self) -> f32 {
        if self.freq_high > 0.0 { self.freq_high } else { self.sample_rate / 2.0 }
    }

    fn triangles(&self, bins: usize) -> Vec<(usize, Vec<f32>)> {
        let (formula, gaps) = (self.mel_formula, self.nfilter + 1);
        let [low, high] = [self.freq_low, self.highest()].map(|hertz| formula.mels(hertz.into()));
        let corners: Vec<f64> = (0..=gaps)
            .map(|corner| formula.hertz(low + (high - low) * corner as f64 / gaps as f64))
            .collect();
        let bin_width = f64::from(self.sample_rate) / (2 * (bins - 1)) as f64;
        let triangle = |corners: &[f64]| {
            let [start, peak, end] = [corners[0], corners[1], corners[2]];
            let height = if self.normalize { 2.0 / (end - start) } else { 1.0 };
            let weight = |bin: usize| {
                let hertz = bin as f64 * bin_width;
                let share = ((hertz - start) / (peak - start)).min((end - hertz) / (end - peak));
                (height * share.max(0.0)) as f32
            };
            let under =
                (start / bin_width) as usize + 1..bins.min((end / bin_width).ceil() as usize);
            (under.start, under.map(weight).collect())
        };
        corners.windows(3).map(triangle).collect()
    }
}

fn frequency_axis(input: &Tensor) -> Result<usize> {
    let (layout, shape) = (input.layout(), input.shape());
    let axis =
        if layout.is_empty() { Some(shape.len().saturating_sub(2)) } else { layout.find('f') };
    let axis =
        axis.ok_or_else(|| Error::input(format!("layout {layout} has no frequency axis `f`")))?;
    if shape.get(axis).is_none_or(|&bins| bins < 2) {
        return Err(Error::input(format!(
            "expected at least 2 frequencies along axis {axis}, but the shape is {shape:?}"
        )));
    }
    Ok(axis)
}

impl Operator for MelFilterBank {
    type Details = Projection;

    fn check(&self) -> Result<()> {
        let (low, high, rate) = (self.freq_low, self.highest(), self.sample_rate);
        Err(Error::argument(match () {
            () if low >= high => {
                format!("`freq_low` is {low}, but must be below `freq_high`, {high}")
            }
            () if high > rate => format!("`freq_high` is {high}, but `sample_rate` is only {rate}"),
            () => return Ok(()),
        }))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Projection>> {
        let input = sample.input(0);
        expect_float32(input)?;
        let axis = frequency_axis(input)?;
        // Each triangle has two lists of its own, however few its weights.
        sample.limits().sample_bytes(DType::F32, &[self.nfilter as usize, 32])?;
        Ok(project(input, axis, self.triangles(input.shape()[axis])))
    }

    fn execute(
        &self,
        triangles: Projection,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let cpu = Cpu::new(sample.limits())?;
        triangles.run(&cpu, sample.input(0).as_slice()?, outputs[0].as_mut_slice()?)
    }
}
