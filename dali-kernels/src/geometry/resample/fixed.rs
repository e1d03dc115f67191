//! Resampling of bytes to bytes, in 16-bit fixed point.
//!
//! A band of output rows is summed down the height and transposed, so that each lane holds one row
//! and all lanes share a weight along the width. Levels count from 128, with 7 bits after the point
//! between the passes and 6 after them. Each output's weights sum to exactly 1.

use std::ops::Range;

use dali_core::Result;
use fearless_simd::prelude::*;

use super::weights::Weights;
use crate::Cpu;
use crate::scratch::Scratch;
use crate::simd::{BLOCK, Lanes, Strided, dispatch, prefetch_all};

/// Each tap may round by up to 1/85 of a level in the two passes. These many stay under a half.
pub(super) const MOST_TAPS: usize = 32;
const ONE: f64 = (1 << 14) as f64;
/// The output pixels that are transposed back together.
const GROUP: usize = BLOCK;

/// The same number of weights for each output, so that no loop's length depends on the place.
struct Taps {
    count: usize,
    /// Counted from the first input that is used.
    firsts: Vec<usize>,
    /// Each is there twice, since loading a 32-bit word into all lanes takes no shuffle.
    weights: Vec<u32>,
}

impl Taps {
    /// The last output is repeated until there are `least`.
    fn new(along: &Weights, least: usize) -> Self {
        let (count, outputs) = (along.longest, along.spans.len().max(least));
        let (mut firsts, mut weights) = (Vec::with_capacity(outputs), vec![0; outputs * count]);
        for (output, own) in weights.chunks_exact_mut(count).enumerate() {
            let span = along.spans[output.min(along.spans.len() - 1)];
            let first = span.first.min(along.used.end - count);
            // Rounding the running sum keeps the errors from adding up. The offset makes it positive.
            let (mut sum, mut before) = (2.0 * ONE + 0.5, 2 * ONE as i32);
            for (to, weight) in
                own[span.first - first..].iter_mut().zip(&along.values[span.weights..][..span.len])
            {
                sum += weight * ONE;
                *to = u32::from((sum as i32 - before) as u16) * 0x1_0001;
                before = sum as i32;
            }
            firsts.push(first - along.used.start);
        }
        Self { count, firsts, weights }
    }
}

/// Calls `$work` with a number of taps that is constant where it is small, which unrolls its loop.
macro_rules! with_count {
    ($count:expr, $name:ident => $work:expr) => {
        match $count {
            2 => {
                let $name = 2;
                $work
            }
            3 => {
                let $name = 3;
                $work
            }
            4 => {
                let $name = 4;
                $work
            }
            5 => {
                let $name = 5;
                $work
            }
            6 => {
                let $name = 6;
                $work
            }
            $name => $work,
        }
    };
}

pub(super) struct FixedResampler {
    cpu: Cpu,
    down: Taps,
    across: Taps,
    channels: usize,
    /// The output's pixels in a row.
    width: usize,
    /// The rows that are read, and the bytes of each.
    used: [usize; 2],
    /// For a piece of each row of a band, the even and the odd elements of two vectors of bytes.
    sums: Scratch<i16>,
    /// A vector for each element of a row: of the input, and of a group of the output.
    columns: Scratch<i16>,
    results: Scratch<i16>,
    band: Scratch<u8>,
}

impl FixedResampler {
    pub fn new(cpu: &Cpu, [_, down, across]: &[Weights; 3], channels: usize) -> Result<Self> {
        let (lanes, width) = (cpu.isa.lanes::<i16>(), across.spans.len());
        let used = [down.used.len(), across.used.len() * channels];
        Ok(Self {
            cpu: *cpu,
            down: Taps::new(down, down.spans.len() + lanes),
            across: Taps::new(across, GROUP),
            channels,
            width,
            used,
            sums: Scratch::new(&[lanes, 4, lanes], &cpu.limits)?,
            columns: Scratch::new(&[used[1].max(4 * lanes), lanes], &cpu.limits)?,
            results: Scratch::new(&[GROUP, channels, lanes], &cpu.limits)?,
            band: Scratch::new(&[lanes, width.max(GROUP), channels], &cpu.limits)?,
        })
    }

