//! Maps of single pixels, and chains of them that pass over memory once.

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::bytes::{load, map_groups};
use super::{Matrix, RgbMap, Table, Tone};
use crate::scratch::Scratch;
use crate::simd::{Lanes, Real, dispatch};
use crate::tensors::cast::{narrow, widen};
use crate::{Cpu, Isa, View, ViewMut};

/// The input's elements that go through a chain together: whole pixels, and whole cache lines.
const BLOCK: usize = 3 * 1024;
/// The pixels that are converted to reals at a time.
const REAL_PIXELS: usize = 256;

/// What becomes of each element, or each pixel, whatever its neighbours are.
#[derive(Clone, Debug)]
pub enum PixelMap {
    /// A linear function of each element.
    Tone(Tone),
    /// A linear function of each pixel's channels.
    Matrix(Matrix),
    /// Another function of three channels.
    Rgb(RgbMap),
    /// A look-up of each integer.
    Table(Table),
    /// Keeps these bits of each byte.
    Mask(u8),
}

impl PixelMap {
    /// Keeps the highest 0 to 8 bits of each byte.
    pub fn highest_bits(bits: u32) -> Self {
        Self::Mask((0xFF00u32 >> bits) as u8)
    }
}

/// A map, and the type that its results are rounded to.
#[derive(Clone, Debug)]
pub struct Step {
    /// The map.
    pub map: PixelMap,
    /// The output's type.
    pub dtype: DType,
}

impl Step {
    /// Maps all of `input`.
    pub fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        match &self.map {
            PixelMap::Tone(tone) => tone.run(isa, input, output),
            PixelMap::Matrix(matrix) => matrix.run(isa, input, output),
            PixelMap::Rgb(map) => map.run(isa, input, output),
            PixelMap::Table(table) => table.run(isa, input, output),
            PixelMap::Mask(mask) => {
                dispatch!(isa, simd => keep_bits(simd, *mask, input.bytes, output))
            }
        }
    }

    fn output_len(&self, input_len: usize) -> usize {
        match &self.map {
            PixelMap::Matrix(matrix) => input_len / matrix.inputs * matrix.outputs,
            _ => input_len,
        }
    }
}

/// Runs one or more steps in turn, block by block, with the results of running each on its own.
pub fn run_chain(
    cpu: &Cpu,
    steps: &[Step],
    input: View<'_>,
    mut output: ViewMut<'_>,
) -> Result<()> {
    let (last, earlier) = steps.split_last().expect("a chain has a step");
    if earlier.is_empty() {
        last.run(cpu.isa, input, output);
        return Ok(());
    }
    // Grey can become colour, and any type the widest. The size is fixed, so no limit applies.
    let mut space = Scratch::<f64>::new(&[2, 3 * BLOCK], &Default::default())?;
    let (mut latest, mut next) = space.split_at_mut(3 * BLOCK);
    let mut written = 0;
    for start in (0..input.len()).step_by(BLOCK) {
        let block = input.part(start, BLOCK.min(input.len() - start));
        let (mut dtype, mut len) = (block.dtype, block.len());
        for (place, step) in earlier.iter().enumerate() {
            let from = if place == 0 { block } else { held(latest, dtype, len) };
            (dtype, len) = (step.dtype, step.output_len(len));
            let to = &mut bytemuck::cast_slice_mut(next)[..len * dtype.size()];
            step.run(cpu.isa, from, ViewMut::new(dtype, to));
            std::mem::swap(&mut latest, &mut next);
        }
        let count = last.output_len(len);
        last.run(cpu.isa, held(latest, dtype, len), output.part(written, count));
        written += count;
    }
    Ok(())
}

fn held(space: &[f64], dtype: DType, len: usize) -> View<'_> {
    View { dtype, bytes: bytemuck::cast_slice(space) }.part(0, len)
}

/// Converts pieces of pixels of `channels[0]` channels to reals, and `map`'s results back.
pub(super) fn through_reals<A: Real>(
    isa: Isa,
    channels: [usize; 2],
    input: View<'_>,
    mut output: ViewMut<'_>,
    map: &dyn Fn(&[A], &mut [A]),
) {
    let [mut from, mut to] = [[A::default(); 3 * REAL_PIXELS]; 2];
    let (pixels, piece) = (input.len() / channels[0], from.len() / channels[0].max(channels[1]));
    for start in (0..pixels).step_by(piece) {
        let [from_len, to_len] = channels.map(|count| count * piece.min(pixels - start));
        let input = input.part(start * channels[0], from_len);
        let output = output.part(start * channels[1], to_len);
        let reals = if input.dtype == A::DTYPE {
            bytemuck::cast_slice(input.bytes)
        } else {
            widen(isa, input, &mut from[..from_len]);
            &from[..from_len]
        };
        if output.dtype == A::DTYPE {
            map(reals, bytemuck::cast_slice_mut(output.bytes));
        } else {
            map(reals, &mut to[..to_len]);
            narrow(isa, &to[..to_len], output);
        }
    }
}

#[inline(always)]
fn keep_bits<S: Lanes>(simd: S, mask: u8, input: &[u8], output: ViewMut<'_>) {
    map_groups::<S, 1, 1>(
        simd,
        input,
        output,
        #[inline(always)]
        |bytes| [load(simd, bytes, 0) & S::u8s::splat(simd, mask)],
    );
}
