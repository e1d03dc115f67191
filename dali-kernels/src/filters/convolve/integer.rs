//! Small Laplacians of bytes, in 16-bit lanes. Their sums are whole numbers, so they have the general code's bits.

use std::ops::Range;

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::bordered::BorderedRows;
use super::{Convolution, reflect};
use crate::rows::{Filter, Sink, Source, planes};
use crate::simd::{Ahead, Lanes, MAX_LANES, Real, Stores, dispatch};
use crate::{Cpu, Grid};

/// A wider Laplacian overflows 16 bits.
const LARGEST_RADIUS: usize = 2;
/// Weights may be whole multiples of 1 over this.
const FINEST_STEPS: f64 = 256.0;

/// A symmetric window, from its centre outwards.
type Half = [i16; LARGEST_RADIUS + 1];

/// The sum of two separable terms, times `scale`.
pub(super) struct Integer {
    grid: Grid,
    radius: usize,
    down: [Half; 2],
    across: [Half; 2],
    scale: f32,
}

impl Integer {
    /// Given if this code takes the convolution of an input of this type.
    pub fn of(convolution: &Convolution, from: DType) -> Option<Self> {
        let terms @ [[_, y0, x0], [_, y1, x1]] = &convolution.terms[..] else { return None };
        let (grid, radius) = (convolution.grid, convolution.radius(1).max(convolution.radius(2)));
        let is_whole = |steps: &f64| y0.iter().chain(y1).all(|it| (it * steps).fract() == 0.0);
        let doubled = |&steps: &f64| (steps < FINEST_STEPS).then_some(2.0 * steps);
        let steps = std::iter::successors(Some(1.0), doubled).find(is_whole)?;
        let gain = |window: &[f64]| window.iter().map(|weight| weight.abs()).sum::<f64>();
        let largest = 255.0 * steps * (gain(y0) * gain(x0) + gain(y1) * gain(x1));
        // Without a positive product, the general code could give a negative zero.
        let is_positive = |window: &Vec<f64>| window.iter().any(|&weight| weight > 0.0);
        let suits = from == DType::U8
            && (1..=LARGEST_RADIUS).contains(&radius)
            && terms.iter().all(|term| term[0] == [1.0])
            && terms.iter().any(|term| term.iter().all(is_positive))
            && largest <= i16::MAX.into()
            && grid.row_len() >= 4 * MAX_LANES
            && grid.volumes * grid.volume_len() > 0;
        suits.then_some(Self {
            grid,
            radius,
            down: [half(y0, steps)?, half(y1, steps)?],
            across: [half(x0, 1.0)?, half(x1, 1.0)?],
            scale: steps.recip() as f32,
        })
    }

    /// Sums both terms down `rows`, which are the pairs at each distance from the output's row.
    #[inline(always)]
    fn sum_down<S: Lanes, const R: usize>(
        &self,
        simd: S,
        rows: [[&[u8]; 2]; LARGEST_RADIUS + 1],
        mut sums: [&mut [i16]; 2],
    ) {
        let (len, lanes, down) = (self.grid.row_len(), S::i16s::LEN, self.down);
        for at in starts(len, 2 * lanes) {
            let mut totals = [[S::i16s::splat(simd, 0); 2]; 2];
            for distance in 0..R + 1 {
                let mut pair = widened(simd, &rows[distance][0][at..at + 2 * lanes]);
                if distance > 0 {
                    let below = widened(simd, &rows[distance][1][at..at + 2 * lanes]);
                    pair = [pair[0] + below[0], pair[1] + below[1]];
                }
                for (totals, weights) in totals.iter_mut().zip(&down) {
                    totals[0] += pair[0] * weights[distance];
                    totals[1] += pair[1] * weights[distance];
                }
            }
            for (sums, [low, high]) in sums.iter_mut().zip(totals) {
                let (first, second) = sums[at..at + 2 * lanes].split_at_mut(lanes);
                low.store_slice(first);
                high.store_slice(second);
            }
        }
    }

