//! Gathering the decoded parts of a sound in the type that was asked for.

use dali_core::{DType, Element, Error, ErrorKind, Result};
use symphonia::core::audio::GenericAudioBufferRef;

/// The elements of a sound, with its channels interleaved.
pub enum Samples {
    F32(Vec<f32>),
    I16(Vec<i16>),
    I32(Vec<i32>),
}

impl Samples {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::F32(samples) => bytemuck::cast_slice(samples),
            Self::I16(samples) => bytemuck::cast_slice(samples),
            Self::I32(samples) => bytemuck::cast_slice(samples),
        }
    }
}

pub(super) struct Collector {
    samples: Samples,
    /// The channels that are averaged into one.
    mixed: usize,
    reals: Vec<f32>,
    integers: Vec<i32>,
}

impl Collector {
    pub fn new(dtype: DType, mixed: usize) -> Self {
        let samples = match dtype {
            DType::I16 => Samples::I16(Vec::new()),
            DType::I32 => Samples::I32(Vec::new()),
            _ => Samples::F32(Vec::new()),
        };
        Self { samples, mixed, reals: Vec::new(), integers: Vec::new() }
    }

    pub fn push(&mut self, part: &GenericAudioBufferRef<'_>) -> Result<()> {
        let is_float =
            matches!(part, GenericAudioBufferRef::F32(_) | GenericAudioBufferRef::F64(_));
        // Stored integers keep their bits.
        let shifts = !is_float && self.mixed == 1 && !matches!(self.samples, Samples::F32(_));
        if shifts {
            part.copy_to_vec_interleaved(&mut self.integers);
        } else {
            part.copy_to_vec_interleaved(&mut self.reals);
            average(&mut self.reals, self.mixed);
        }
        let (reals, integers) = (self.reals.iter().copied(), self.integers.iter().copied());
        let scaled = |full: f64| reals.clone().map(move |real| f64::from(real) * full);
        match &mut self.samples {
            Samples::F32(all) => append(all, reals),
            Samples::I16(all) if shifts => append(all, integers.map(|value| (value >> 16) as i16)),
            Samples::I32(all) if shifts => append(all, integers),
            Samples::I16(all) => append(all, scaled(i16::MAX.into()).map(i16::from_f64)),
            Samples::I32(all) => append(all, scaled(i32::MAX.into()).map(i32::from_f64)),
        }
    }

    /// Only the elements from `start` to `end`.
    pub fn finish(mut self, [start, end]: [usize; 2]) -> Samples {
        fn cut<T>(all: &mut Vec<T>, start: usize, end: usize) {
            all.truncate(end);
            all.drain(..start);
        }
        match &mut self.samples {
            Samples::F32(all) => cut(all, start, end),
            Samples::I16(all) => cut(all, start, end),
            Samples::I32(all) => cut(all, start, end),
        }
        self.samples
    }
}

fn average(reals: &mut Vec<f32>, channels: usize) {
    if channels > 1 {
        let frames = reals.len() / channels;
        for frame in 0..frames {
            reals[frame] =
                reals[frame * channels..][..channels].iter().sum::<f32>() / channels as f32;
        }
        reals.truncate(frames);
    }
}

fn append<T>(all: &mut Vec<T>, part: impl ExactSizeIterator<Item = T>) -> Result<()> {
    all.try_reserve(part.len())
        .map_err(|_| Error::new(ErrorKind::Memory, "out of memory for the decoded sound"))?;
    all.extend(part);
    Ok(())
}