    /// Gives the output's rows `ys` to `take`, in bands. `input` starts at the first pixel that is
    /// used, and has rows `stride` bytes apart.
    pub fn run(
        &mut self,
        input: &[u8],
        stride: usize,
        ys: Range<usize>,
        take: &mut dyn FnMut(Range<usize>, &[u8]),
    ) -> Result<()> {
        let (isa, [rows, len]) = (self.cpu.isa, self.used);
        let (lanes, row_len) = (isa.lanes::<i16>(), self.width * self.channels);
        let mut padded;
        let (mut input, mut stride) = (input, stride);
        if len < 4 * lanes {
            padded = Scratch::<u8>::new(&[rows, 4 * lanes], &self.cpu.limits)?;
            for (to, from) in padded.chunks_exact_mut(4 * lanes).zip(input.chunks(stride)) {
                to[..len].copy_from_slice(&from[..len]);
            }
            (input, stride) = (&padded, 4 * lanes);
        }
        let read_by = |down: &Taps, first: usize| match first < ys.end {
            true => down.firsts[first]..down.firsts[ys.end.min(first + lanes) - 1] + down.count,
            false => 0..0,
        };
        let row = |y: usize| &input[y * stride..][..len];
        read_by(&self.down, ys.start).map(row).for_each(prefetch_all);
        for first in ys.clone().step_by(lanes) {
            dispatch!(isa, simd => with_count!(self.down.count, count => self.sum_down(simd, count, input, stride, first)));
            // The next band's rows are far apart, and the processor would not see them coming.
            let (now, next) = (read_by(&self.down, first), read_by(&self.down, first + lanes));
            let mut ahead = (next.start.max(now.end)..next.end).map(row);
            self.sum_band_across(&mut ahead);
            let band = first..ys.end.min(first + lanes);
            if self.width < GROUP {
                for y in 1..band.len() {
                    let from = y * GROUP * self.channels;
                    self.band.copy_within(from..from + row_len, y * row_len);
                }
            }
            take(band.clone(), &self.band[..band.len() * row_len]);
        }
        Ok(())
    }

    /// Fills `columns` for the band from row `first` on.
    #[inline(always)]
    fn sum_down<S: Lanes>(
        &mut self,
        simd: S,
        count: usize,
        input: &[u8],
        stride: usize,
        first: usize,
    ) {
        let (lanes, width) = (S::i16s::LEN, S::u8s::LEN);
        let len = self.used[1].max(2 * width);
        let input = Strided::new(input, 0, stride as isize, [self.used[0], len]);
        let firsts = &self.down.firsts[first..][..lanes];
        let weights = &self.down.weights[first * count..][..lanes * count];
        let sums = &mut self.sums[..4 * lanes * lanes];
        for piece in 0..len.div_ceil(2 * width) {
            let x = (piece * 2 * width).min(len - 2 * width);
            let rows = firsts.iter().zip(weights.chunks_exact(count));
            for ((&top, weights), sums) in rows.zip(sums.chunks_exact_mut(4 * lanes)) {
                let mut totals = [S::i16s::splat(simd, 0); 4];
                for (row, &weight) in (top..).zip(weights) {
                    let weight: S::i16s = S::u32s::splat(simd, weight).bitcast();
                    let bytes = input.get(row, x, 2 * width);
                    for half in 0..2 {
                        let pairs = S::u8s::from_slice(simd, &bytes[half * width..][..width]);
                        let pairs: S::i16s = (pairs ^ 0x80).bitcast();
                        totals[2 * half] += simd.scale(pairs << 8, weight);
                        totals[2 * half + 1] += simd.scale(pairs & !0xFF, weight);
                    }
                }
                for (part, total) in totals.iter().enumerate() {
                    total.store_slice(&mut sums[part * lanes..][..lanes]);
                }
            }
            let sums: &[u8] = bytemuck::cast_slice(sums);
            let columns = &mut self.columns[x * lanes..][..2 * width * lanes];
            for part in 0..4 {
                for block in 0..width / BLOCK {
                    let mut square = [S::i16s::splat(simd, 0); 8];
                    for (row, vector) in square.iter_mut().enumerate() {
                        let start = (4 * row + part) * width + block * BLOCK;
                        *vector = simd.load_blocks(sums, start, 8 * 4 * width).bitcast();
                    }
                    let start = part / 2 * width + block * BLOCK + part % 2;
                    for (place, column) in simd.transpose_8(square).iter().enumerate() {
                        column.store_slice(&mut columns[(start + 2 * place) * lanes..][..lanes]);
                    }
                }
            }
        }
    }