    #[inline(always)]
    fn sum_across<S: Lanes, const R: usize>(
        &self,
        simd: S,
        sums: &BorderedRows<i16>,
        mut sink: Sink<'_, f32>,
        stores: Stores,
        ahead: &[u8],
    ) {
        let (len, lanes, across) = (self.grid.row_len(), S::i16s::LEN, self.across);
        let mut ahead = Ahead::new(ahead, len / lanes);
        let mut shifted = [[[&sums.elements[..len]; 2]; LARGEST_RADIUS + 1]; 2];
        for (term, shifted) in shifted.iter_mut().enumerate() {
            for (distance, pair) in shifted.iter_mut().enumerate().take(R + 1) {
                let row = |shift| &sums.elements[sums.offset(term, shift)..][..len];
                *pair = [row(-(distance as isize)), row(distance as isize)];
            }
        }
        for at in starts(len, lanes) {
            ahead.fetch();
            let mut total = S::i16s::splat(simd, 0);
            for (shifted, weights) in shifted.iter().zip(&across) {
                for distance in 0..R + 1 {
                    let [left, right] = shifted[distance];
                    let mut pair = S::i16s::from_slice(simd, &left[at..at + lanes]);
                    if distance > 0 {
                        pair += S::i16s::from_slice(simd, &right[at..at + lanes]);
                    }
                    total += pair * weights[distance];
                }
            }
            let (low, high) = total.widen();
            let reals =
                [S::f32s::float_from(low) * self.scale, S::f32s::float_from(high) * self.scale];
            match sink.part(at, lanes) {
                Sink::Bytes(sink) => f32::store_bytes(simd, reals, sink, stores),
                Sink::Reals(sink) => f32::store_reals(simd, reals, sink, stores),
            }
        }
    }
}

impl Filter<f32> for Integer {
    fn output(&self) -> Grid {
        self.grid
    }

    fn write_rows(
        &self,
        cpu: &Cpu,
        source: Source<'_, f32>,
        rows: Range<usize>,
        mut sink: Sink<'_, f32>,
        stores: Stores,
    ) -> Result<()> {
        let (grid, height, row_len) = (self.grid, self.grid.size[1], self.grid.row_len());
        let mut sums = BorderedRows::<i16>::new(cpu, grid, 2, self.radius)?;
        for plane in planes(grid, rows) {
            let source = source.skip(plane.volume * grid.volume_len() + plane.z * grid.plane_len());
            for (place, y) in (plane.first..).zip(plane.ys) {
                let row = |shift: isize| {
                    source.bytes_of(reflect(y as isize + shift, height) * row_len, row_len)
                };
                let pairs = std::array::from_fn(|at| [row(-(at as isize)), row(at as isize)]);
                let ahead = source.bytes_of((y + self.radius + 2) * row_len, row_len);
                let sink = sink.part(place * row_len, row_len);
                macro_rules! with_radius {
                    ($radius:literal) => {{
                        let rows = sums.pair_mut();
                        dispatch!(cpu.isa, simd => self.sum_down::<_, $radius>(simd, pairs, rows));
                        (0..2).for_each(|term| sums.mirror(term));
                        dispatch!(cpu.isa, simd => self.sum_across::<_, $radius>(simd, &sums, sink, stores, ahead));
                    }};
                }
                if self.radius == 1 { with_radius!(1) } else { with_radius!(2) }
            }
        }
        Ok(())
    }
}

/// `window` times `steps`, if that is symmetric, short and whole.
fn half(window: &[f64], steps: f64) -> Option<Half> {
    let mut half = Half::default();
    for (tap, weight) in window.iter().enumerate() {
        let whole = (weight * steps) as i16;
        if f64::from(whole) != weight * steps || *weight != window[window.len() - 1 - tap] {
            return None;
        }
        *half.get_mut(tap.abs_diff(window.len() / 2))? = whole;
    }
    Some(half)
}

/// Where each vector of a row starts. A last one overlaps the one before it.
#[inline(always)]
fn starts(len: usize, lanes: usize) -> impl Iterator<Item = usize> {
    let last = len.checked_sub(lanes).expect("a row holds a vector");
    (0..len.div_ceil(lanes)).map(move |vector| last.min(vector * lanes))
}

#[inline(always)]
fn widened<S: Lanes>(simd: S, bytes: &[u8]) -> [S::i16s; 2] {
    let (low, high) = S::u8s::from_slice(simd, bytes).widen();
    [low.bitcast(), high.bitcast()]
}
