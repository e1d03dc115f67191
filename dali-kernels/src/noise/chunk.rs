//! Noise for a run of elements that fits the first-level cache. Each stage is a plain loop over
//! arrays, which the compiler vectorises for each instruction set.

use std::ops::{Add, Div, Mul};

use super::draws::{
    MOST_EVENTS, SMALL_MEAN, Search, Stream, decay, normal_pair, poisson_deviation, unit,
};
use super::{Gaussian, Shot};
use crate::Isa;
use crate::simd::{Real, dispatch};

pub(super) const CHUNK: usize = 512;
/// Around a mean this large, noise is far below the last bit of any type.
const NOISELESS_MEAN: f32 = 1e36;

pub(super) trait Arithmetic:
    Real + From<f32> + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
}

impl Arithmetic for f32 {}
impl Arithmetic for f64 {}

/// The words of the elements from `start` on. Both that and their number are multiples of 4.
pub(super) fn words(isa: Isa, stream: Stream, start: usize, round: u32, words: &mut [u32]) {
    let first = (start / 4) as u32;
    dispatch!(isa, _simd => {
        for (place, block) in words.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            *block = stream.words(first.wrapping_add(place as u32), round);
        }
    });
}

/// At least `len` standard normal numbers.
fn normals(isa: Isa, stream: Stream, start: usize, len: usize) -> [f32; CHUNK] {
    let (mut bits, mut normals) = ([0; CHUNK], [0.0; CHUNK]);
    let bits = &mut bits[..len.next_multiple_of(4)];
    words(isa, stream, start, 0, bits);
    dispatch!(isa, _simd => {
        for (pair, bits) in normals.as_chunks_mut::<2>().0.iter_mut().zip(bits.as_chunks::<2>().0) {
            *pair = normal_pair(bits[0], bits[1]);
        }
    });
    normals
}

pub(super) fn gaussian<A: Arithmetic>(isa: Isa, noise: &Gaussian, start: usize, values: &mut [A]) {
    let normals = normals(isa, noise.stream, start, values.len());
    let [mean, stddev] = [noise.mean, noise.stddev].map(<A as From<f32>>::from);
    dispatch!(isa, _simd => {
        for (value, &normal) in values.iter_mut().zip(&normals) {
            *value += <A as From<f32>>::from(normal) * stddev + mean;
        }
    });
}

pub(super) fn shot<A: Arithmetic>(isa: Isa, noise: &Shot, start: usize, values: &mut [A]) {
    let (factor, real) = (<A as From<f32>>::from(noise.factor), <A as From<f32>>::from);
    let (mut means, mut has_small, mut has_large) = ([0.0; CHUNK], false, false);
    dispatch!(isa, _simd => {
        for (mean, &value) in means.iter_mut().zip(&*values) {
            *mean = (value / factor).to_f64() as f32;
            has_small |= *mean < SMALL_MEAN;
            has_large |= *mean >= SMALL_MEAN;
        }
    });
    let (stream, len) = (noise.stream, values.len());
    let counts = if has_small { small_counts(isa, stream, start, &means) } else { [0.0; CHUNK] };
    let deviations = if has_large { deviations(isa, stream, start, &means, len) } else { counts };
    dispatch!(isa, _simd => {
        for (place, value) in values.iter_mut().take(CHUNK).enumerate() {
            let large = A::from_f64((*value / factor + real(deviations[place])).to_f64().floor());
            let large = if large > real(0.0) { large } else { real(0.0) };
            let count = if means[place] < SMALL_MEAN { real(counts[place]) } else { large };
            // NaN stays, too.
            *value = if means[place] < NOISELESS_MEAN { count * factor } else { *value };
        }
    });
}

fn deviations(
    isa: Isa,
    stream: Stream,
    start: usize,
    means: &[f32; CHUNK],
    len: usize,
) -> [f32; CHUNK] {
    let mut deviations = normals(isa, stream, start, len);
    dispatch!(isa, _simd => {
        for (normal, &mean) in deviations.iter_mut().zip(means) {
            *normal = poisson_deviation(mean, *normal);
        }
    });
    deviations
}

/// A Poisson count for each small mean, and 0 for the others.
fn small_counts(isa: Isa, stream: Stream, start: usize, means: &[f32; CHUNK]) -> [f32; CHUNK] {
    let (mut bits, mut means) = ([0; CHUNK], *means);
    let [mut terms, mut lefts, mut counts] = [[0.0; CHUNK]; 3];
    words(isa, stream, start, 1, &mut bits);
    dispatch!(isa, _simd => {
        for place in 0..CHUNK {
            let mean = means[place];
            means[place] = if (mean > 0.0) & (mean < SMALL_MEAN) { mean } else { 0.0 };
            terms[place] = decay(means[place]);
            lefts[place] = unit(bits[place]) - terms[place];
        }
        for events in 1..=MOST_EVENTS {
            let (inverse, mut goes_on) = (1.0 / events as f32, 0);
            for place in 0..CHUNK {
                let search = Search { term: terms[place], left: lefts[place], count: counts[place] };
                let Search { term, left, count } = search.step(means[place], inverse);
                (terms[place], lefts[place], counts[place]) = (term, left, count);
                goes_on |= u32::from(left > 0.0);
            }
            if goes_on == 0 {
                break;
            }
        }
    });
    counts
}
