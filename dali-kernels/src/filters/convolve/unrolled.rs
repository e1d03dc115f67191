//! Blurs of three channels with one short, symmetric window for both axes. With its radius known, both passes are one
//! loop that keeps the weights and the newest rows in registers. It has the general code's bits.

use std::ops::Range;

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::bordered::BorderedRows;
use super::{Convolution, reflect};
use crate::rows::{Filter, Sink, Source, Tap, planes};
use crate::scratch::Scratch;
use crate::simd::{Ahead, Lanes, MAX_LANES, Real, Stores, dispatch_fused, prefetch};
use crate::{Cpu, Grid, Isa};

/// The rows that are read, and written, in one step.
const ROWS: usize = 4;
/// Past this, the general code is as fast.
const LARGEST_RADIUS: usize = 6;
/// The vectors of a row between two requests for the next input.
const RUN: usize = 16;
const CHANNELS: usize = 3;

/// Repeats `$body` for each `$index` below the constant `$count`, which a loop would leave to chance.
macro_rules! unroll {
    ($index:ident < $count:expr => $body:block) => {
        unroll!(@ $index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@ $index:ident, $count:expr, $body:block, $($value:literal)*) => {
        $(if const { $value < $count } {
            let $index: usize = std::convert::identity($value);
            $body
        })*
    };
}

pub(super) struct Unrolled {
    grid: Grid,
    radius: usize,
    /// From the centre outwards.
    weights: [f32; LARGEST_RADIUS + 1],
}

impl Unrolled {
    /// Given if this code takes the convolution, between these types.
    pub fn of(convolution: &Convolution, isa: Isa, from: DType, to: DType) -> Option<Self> {
        let [[along_z, along_y, window]] = &convolution.terms[..] else { return None };
        let (grid, radius) = (convolution.grid, window.len() / 2);
        let is_blur = along_z[..] == [1.0]
            && along_y == window
            && window.iter().eq(window.iter().rev())
            && window.iter().all(|&weight| weight > 0.0 && weight <= 1.0);
        // The first rows of a plane only fill the history, so it must have many more.
        let suits = (1..=LARGEST_RADIUS).contains(&radius)
            && grid.channels == CHANNELS
            && grid.size[1] >= 4 * radius
            && grid.row_len() >= MAX_LANES
            && grid.volumes * grid.size[0] > 0
            && isa.has_fused_multiply_add()
            && f32::holds(from)
            && (to != DType::U8 || from == DType::U8);
        let weights =
            std::array::from_fn(|at| window.get(radius + at).map_or(0.0, |&it| it as f32));
        (is_blur && suits).then_some(Self { grid, radius, weights })
    }

    fn write<O: Output>(
        &self,
        cpu: &Cpu,
        source: Source<'_, f32>,
        rows: Range<usize>,
        sink: &mut [O],
        stores: Stores,
    ) -> Result<()> {
        let (grid, height, row_len) = (self.grid, self.grid.size[1], self.grid.row_len());
        let mut staged = BorderedRows::<f32>::new(cpu, grid, ROWS, self.radius)?;
        let mut spare = Scratch::<O>::new(&[ROWS, row_len], &cpu.limits)?;
        let (lag, padded_len) =
            (2 * self.radius, row_len.next_multiple_of(RUN * MAX_LANES) + MAX_LANES);
        let mut history = Scratch::<f32>::new(&[lag, padded_len], &cpu.limits)?;
        // Stale bytes could be denormal numbers, which are slow.
        history.fill(0.0);
        for plane in planes(grid, rows) {
            let source = source.skip(plane.volume * grid.volume_len() + plane.z * grid.plane_len());
            let (count, top) = (plane.ys.len(), plane.ys.start as isize - self.radius as isize);
            let sink = &mut sink[plane.first * row_len..][..count * row_len];
            // Output row `y` is complete once row `y + lag` is read, counting from `top`.
            for first in (0..count + lag).step_by(ROWS) {
                let start_of = |row: usize| reflect(top + (first + row) as isize, height) * row_len;
                for row in 0..ROWS {
                    let whole = [Tap { offset: 0, weight: 1.0 }];
                    staged.load(cpu, row, source.skip(start_of(row)), &whole);
                }
                let ahead = source.bytes_of(start_of(ROWS), ROWS * row_len);
                let mut step = Step { blur: self, staged: &staged, history: &mut history, ahead };
                if first >= lag && first + ROWS <= count + lag {
                    step.run(
                        cpu.isa,
                        &mut sink[(first - lag) * row_len..][..ROWS * row_len],
                        stores,
                    );
                    continue;
                }
                step.run(cpu.isa, &mut spare, Stores::CACHED);
                for row in first.max(lag)..(first + ROWS).min(count + lag) {
                    sink[(row - lag) * row_len..][..row_len]
                        .copy_from_slice(&spare[(row - first) * row_len..][..row_len]);
                }
            }
        }
        Ok(())
    }
}

impl Filter<f32> for Unrolled {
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
        match sink {
            Sink::Bytes(sink) => self.write(cpu, source, rows, sink, stores),
            Sink::Reals(sink) => self.write(cpu, source, rows, sink, stores),
        }
    }
}

