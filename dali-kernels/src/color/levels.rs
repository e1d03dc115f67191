//! Tone curves that an image's own histogram decides.

use dali_core::{DType, Result};

use super::table::{ByteTable, look_up_bytes};
use crate::simd::dispatch;
use crate::{Cpu, Grid, ViewMut};

/// [`LUMA`](super::LUMA) in 16 bits.
const LUMA_WEIGHTS: [u64; 3] = [19595, 38470, 7471];
/// Neighbours are often equal, so they count in different histograms, and do not wait for each other.
const SPREAD: usize = 12;

/// The places whose extremes are kept apart: whole vectors, and whole pixels of the usual sizes.
const EXTREMES: usize = 192;

type Histogram = [u64; 256];

/// How a channel's levels are mapped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Curve {
    /// The cumulative histogram, scaled so that the lowest level becomes 0, as in OpenCV.
    Equalize,
    /// The cumulative histogram in whole steps, as in Pillow.
    EqualizeInSteps,
    /// The lowest level becomes 0, and the highest 255.
    Stretch,
    /// The distance from the mean luma is multiplied by this. There are 1 or 3 channels.
    Contrast(f32),
    /// The same as torchvision has it on tensors: the mean is not whole, and fractions are dropped.
    TruncatedContrast(f32),
}

/// Applies a curve to each channel of each volume of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Levels {
    /// The sample.
    pub grid: Grid,
    /// The curve.
    pub curve: Curve,
}

impl Levels {
    /// Writes `output`, which is as long as `input`.
    pub fn run(&self, cpu: &Cpu, input: &[u8], mut output: ViewMut<'_>) -> Result<()> {
        if input.is_empty() {
            return Ok(());
        }
        let (len, channels) = (self.grid.volume_len(), self.grid.channels);
        cpu.limits.sample_bytes(DType::U64, &[channels, 256])?;
        for (place, volume) in input.chunks(len).enumerate() {
            let histograms = match self.curve {
                Curve::Stretch if EXTREMES.is_multiple_of(channels) => {
                    dispatch!(cpu.isa, _simd => extremes(volume, channels))
                }
                _ => histograms(volume, channels),
            };
            let tables: Vec<ByteTable> = match self.curve {
                Curve::Contrast(factor) => vec![contrast(&histograms, factor, false)],
                Curve::TruncatedContrast(factor) => vec![contrast(&histograms, factor, true)],
                curve => histograms.iter().map(|counts| spread(counts, curve)).collect(),
            };
            look_up_bytes(cpu.isa, &tables, volume, output.part(place * len, len));
        }
        Ok(())
    }
}

fn histograms(bytes: &[u8], channels: usize) -> Vec<Histogram> {
    let (mut histograms, mut rest) = (vec![[0; 256]; channels], bytes);
    if SPREAD.is_multiple_of(channels) && bytes.len() > SPREAD * 256 {
        let groups;
        (groups, rest) = bytes.as_chunks::<SPREAD>();
        for groups in groups.chunks(usize::from(u16::MAX)) {
            let mut counts = [[0u16; 256]; SPREAD];
            for group in groups {
                for (counts, &byte) in counts.iter_mut().zip(group) {
                    counts[usize::from(byte)] += 1;
                }
            }
            for (place, counts) in counts.iter().enumerate() {
                let totals = histograms[place % channels].iter_mut();
                totals.zip(counts).for_each(|(total, &count)| *total += u64::from(count));
            }
        }
    }
    for pixel in rest.chunks(channels) {
        histograms.iter_mut().zip(pixel).for_each(|(counts, &byte)| counts[usize::from(byte)] += 1);
    }
    histograms
}

/// Histograms that are right only in their lowest and highest levels.
#[inline(always)]
fn extremes(bytes: &[u8], channels: usize) -> Vec<Histogram> {
    let (groups, rest) = bytes.as_chunks::<EXTREMES>();
    let Some(&first) = groups.first() else { return histograms(rest, channels) };
    let (mut lows, mut highs) = (first, first);
    for group in groups {
        for place in 0..EXTREMES {
            (lows[place], highs[place]) =
                (lows[place].min(group[place]), highs[place].max(group[place]));
        }
    }
    histograms(&[&lows, &highs, rest].concat(), channels)
}

fn contrast(histograms: &[Histogram], factor: f32, truncates: bool) -> ByteTable {
    let weights = if histograms.len() == 3 { &LUMA_WEIGHTS[..] } else { &[1 << 16] };
    let sum =
        |counts: &Histogram| (0..).zip(counts).map(|(level, count)| level * count).sum::<u64>();
    let luma: u64 =
        histograms.iter().zip(weights).map(|(counts, weight)| weight * sum(counts)).sum();
    let whole = histograms[0].iter().sum::<u64>() << 16;
    if truncates {
        // Each pixel's grey has lost its fraction too.
        let mean =
            (luma as f64 / whole as f64) as f32 - if histograms.len() == 3 { 0.5 } else { 0.0 };
        return std::array::from_fn(|level| (level as f32 * factor + mean * (1.0 - factor)) as u8);
    }
    let mean = ((luma + whole / 2) / whole) as f32;
    std::array::from_fn(|level| ((level as f32 - mean) * factor + (mean + 0.5)) as u8)
}

fn spread(counts: &Histogram, curve: Curve) -> ByteTable {
    let lowest = counts.iter().position(|&count| count > 0).unwrap_or(0);
    let highest = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
    let (total, mut up_to) = (counts.iter().sum::<u64>(), 0);
    let step = (total - counts[highest]) / 255;
    std::array::from_fn(|level| {
        let below = up_to;
        up_to += counts[level];
        match curve {
            Curve::Equalize if lowest < highest => {
                let scale = 255.0 / (total - counts[lowest]) as f32;
                (up_to.saturating_sub(counts[lowest]) as f32 * scale).round_ties_even() as u8
            }
            Curve::EqualizeInSteps if step > 0 => ((below + step / 2) / step).min(255) as u8,
            Curve::Stretch if lowest < highest => {
                let scale = 255.0 / (highest - lowest) as f64;
                (level as f64 * scale - lowest as f64 * scale) as u8
            }
            _ => level as u8,
        }
    })
}