    /// Fills `band` from `columns`.
    fn sum_band_across(&mut self, ahead: &mut dyn ExactSizeIterator<Item = &[u8]>) {
        let (isa, width) = (self.cpu.isa, self.across.firsts.len());
        let groups = width.div_ceil(GROUP);
        let rows_each = ahead.len().div_ceil(groups);
        for group in 0..groups {
            ahead.take(rows_each).for_each(prefetch_all);
            let left = (group * GROUP).min(width - GROUP);
            dispatch!(isa, simd => match self.channels {
                3 => with_count!(self.across.count, count => self.sum_across::<_, 3>(simd, count, 3, left)),
                channels => self.sum_across::<_, 1>(simd, self.across.count, channels, left),
            });
            dispatch!(isa, simd => self.transpose_back(simd, left));
        }
    }

    /// Fills `results` for the group from pixel `left` on, `N` channels at a time.
    #[inline(always)]
    fn sum_across<S: Lanes, const N: usize>(
        &mut self,
        simd: S,
        count: usize,
        channels: usize,
        left: usize,
    ) {
        let (lanes, columns) = (S::i16s::LEN, &self.columns[..]);
        let pixel_len = channels * lanes;
        let weights = self.across.weights[left * count..][..GROUP * count].chunks_exact(count);
        let pixels = self.across.firsts[left..][..GROUP].iter().zip(weights);
        for ((&first, weights), result) in pixels.zip(self.results.chunks_exact_mut(pixel_len)) {
            let taps = &columns[first * pixel_len..][..count * pixel_len];
            for (part, result) in result.chunks_exact_mut(N * lanes).enumerate() {
                // Level 128, and a half to round with.
                let mut totals = [S::i16s::splat(simd, (128 << 6) + 32); N];
                for (tap, &weight) in taps.chunks_exact(pixel_len).zip(weights) {
                    let weight: S::i16s = S::u32s::splat(simd, weight).bitcast();
                    let tap = &tap[part * N * lanes..][..N * lanes];
                    for (channel, total) in totals.iter_mut().enumerate() {
                        *total += simd.scale(
                            S::i16s::from_slice(simd, &tap[channel * lanes..][..lanes]),
                            weight,
                        );
                    }
                }
                for (channel, &total) in totals.iter().enumerate() {
                    (total >> 6).store_slice(&mut result[channel * lanes..][..lanes]);
                }
            }
        }
    }

    #[inline(always)]
    fn transpose_back<S: Lanes>(&mut self, simd: S, left: usize) {
        let (lanes, stride) = (S::i16s::LEN, self.across.firsts.len() * self.channels);
        let mut band = Strided::new_mut(&mut self.band, 0, stride as isize, [lanes, stride]);
        for (piece, results) in self.results.chunks_exact(BLOCK * lanes).enumerate() {
            let mut square = [S::i16s::splat(simd, 0); 8];
            for pair in 0..4 {
                let mut packed = [square[0]; 2];
                for (parity, packed) in packed.iter_mut().enumerate() {
                    let columns = &results[(2 * pair + parity) * lanes..];
                    let [near, far] = [&columns[..lanes], &columns[8 * lanes..][..lanes]];
                    *packed = simd.pack_halves(
                        S::i16s::from_slice(simd, near),
                        S::i16s::from_slice(simd, far),
                    );
                }
                [square[pair], square[pair + 4]] = simd.zip::<8>(packed[0], packed[1]);
            }
            let start = left * self.channels + piece * BLOCK;
            for (row, bytes) in simd.transpose_8(square).iter().enumerate() {
                let bytes: S::u8s = bytes.bitcast();
                for (block, bytes) in bytes.as_slice().chunks_exact(BLOCK).enumerate() {
                    band.get_mut(8 * block + row, start, BLOCK).copy_from_slice(bytes);
                }
            }
        }
    }
}