struct Step<'a> {
    blur: &'a Unrolled,
    staged: &'a BorderedRows<f32>,
    /// For each vector of a row, the last `2 * radius` rows, filtered along their length.
    history: &'a mut [f32],
    ahead: &'a [u8],
}

impl Step<'_> {
    fn run<O: Output>(&mut self, isa: Isa, sink: &mut [O], stores: Stores) {
        macro_rules! for_radius {
            ($($radius:literal)*) => {
                match self.blur.radius {
                    $($radius => dispatch_fused!(isa, simd => self.sum::<_, O, $radius>(simd, sink, stores)),)*
                    _ => unreachable!("`Unrolled::of` checks the radius"),
                }
            };
        }
        for_radius!(1 2 3 4 5 6)
    }

    #[inline(always)]
    fn sum<S: Lanes, O: Output, const R: usize>(
        &mut self,
        simd: S,
        sink: &mut [O],
        stores: Stores,
    ) {
        let (lanes, len, weights) = (S::f32s::LEN, self.blur.grid.row_len(), self.blur.weights);
        let (whole, window) = (len / lanes, 2 * R * CHANNELS + lanes);
        // Rows of bytes take at most a line for each vector, so their requests can come singly.
        // Bursts would stall the loop.
        let reads_bytes = self.ahead.len() <= ROWS * len;
        let mut ahead = Ahead::new(if reads_bytes { &[] } else { self.ahead }, whole / RUN);
        let (next_input, next_output) = (self.ahead.as_ptr(), sink.as_ptr_range().end.cast::<u8>());
        let mut history = self.history.chunks_mut(RUN * 2 * R * lanes);
        let runs = (0..whole).step_by(RUN).map(|first| (first * lanes, RUN.min(whole - first)));
        // A last vector overlaps the one before it.
        for (start, count) in runs.chain((len % lanes > 0).then_some((len - lanes, 1))) {
            ahead.fetch();
            let history =
                &mut history.next().expect("each run has a history")[..count * 2 * R * lanes];
            let mut rows = [&self.staged.elements[..]; ROWS];
            unroll!(row < ROWS => {
                let first = self.staged.offset(row, -(R as isize)) + start;
                rows[row] = &self.staged.elements[first..][..(count - 1) * lanes + window];
            });
            let (upper, lower) = sink[start..].split_at_mut(2 * len);
            let ((a, b), (c, d)) = (upper.split_at_mut(len), lower.split_at_mut(len));
            let run_len = count * lanes;
            let mut sink =
                [&mut a[..run_len], &mut b[..run_len], &mut c[..run_len], &mut d[..run_len]];
            for vector in 0..count.min(RUN) {
                let (at, zero) = (vector * lanes, S::f32s::splat(simd, -0.0));
                prefetch(next_input.wrapping_add(ROWS * (start + at)));
                if O::DTYPE == DType::U8 {
                    prefetch(next_output.wrapping_add(ROWS * (start + at)));
                }
                let history = &mut history[2 * R * at..][..2 * R * lanes];
                let (mut filtered, mut totals) = ([zero; ROWS], [zero; ROWS]);
                let mut windows = rows;
                unroll!(row < ROWS => { windows[row] = &rows[row][at..at + window] });
                unroll!(tap < 2 * R + 1 => {
                    add_across(simd, &windows, tap, weights[tap.abs_diff(R)], &mut filtered);
                });
                unroll!(row < 2 * R + ROWS => {
                    add_down::<S, R>(simd, row, &weights, history, &filtered, &mut totals);
                });
                O::store(simd, totals, &mut sink, at, stores);
            }
        }
    }
}

