//! Blurs of bytes to bytes, in 16-bit fixed point.
//!
//! Levels have 6 bits after the point, so two that share a weight can be added first. The weights
//! sum to exactly 1.

use std::ops::Range;

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::bordered::BorderedRows;
use super::{Convolution, reflect};
use crate::rows::{Filter, Sink, Source, planes};
use crate::simd::{BLOCK, Lanes, Runs, Stores, dispatch, prefetch};
use crate::{Cpu, Grid};

/// Each pair of taps may round by 1/128 of a level in each pass. These many stay under a half.
const LARGEST_RADIUS: usize = 24;
/// The bytes in the widest vector. The choice of arithmetic must not depend on the machine.
const SHORTEST_ROW: usize = 64;

pub(super) struct FixedBlur {
    grid: Grid,
    /// From the centre outwards. The centre is a pair too, with half of its weight. Each weight is
    /// there twice, since loading a 32-bit word into all lanes takes no shuffle.
    down: Vec<u32>,
    across: Vec<u32>,
}

impl FixedBlur {
    pub fn of(convolution: &Convolution, from: DType, to: DType) -> Option<Self> {
        let (grid, [[deep, down, across]]) = (convolution.grid, &convolution.terms[..]) else {
            return None;
        };
        let suits = [from, to] == [DType::U8; 2]
            && *deep == [1.0]
            && grid.row_len() >= SHORTEST_ROW
            && grid.len() > 0;
        (suits && cfg!(target_endian = "little")).then_some(())?;
        Some(Self { grid, down: halved(down)?, across: halved(across)? })
    }

    #[inline(always)]
    fn sum_down<S: Lanes>(
        simd: S,
        weights: &[u32],
        plane: &[u8],
        pairs: &[[usize; 2]],
        ahead: &[u8],
        row: &mut [i16],
    ) {
        let (width, len, row) = (S::u8s::LEN, row.len(), bytemuck::cast_slice_mut(row));
        let runs = Runs::new(plane, &pairs[..weights.len()], len);
        for vector in 0..len.div_ceil(width) {
            let x = (vector * width).min(len - width);
            prefetch(ahead.as_ptr().wrapping_add(x));
            let mut totals = [S::i16s::splat(simd, 0); 2];
            for (&weight, [upper, lower]) in weights.iter().zip(runs.at(x, width)) {
                let weight: S::i16s = S::u32s::splat(simd, weight).bitcast();
                let (upper, lower) =
                    (S::u8s::from_slice(simd, upper), S::u8s::from_slice(simd, lower));
                let both = simd.zip::<8>(upper.bitcast(), lower.bitcast());
                for half in 0..2 {
                    totals[half] += simd
                        .scale(simd.weigh_pairs(both[half].bitcast(), [64; 2]).bitcast(), weight);
                }
            }
            let row = &mut row[2 * x..][..2 * width];
            simd.store_blocks(totals[0].bitcast(), row, 0, 2 * BLOCK);
            simd.store_blocks(totals[1].bitcast(), row, BLOCK, 2 * BLOCK);
        }
    }

    /// `pairs` are offsets in the bytes of `row`.
    #[inline(always)]
    fn sum_across<S: Lanes>(
        simd: S,
        weights: &[u32],
        row: &[i16],
        pairs: &[[usize; 2]],
        output: &mut [u8],
        stores: Stores,
    ) {
        let (width, len) = (S::u8s::LEN, output.len());
        let runs = Runs::new(bytemuck::cast_slice(row), &pairs[..weights.len()], 2 * len);
        for vector in 0..len.div_ceil(width) {
            let x = (vector * width).min(len - width);
            let mut totals = [S::i16s::splat(simd, 32); 2];
            for (&weight, [left, right]) in weights.iter().zip(runs.at(2 * x, 2 * width)) {
                let weight: S::i16s = S::u32s::splat(simd, weight).bitcast();
                for (half, total) in totals.iter_mut().enumerate() {
                    let left: S::i16s =
                        S::u8s::from_slice(simd, &left[half * width..][..width]).bitcast();
                    let right: S::i16s =
                        S::u8s::from_slice(simd, &right[half * width..][..width]).bitcast();
                    *total += simd.scale(left + right, weight);
                }
            }
            let [low, high]: [S::u16s; 2] =
                [(totals[0] >> 6).bitcast(), (totals[1] >> 6).bitcast()];
            stores.put(simd, [low.saturating_narrow(high)], &mut output[x..]);
        }
    }
}

