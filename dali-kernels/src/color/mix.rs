//! Mixing two samples, and painting over a part of one.

use std::ops::Range;

use bytemuck::Pod;
use dali_core::DType;

use crate::simd::{Real, dispatch};
use crate::tensors::cast::{cast, narrow, widen};
use crate::{Grid, Isa, View, ViewMut};

/// Elements that are converted to reals at a time.
const CHUNK: usize = 1024;

/// Writes `share * first + (1 - share) * second`. All three have one type and length.
pub fn blend(isa: Isa, share: f32, [first, second]: [View<'_>; 2], output: ViewMut<'_>) {
    match f32::holds(first.dtype) {
        true => blend_in::<f32>(isa, share, [first, second], output),
        false => blend_in::<f64>(isa, share, [first, second], output),
    }
}

fn blend_in<A: Real>(isa: Isa, share: f32, inputs: [View<'_>; 2], mut output: ViewMut<'_>) {
    let [share, rest] = [f64::from(share), 1.0 - f64::from(share)].map(A::from_f64);
    let mix = |first: &[A], second: &[A], mixed: &mut [A]| {
        dispatch!(isa, _simd => for ((mixed, first), &second) in mixed.iter_mut().zip(first).zip(second) {
            *mixed = first.fused(share, second * rest);
        })
    };
    if output.dtype == A::DTYPE {
        let [first, second] = inputs.map(|input| bytemuck::cast_slice(input.bytes));
        return mix(first, second, bytemuck::cast_slice_mut(output.bytes));
    }
    let [mut first, mut second, mut mixed] = [[A::default(); CHUNK]; 3];
    for start in (0..output.len()).step_by(CHUNK) {
        let len = CHUNK.min(output.len() - start);
        widen(isa, inputs[0].part(start, len), &mut first[..len]);
        widen(isa, inputs[1].part(start, len), &mut second[..len]);
        mix(&first, &second, &mut mixed[..len]);
        narrow(isa, &mixed[..len], output.part(start, len));
    }
}

/// A copy of a sample in which one rectangle of every plane is painted over.
#[derive(Clone, Debug)]
pub struct Patch {
    /// The sample.
    pub grid: Grid,
    /// The rectangle's rows and columns, inside the sample.
    pub window: [Range<usize>; 2],
    /// What it is painted with.
    pub paint: Paint,
}

/// Where the elements of a [`Patch`] come from.
#[derive(Clone, Debug)]
pub enum Paint {
    /// The same places in a second sample.
    Second,
    /// One value, or one for each channel. They count along a row, or else from plane to plane.
    Channels(Vec<f32>),
    /// For each element, the one of these values that a hash of the seed and its place picks.
    Noise(&'static [f32], u64),
}

impl Paint {
    pub(super) fn values(&self) -> &[f32] {
        match self {
            Self::Second => &[],
            Self::Channels(values) => values,
            Self::Noise(values, _) => values,
        }
    }

    /// The values as elements of `dtype`, in words that align them.
    pub(super) fn palette(&self, isa: Isa, dtype: DType) -> Vec<u64> {
        let len = self.values().len() * dtype.size();
        let mut words = vec![0u64; len.div_ceil(8)];
        let rounded = ViewMut::new(dtype, &mut bytemuck::cast_slice_mut(&mut words)[..len]);
        cast(isa, View { dtype: DType::F32, bytes: bytemuck::cast_slice(self.values()) }, rounded);
        words
    }
}

impl Patch {
    /// `second` is read only for [`Paint::Second`].
    pub fn run(&self, isa: Isa, input: &[u8], second: &[u8], output: ViewMut<'_>) {
        output.bytes.copy_from_slice(input);
        if input.is_empty() || self.window.iter().any(Range::is_empty) {
            return;
        }
        let palette = self.paint.palette(isa, output.dtype);
        match output.dtype.size() {
            1 => self.paint_in::<u8>(&palette, second, output.bytes),
            2 => self.paint_in::<u16>(&palette, second, output.bytes),
            4 => self.paint_in::<u32>(&palette, second, output.bytes),
            _ => self.paint_in::<u64>(&palette, second, output.bytes),
        }
    }

    fn paint_in<W: Pod>(&self, palette: &[u64], second: &[u8], output: &mut [u8]) {
        let palette: &[W] = &bytemuck::cast_slice(palette)[..self.paint.values().len()];
        let (output, [rows, columns]) = (bytemuck::cast_slice_mut::<u8, W>(output), &self.window);
        let (grid, len) = (self.grid, columns.len() * self.grid.channels);
        for (plane, row) in
            (0..grid.volumes).flat_map(|plane| rows.clone().map(move |row| (plane, row)))
        {
            let start =
                plane * grid.plane_len() + row * grid.row_len() + columns.start * grid.channels;
            let run = &mut output[start..][..len];
            match self.paint {
                Paint::Second => run.copy_from_slice(&bytemuck::cast_slice(second)[start..][..len]),
                Paint::Channels(_) if grid.channels == 1 || palette.len() == 1 => {
                    run.fill(palette[plane % palette.len()])
                }
                Paint::Channels(_) => {
                    run.iter_mut().zip(palette.iter().cycle()).for_each(|(to, &value)| *to = value)
                }
                Paint::Noise(_, seed) => {
                    for (to, place) in run.iter_mut().zip(start as u64..) {
                        *to = palette[((hash(seed, place) * palette.len() as u64) >> 32) as usize];
                    }
                }
            }
        }
    }
}

/// The high 32 bits of SplitMix64's output at `place`.
fn hash(seed: u64, place: u64) -> u64 {
    let state = seed.wrapping_add(place.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let state = (state ^ (state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (state ^ (state >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB) >> 32
}
