//! Random noise. Each element's numbers depend on its index alone, so the CPU and the GPU agree.

mod chunk;
mod draws;
mod gpu;

use chunk::{Arithmetic, CHUNK};
use dali_core::{DType, Element, with_element};

use crate::simd::{Real, dispatch};
use crate::tensors::cast::{narrow, widen};
use crate::{Isa, View, ViewMut};

pub use draws::Stream;
pub use gpu::{launch_gaussian, launch_salt_and_pepper, launch_shot};

/// Normally distributed noise.
#[derive(Clone, Copy, Debug)]
pub struct Gaussian {
    /// The sample's random numbers.
    pub stream: Stream,
    /// The mean.
    pub mean: f32,
    /// The standard deviation.
    pub stddev: f32,
}

/// Poisson noise.
#[derive(Clone, Copy, Debug)]
pub struct Shot {
    /// The sample's random numbers.
    pub stream: Stream,
    /// What one event adds to a value.
    pub factor: f32,
}

/// Pixels replaced by one of two values.
#[derive(Clone, Copy, Debug)]
pub struct SaltAndPepper {
    /// The sample's random numbers.
    pub stream: Stream,
    /// The probability that a pixel is replaced.
    pub probability: f32,
    /// The share of salt among those.
    pub salt_share: f32,
    /// Salt and pepper.
    pub values: [f64; 2],
    /// The elements of a pixel.
    pub channels: usize,
    /// The elements from one channel to the next.
    pub inner: usize,
}

impl Gaussian {
    /// Writes the noise, added to `input` if there is one.
    pub fn run(&self, isa: Isa, input: Option<View<'_>>, output: ViewMut<'_>) {
        if f32::holds(output.dtype) {
            in_chunks::<f32>(isa, input, output, &|at, reals| {
                chunk::gaussian(isa, self, at, reals)
            });
        } else {
            in_chunks::<f64>(isa, input, output, &|at, reals| {
                chunk::gaussian(isa, self, at, reals)
            });
        }
    }
}

impl Shot {
    /// Writes the noisy `input`.
    pub fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        if self.factor == 0.0 {
            output.bytes.copy_from_slice(input.bytes);
        } else if f32::holds(output.dtype) {
            in_chunks::<f32>(isa, Some(input), output, &|at, it| chunk::shot(isa, self, at, it));
        } else {
            in_chunks::<f64>(isa, Some(input), output, &|at, it| chunk::shot(isa, self, at, it));
        }
    }
}

impl SaltAndPepper {
    /// Writes the noisy `input`.
    pub fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        output.bytes.copy_from_slice(input.bytes);
        match input.dtype.size() {
            1 => self.sprinkle::<1>(isa, output),
            2 => self.sprinkle::<2>(isa, output),
            4 => self.sprinkle::<4>(isa, output),
            _ => self.sprinkle::<8>(isa, output),
        }
    }

    fn sprinkle<const SIZE: usize>(&self, isa: Isa, output: ViewMut<'_>) {
        let (limits, values) = (self.limits(), self.stored_values(output.dtype));
        let elements = output.bytes.as_chunks_mut::<SIZE>().0;
        let pixels = elements.len().checked_div(self.channels).unwrap_or(0);
        for start in (0..pixels).step_by(64) {
            let [salt, mut hits] = self.hits(isa, start, limits);
            hits &= u64::MAX >> (start + 64).saturating_sub(pixels);
            while hits != 0 {
                let place = hits.trailing_zeros() as usize;
                hits &= hits - 1;
                let value = &values[usize::from(salt >> place & 1 == 0)][..SIZE];
                let first = self.first_element(start + place);
                for channel in 0..self.channels {
                    elements[first + channel * self.inner].copy_from_slice(value);
                }
            }
        }
    }

    fn hits(&self, isa: Isa, start: usize, limits: [u32; 2]) -> [u64; 2] {
        dispatch!(isa, simd => chunk::hits(simd, self.stream, start, limits))
    }

    fn first_element(&self, pixel: usize) -> usize {
        let within = if self.inner == 1 { 0 } else { pixel % self.inner };
        (pixel - within) * self.channels + within
    }

    /// A draw of 31 bits is salt below the first limit, and else pepper below the second.
    fn limits(&self) -> [u32; 2] {
        let limit = f64::from(self.probability) * 2_147_483_648.0;
        [(limit * f64::from(self.salt_share)) as u32, limit as u32]
    }

    fn stored_values(&self, dtype: DType) -> [[u8; 8]; 2] {
        self.values.map(|value| {
            let mut bytes = [0; 8];
            with_element!(dtype, T => {
                bytes[..dtype.size()].copy_from_slice(bytemuck::bytes_of(&<T as Element>::from_f64(value)))
            });
            bytes
        })
    }
}

/// Has `change` work on the input, or on zeros, as reals. It gets the index of a chunk's start.
fn in_chunks<A: Arithmetic>(
    isa: Isa,
    input: Option<View<'_>>,
    mut output: ViewMut<'_>,
    change: &dyn Fn(usize, &mut [A]),
) {
    let mut chunk = [A::default(); CHUNK];
    for start in (0..output.len()).step_by(CHUNK) {
        let reals = &mut chunk[..CHUNK.min(output.len() - start)];
        match input {
            Some(input) => widen(isa, input.part(start, reals.len()), reals),
            None => reals.fill(A::default()),
        }
        change(start, reals);
        narrow(isa, reals, output.part(start, reals.len()));
    }
}