#[inline(always)]
fn add_across<S: Lanes>(
    simd: S,
    windows: &[&[f32]; ROWS],
    tap: usize,
    weight: f32,
    sums: &mut [S::f32s; ROWS],
) {
    let weight = S::f32s::splat(simd, weight);
    unroll!(row < ROWS => {
        let value = S::f32s::from_slice(simd, &windows[row][tap * CHANNELS..][..S::f32s::LEN]);
        sums[row] = value.mul_add_precise(weight, sums[row]);
    });
}

/// Adds one filtered row to the output rows that use it, and moves it up the history.
#[inline(always)]
fn add_down<S: Lanes, const R: usize>(
    simd: S,
    row: usize,
    weights: &[f32; LARGEST_RADIUS + 1],
    history: &mut [f32],
    newest: &[S::f32s; ROWS],
    totals: &mut [S::f32s; ROWS],
) {
    let lanes = S::f32s::LEN;
    let value = match row.checked_sub(2 * R) {
        Some(new) => newest[new],
        None => S::f32s::from_slice(simd, &history[row * lanes..][..lanes]),
    };
    if let Some(kept) = row.checked_sub(ROWS) {
        value.store_slice(&mut history[kept * lanes..][..lanes]);
    }
    unroll!(output < ROWS => {
        if row >= output && row - output <= 2 * R {
            let weight = S::f32s::splat(simd, weights[(row - output).abs_diff(R)]);
            totals[output] = value.mul_add_precise(weight, totals[output]);
        }
    });
}

trait Output: dali_core::Element + bytemuck::Pod {
    /// Writes a vector at `at` in each row of `sink`.
    fn store<S: Lanes>(
        simd: S,
        vectors: [S::f32s; ROWS],
        sink: &mut [&mut [Self]; ROWS],
        at: usize,
        stores: Stores,
    );
}

impl Output for u8 {
    #[inline(always)]
    fn store<S: Lanes>(
        simd: S,
        vectors: [S::f32s; ROWS],
        sink: &mut [&mut [u8]; ROWS],
        at: usize,
        _: Stores,
    ) {
        let (lanes, mut rounded) = (S::f32s::LEN, [S::i32s::splat(simd, 0); ROWS]);
        // Sums of bytes fit an integer, and the packing saturates.
        unroll!(row < ROWS => { rounded[row] = (vectors[row] + 0.5f32.next_down()).to_int() });
        let packed = simd.pack_rows(rounded);
        unroll!(row < ROWS => {
            sink[row][at..][..lanes].copy_from_slice(&packed[row][..lanes]);
        });
    }
}

impl Output for f32 {
    #[inline(always)]
    fn store<S: Lanes>(
        simd: S,
        vectors: [S::f32s; ROWS],
        sink: &mut [&mut [f32]; ROWS],
        at: usize,
        stores: Stores,
    ) {
        unroll!(row < ROWS => { f32::store_reals(simd, [vectors[row]], &mut sink[row][at..], stores) });
    }
}
