//! Noise for a run of elements that fits the first-level cache. Random numbers are drawn into an
//! array of `f32`, and a plain loop then joins them with elements of either real type.

use std::ops::{Add, Div, Mul};

use fearless_simd::prelude::*;

use super::draws::{SMALL_MEAN, Stream, normals, poisson_deviation, small_count};
use super::{Gaussian, Shot};
use crate::Isa;
use crate::simd::{Real, dispatch};

pub(super) const CHUNK: usize = 512;
/// Around a mean this large, noise is far below the last bit of any type.
const NOISELESS_MEAN: f32 = 1e36;

pub(super) trait Arithmetic:
    Real + From<f32> + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    #[inline(always)]
    fn of(value: f32) -> Self {
        value.into()
    }
}

impl Arithmetic for f32 {}
impl Arithmetic for f64 {}

pub(super) fn gaussian<A: Arithmetic>(isa: Isa, noise: &Gaussian, start: usize, values: &mut [A]) {
    let (draws, len) = (&mut [0.0; CHUNK], values.len());
    dispatch!(isa, simd => draw_normals(simd, noise.stream, start, len, draws));
    dispatch!(isa, _simd => add_scaled(A::of(noise.mean), A::of(noise.stddev), draws, values));
}

#[inline(always)]
fn draw_normals<S: Simd>(simd: S, stream: Stream, start: usize, len: usize, to: &mut [f32; CHUNK]) {
    let lanes = S::f32s::LEN;
    for place in (0..len).step_by(2 * lanes) {
        let [first, second] = normals(simd, stream.words(simd, start + place, 0));
        first.store_slice(&mut to[place..][..lanes]);
        second.store_slice(&mut to[place + lanes..][..lanes]);
    }
}

#[inline(always)]
fn add_scaled<A: Arithmetic>(mean: A, stddev: A, normals: &[f32], values: &mut [A]) {
    for (value, &normal) in values.iter_mut().zip(normals) {
        *value += A::of(normal) * stddev + mean;
    }
}

pub(super) fn shot<A: Arithmetic>(isa: Isa, noise: &Shot, start: usize, values: &mut [A]) {
    let (draws, len, factor) = (&mut [0.0; CHUNK], values.len(), A::of(noise.factor));
    dispatch!(isa, _simd => divide(values, factor, draws));
    dispatch!(isa, simd => draw_counts(simd, noise.stream, start, len, draws));
    dispatch!(isa, _simd => scale_counts(factor, draws, values));
}

#[inline(always)]
fn divide<A: Arithmetic>(values: &[A], factor: A, means: &mut [f32]) {
    for (mean, &value) in means.iter_mut().zip(values) {
        *mean = (value / factor).to_f64() as f32;
    }
}

/// Replaces a small mean by its count, and a large one by its count's deviation.
#[inline(always)]
fn draw_counts<S: Simd>(simd: S, stream: Stream, start: usize, len: usize, to: &mut [f32; CHUNK]) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    for place in (0..len).step_by(2 * lanes) {
        let (first, second) = to[place..][..2 * lanes].split_at_mut(lanes);
        let means = [S::f32s::from_slice(simd, first), S::f32s::from_slice(simd, second)];
        let is_small = [means[0].simd_lt(SMALL_MEAN), means[1].simd_lt(SMALL_MEAN)];
        let mut draws = [zero; 2];
        if (is_small[0] | is_small[1]).any_true() {
            let words = stream.words(simd, start + place, 1);
            for half in 0..2 {
                let mean = is_small[half].select(means[half].max(zero), zero);
                draws[half] = small_count(simd, mean, words[half]);
            }
        }
        if (is_small[0] & is_small[1]).any_false() {
            let normals = normals(simd, stream.words(simd, start + place, 0));
            for half in 0..2 {
                let deviation = poisson_deviation(simd, means[half], normals[half]);
                draws[half] = is_small[half].select(draws[half], deviation);
            }
        }
        draws[0].store_slice(first);
        draws[1].store_slice(second);
    }
}

#[inline(always)]
fn scale_counts<A: Arithmetic>(factor: A, draws: &[f32], values: &mut [A]) {
    for (value, &draw) in values.iter_mut().zip(draws) {
        let (exact_mean, zero) = (*value / factor, A::of(0.0));
        let mean = exact_mean.to_f64() as f32;
        let base = if mean < SMALL_MEAN { zero } else { exact_mean };
        let count = A::from_f64((base + A::of(draw)).to_f64().floor());
        let count = if count > zero { count } else { zero };
        // NaN stays, too.
        *value = if mean < NOISELESS_MEAN { count * factor } else { *value };
    }
}

/// For each limit, a mask of those of 64 pixels from `start` on whose draw of 31 bits is below it.
#[inline(always)]
pub(super) fn hits<S: Simd>(simd: S, stream: Stream, start: usize, limits: [u32; 2]) -> [u64; 2] {
    let (lanes, mut masks) = (S::u32s::LEN, [0; 2]);
    for place in (0..64).step_by(2 * lanes) {
        let [first, second] = stream.words(simd, start + place, 0);
        for (mask, limit) in masks.iter_mut().zip(limits) {
            *mask |= (first >> 1).simd_lt(limit).to_bitmask() << place;
            *mask |= (second >> 1).simd_lt(limit).to_bitmask() << (place + lanes);
        }
    }
    masks
}
