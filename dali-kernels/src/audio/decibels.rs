//! Magnitudes on a logarithmic scale.

use std::f32::consts::{FRAC_1_SQRT_2, LOG10_2, LOG10_E};

use crate::Isa;
use crate::simd::{MAX_LANES, dispatch};

/// `multiplier * log10(value / reference)`, with a lowest ratio.
#[derive(Clone, Copy, Debug)]
pub struct Decibels {
    /// Not 0.
    pub multiplier: f32,
    /// The magnitude of 0 dB, or `None` for the largest one.
    pub reference: Option<f32>,
    /// The result for the lowest ratio, and for all below it.
    pub cutoff: f32,
}

impl Decibels {
    /// Converts `input` into `output`, which is as long.
    pub fn run(&self, isa: Isa, input: &[f32], output: &mut [f32]) {
        dispatch!(isa, _simd => self.convert(input, output));
    }

    #[inline(always)]
    fn convert(&self, input: &[f32], output: &mut [f32]) {
        let Self { multiplier, reference, cutoff } = *self;
        let reference = match reference {
            Some(reference) => reference,
            None => Some(largest(input)).filter(|&largest| largest > 0.0).unwrap_or(1.0),
        };
        let lowest = cutoff / multiplier;
        for (to, &from) in output.iter_mut().zip(input) {
            let ratio = from / reference;
            let level = log10(ratio);
            *to = if (ratio <= 0.0) | (level <= lowest) { cutoff } else { multiplier * level };
        }
    }
}

/// The largest positive number, or 0.
#[inline(always)]
fn largest(values: &[f32]) -> f32 {
    let larger = |most: f32, &value: &f32| if value > most { value } else { most };
    let (chunks, rest) = values.as_chunks::<MAX_LANES>();
    let mut lanes = [0.0; MAX_LANES];
    for chunk in chunks {
        for (most, value) in lanes.iter_mut().zip(chunk) {
            *most = larger(*most, value);
        }
    }
    lanes.iter().chain(rest).fold(0.0, larger)
}

/// The logarithm of a positive number. Unlike the system's, it vectorises and is the same everywhere.
#[inline(always)]
fn log10(value: f32) -> f32 {
    let (normal, shift) =
        if value < f32::MIN_POSITIVE { (value * 16_777_216.0, 24) } else { (value, 0) };
    // A power of two, times a number within a factor of √2 from 1.
    let bits = normal.to_bits() as i32;
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let near_one = f32::from_bits(bits.wrapping_sub(exponent << 23) as u32);
    // ln x = 2 atanh((x - 1) / (x + 1))
    let small = (near_one - 1.0) / (near_one + 1.0);
    let square = small * small;
    let series = 1.0 + square * (1.0 / 3.0 + square * (0.2 + square * (1.0 / 7.0 + square / 9.0)));
    let log = (exponent - shift) as f32 * LOG10_2 + 2.0 * LOG10_E * small * series;
    if value < f32::INFINITY { log } else { value }
}