/// Calls `$work` with weights whose number is constant where it is small, which unrolls its loop.
macro_rules! unrolled {
    ($weights:expr, $name:ident => $work:expr) => {
        unrolled!(@each [2 3 4 5 6 7 8 9 10] $weights, $name => $work)
    };
    (@each [$($count:literal)*] $weights:expr, $name:ident => $work:expr) => {
        match &$weights[..] {
            $(all if all.len() == $count => {
                let own: [u32; $count] = all.try_into().expect("the length is checked");
                let $name = &own[..];
                $work
            })*
            $name => $work,
        }
    };
}

impl Filter<f32> for FixedBlur {
    fn output(&self) -> Grid {
        self.grid
    }

    fn write_rows(
        &self,
        cpu: &Cpu,
        source: Source<'_, f32>,
        rows: Range<usize>,
        sink: Sink<'_, f32>,
        stores: Stores,
    ) -> Result<()> {
        let (Source::Bytes(input), Sink::Bytes(output)) = (source, sink) else {
            unreachable!("`of` takes only bytes")
        };
        let (grid, height, len) = (self.grid, self.grid.size[1], self.grid.row_len());
        let (reach, border) = (self.down.len() - 1, self.across.len() - 1);
        let mut sums = BorderedRows::<i16>::new(cpu, grid, 1, border)?;
        let side = |distance: isize| [-distance, distance].map(|x| 2 * sums.offset(0, x));
        let (origin, sides) = (sums.offset(0, 0), Vec::from_iter((0..=border as isize).map(side)));
        let mut pairs = [[0; 2]; LARGEST_RADIUS + 1];
        for plane in planes(grid, rows) {
            let input = &input[plane.volume * grid.volume_len() + plane.z * grid.plane_len()..];
            for (place, y) in (plane.first..).zip(plane.ys) {
                for (distance, pair) in (0..=reach as isize).zip(&mut pairs) {
                    *pair = [-distance, distance]
                        .map(|shift| reflect(y as isize + shift, height) * len);
                }
                let ahead = &input[input.len().min((y + reach + 2) * len)..];
                let row = &mut sums.elements[origin..][..len];
                dispatch!(cpu.isa, simd => unrolled!(self.down, weights => Self::sum_down(simd, weights, input, &pairs, ahead, row)));
                sums.mirror(0);
                let (row, output) = (&sums.elements[..], &mut output[place * len..][..len]);
                dispatch!(cpu.isa, simd => unrolled!(self.across, weights => Self::sum_across(simd, weights, row, &sides, output, stores)));
            }
        }
        Ok(())
    }
}

/// The weights of a short, symmetric mean.
fn halved(window: &[f64]) -> Option<Vec<u32>> {
    let (radius, is_symmetric) = (window.len() / 2, window.iter().eq(window.iter().rev()));
    let is_mean =
        window.iter().all(|&it| it >= 0.0) && (window.iter().sum::<f64>() - 1.0).abs() < 1e-9;
    (radius <= LARGEST_RADIUS && is_symmetric && is_mean).then_some(())?;
    // Rounding the running sum keeps the errors from adding up.
    let (mut sum, mut before, mut weights) = (0.5, 0, vec![0; radius + 1]);
    for (distance, weight) in (1..=radius).rev().zip(window) {
        sum += weight * 32768.0;
        weights[distance] = (sum as u32 - before) * 0x1_0001;
        before = sum as u32;
    }
    weights[0] = (16384 - before) * 0x1_0001;
    Some(weights)
}
