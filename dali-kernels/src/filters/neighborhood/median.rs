//! The median of each element's neighbours.

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::Neighborhood;
use crate::simd::{Lanes, dispatch};
use crate::{Cpu, View, ViewMut};

/// The bits to flip in an element so that its order is that of unsigned integers: if its highest
/// bit is clear, and if it is set.
pub(super) fn order_flips(dtype: DType) -> [u64; 2] {
    let sign = 1 << (8 * dtype.size() - 1);
    match dtype {
        _ if dtype.is_float() => [sign, sign | (sign - 1)],
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => [sign, sign],
        _ => [0, 0],
    }
}

impl Neighborhood {
    /// Writes the middle value of each window, which has an odd number of them.
    pub fn median(&self, cpu: &Cpu, input: View<'_>, mut output: ViewMut<'_>) -> Result<()> {
        if output.bytes.is_empty() {
            return Ok(());
        }
        cpu.limits.sample_bytes(DType::U64, &self.window)?;
        let offsets: Vec<usize> = self.offsets().collect();
        let (row_len, stride, size) =
            (self.output_grid().row_len(), self.padded_row_len(), input.dtype.size());
        let on_bytes = input.dtype == DType::U8 && offsets.len() <= usize::from(u8::MAX);
        self.in_bands(cpu, input, &[0; 8][..size], &mut |band| {
            for (place, row) in band.rows.enumerate() {
                let from = &band.elements.bytes[place * stride * size..];
                let to = output.part(row * row_len, row_len).bytes;
                match size {
                    1 if on_bytes => dispatch!(cpu.isa, simd => of_bytes(simd, from, &offsets, to)),
                    1 => by_selection::<u8>(input.dtype, from, &offsets, to),
                    2 => by_selection::<u16>(input.dtype, from, &offsets, to),
                    4 => by_selection::<u32>(input.dtype, from, &offsets, to),
                    _ => by_selection::<u64>(input.dtype, from, &offsets, to),
                }
            }
        })
    }
}

fn by_selection<W: bytemuck::Pod + Into<u64>>(
    dtype: DType,
    from: &[u8],
    offsets: &[usize],
    to: &mut [u8],
) {
    let (from, flips) = (bytemuck::cast_slice::<u8, W>(from), order_flips(dtype));
    let key = |&word: &W| word.into() ^ flips[(word.into() >> (8 * size_of::<W>() - 1)) as usize];
    let mut window = Vec::with_capacity(offsets.len());
    for (at, to) in bytemuck::cast_slice_mut::<u8, W>(to).iter_mut().enumerate() {
        window.clear();
        window.extend(offsets.iter().map(|offset| from[at + offset]));
        *to = *window.select_nth_unstable_by_key(offsets.len() / 2, key).1;
    }
}

#[inline(always)]
fn of_bytes<S: Lanes>(simd: S, from: &[u8], offsets: &[usize], to: &mut [u8]) {
    let len = S::u8s::LEN;
    for (place, to) in to.chunks_mut(len).enumerate() {
        let from = &from[place * len..];
        let medians = if offsets.len() == 9 {
            of_nine(simd, from, offsets)
        } else {
            bit_by_bit(simd, from, offsets)
        };
        if to.len() == len {
            medians.store_slice(to);
        } else {
            to.copy_from_slice(&medians.as_slice()[..to.len()]);
        }
    }
}

#[inline(always)]
fn load<S: Lanes>(simd: S, from: &[u8], offset: usize) -> S::u8s {
    S::u8s::from_slice(simd, &from[offset..][..S::u8s::LEN])
}

#[inline(always)]
fn of_three<S: Lanes>([a, b, c]: [S::u8s; 3]) -> S::u8s {
    a.min(b).max(a.max(b).min(c))
}

/// Of three sorted triples, it is the median of the highest low, the middle middle and the lowest high.
#[inline(always)]
fn of_nine<S: Lanes>(simd: S, from: &[u8], offsets: &[usize]) -> S::u8s {
    let (mut low, mut high) = (S::u8s::splat(simd, 0), S::u8s::splat(simd, u8::MAX));
    let mut middles = [low; 3];
    for (middle, triple) in middles.iter_mut().zip(offsets.as_chunks::<3>().0) {
        let [a, b, c] =
            [load(simd, from, triple[0]), load(simd, from, triple[1]), load(simd, from, triple[2])];
        (low, high) = (low.max(a.min(b).min(c)), high.min(a.max(b).max(c)));
        *middle = of_three::<S>([a, b, c]);
    }
    of_three::<S>([low, of_three::<S>(middles), high])
}

/// The median is the largest value that more than half of the window reaches.
#[inline(always)]
fn bit_by_bit<S: Lanes>(simd: S, from: &[u8], offsets: &[usize]) -> S::u8s {
    let (zero, one) = (S::u8s::splat(simd, 0), S::u8s::splat(simd, 1));
    let mut median = zero;
    for bit in (0..8).rev() {
        let (guess, mut reaching) = (median | (1u8 << bit), zero);
        for &offset in offsets {
            reaching += load(simd, from, offset).simd_ge(guess).select(one, zero);
        }
        median = reaching.simd_gt((offsets.len() / 2) as u8).select(guess, median);
    }
    median
}
