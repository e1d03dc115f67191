//! Gathering the decoded parts of a sound in the type that was asked for.

use dali_core::{DType, Element, Error, ErrorKind, Result};

use super::{Request, Sound};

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

pub(super) struct Collector<'a> {
    request: &'a Request<'a>,
    samples: Samples,
    /// The channels that are kept, and those that are averaged into each.
    channels: usize,
    mixed: usize,
    reals: Vec<f32>,
}

impl<'a> Collector<'a> {
    pub fn new(request: &'a Request<'a>, stored_channels: usize) -> Self {
        let samples = match request.dtype {
            DType::I16 => Samples::I16(Vec::new()),
            DType::I32 => Samples::I32(Vec::new()),
            _ => Samples::F32(Vec::new()),
        };
        let channels = if request.downmix { 1 } else { stored_channels };
        Self { request, samples, channels, mixed: stored_channels / channels, reals: Vec::new() }
    }

    /// Takes whole frames of values from -1 to 1.
    pub fn push_reals(&mut self, reals: &mut Vec<f32>) -> Result<()> {
        average(reals, self.mixed);
        self.check_room(reals.len())?;
        let scaled = |full: f64| reals.iter().map(move |&real| f64::from(real) * full);
        match &mut self.samples {
            Samples::F32(all) => append(all, reals.iter().copied()),
            Samples::I16(all) => append(all, scaled(i16::MAX.into()).map(i16::from_f64)),
            Samples::I32(all) => append(all, scaled(i32::MAX.into()).map(i32::from_f64)),
        }
    }

    /// Takes whole frames of values at the scale of `i32`. As integers, they keep their bits.
    pub fn push_integers(&mut self, integers: &[i32]) -> Result<()> {
        self.check_room(integers.len() / self.mixed)?;
        let integers = integers.iter().copied();
        match &mut self.samples {
            Samples::I16(all) if self.mixed == 1 => {
                append(all, integers.map(|value| (value >> 16) as i16))
            }
            Samples::I32(all) if self.mixed == 1 => append(all, integers),
            _ => {
                let mut reals = std::mem::take(&mut self.reals);
                reals.clear();
                reals.extend(integers.map(|value| value as f32 / -(i32::MIN as f32)));
                self.push_reals(&mut reals).map(|()| self.reals = reals)
            }
        }
    }

    fn frames(&self) -> usize {
        self.samples.bytes().len() / self.request.dtype.size() / self.channels
    }

    fn check_room(&self, values: usize) -> Result<()> {
        let shape = [self.frames() + values / self.channels, self.channels];
        self.request.limits.sample_bytes(self.request.dtype, &shape).map(drop)
    }

    pub fn finish(self, rate: u32) -> Sound {
        Sound { size: [self.frames(), self.channels], samples: self.samples, rate }
    }
}

impl Sound {
    /// Only the frames from `start` to `end`.
    pub(super) fn cut(mut self, [start, end]: [usize; 2]) -> Self {
        fn cut<T>(all: &mut Vec<T>, [start, end]: [usize; 2]) {
            all.truncate(end);
            all.drain(..start);
        }
        let kept = [start, end].map(|frame| frame * self.size[1]);
        match &mut self.samples {
            Samples::F32(all) => cut(all, kept),
            Samples::I16(all) => cut(all, kept),
            Samples::I32(all) => cut(all, kept),
        }
        Self { size: [end - start, self.size[1]], ..self }
    }

    /// Adds a sound of the same type and channels.
    pub(super) fn extend(&mut self, more: &Self) -> Result<()> {
        fn extend<T: bytemuck::Pod>(all: &mut Vec<T>, more: &Samples) -> Result<()> {
            append(all, bytemuck::cast_slice(more.bytes()).iter().copied())
        }
        self.size[0] += more.size[0];
        match &mut self.samples {
            Samples::F32(all) => extend(all, &more.samples),
            Samples::I16(all) => extend(all, &more.samples),
            Samples::I32(all) => extend(all, &more.samples),
        }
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
