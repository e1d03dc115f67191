//! The pass along rows.
//!
//! Each output pixel has its own weights, which suits no vector along a row. So a block of rows is
//! transposed: each lane then holds one row, and all lanes share a weight.

use dali_core::Result;
use fearless_simd::prelude::*;

use super::weights::Weights;
use crate::scratch::Scratch;
use crate::simd::{Lanes, MAX_LANES, Real, Vector, dispatch};
use crate::{Cpu, Isa};

/// Resamples blocks of as many rows as a vector has lanes.
pub(super) struct Across<'a, A> {
    isa: Isa,
    weights: &'a Weights,
    values: Vec<A>,
    channels: usize,
    /// The rows to resample, from the first column that is used. The caller fills them.
    pub rows: Scratch<A>,
    pub input_stride: usize,
    pub output_stride: usize,
    columns: Scratch<A>,
    results: Scratch<A>,
}

impl<'a, A: Real> Across<'a, A> {
    pub fn new(cpu: &Cpu, weights: &'a Weights, channels: usize) -> Result<Self> {
        let (input_stride, output_stride) =
            (stride(weights.used.len() * channels), stride(weights.spans.len() * channels));
        let block = |stride| Scratch::new(&[cpu.isa.lanes::<A>(), stride], &cpu.limits);
        let values = weights.values.iter().map(|&weight| A::from_f64(weight)).collect();
        let (mut rows, columns, results) =
            (block(input_stride)?, block(input_stride)?, block(output_stride)?);
        // A short block leaves rows unfilled, and stale bytes could be denormal numbers, which are slow.
        rows.fill(A::default());
        Ok(Self {
            isa: cpu.isa,
            weights,
            values,
            channels,
            rows,
            input_stride,
            output_stride,
            columns,
            results,
        })
    }

    /// Resamples `self.rows` into `output`, whose rows are `self.output_stride` apart.
    pub fn run(&mut self, output: &mut [A]) {
        dispatch!(self.isa, simd => self.run_on(simd, output));
    }

    #[inline(always)]
    fn run_on<S: Lanes>(&mut self, simd: S, output: &mut [A]) {
        let lanes = Vector::<A, S>::LEN;
        let (rows, columns) = (&self.rows[..], &mut self.columns[..]);
        for at in (0..self.weights.used.len() * self.channels).step_by(lanes) {
            transpose(simd, &rows[at..], self.input_stride, &mut columns[at * lanes..], lanes);
        }
        match self.channels {
            3 => self.combine::<S, 3>(simd, 3),
            4 => self.combine::<S, 4>(simd, 4),
            channels => self.combine::<S, 1>(simd, channels),
        }
        let results = &self.results[..];
        for at in (0..self.weights.spans.len() * self.channels).step_by(lanes) {
            transpose(simd, &results[at * lanes..], lanes, &mut output[at..], self.output_stride);
        }
    }

    /// Sums the columns of each output pixel, `N` channels at a time.
    #[inline(always)]
    fn combine<S: Lanes, const N: usize>(&mut self, simd: S, channels: usize) {
        let lanes = Vector::<A, S>::LEN;
        let (pixel_len, columns) = (channels * lanes, &self.columns[..]);
        for (span, result) in
            self.weights.spans.iter().zip(self.results.chunks_exact_mut(pixel_len))
        {
            let weights = &self.values[span.weights..][..span.len];
            let pixels = &columns[(span.first - self.weights.used.start) * pixel_len..]
                [..span.len * pixel_len];
            for (group, result) in result.chunks_exact_mut(N * lanes).enumerate() {
                let mut totals = [Vector::<A, S>::splat(simd, A::from_f64(-0.0)); N];
                for (tap, &weight) in weights.iter().enumerate() {
                    let pixel = &pixels[tap * pixel_len + group * N * lanes..][..N * lanes];
                    let weight = Vector::<A, S>::splat(simd, weight);
                    for (channel, total) in totals.iter_mut().enumerate() {
                        let column =
                            Vector::<A, S>::from_slice(simd, &pixel[channel * lanes..][..lanes]);
                        *total = column.mul_add_precise(weight, *total);
                    }
                }
                for (channel, total) in totals.iter().enumerate() {
                    total.store_slice(&mut result[channel * lanes..][..lanes]);
                }
            }
        }
    }
}

/// An odd number of cache lines, so that the rows of a block fall into different cache sets.
fn stride(len: usize) -> usize {
    (len.div_ceil(MAX_LANES) | 1) * MAX_LANES
}

/// Transposes one square of lanes by lanes elements.
#[inline(always)]
fn transpose<S: Lanes, A: Real>(
    simd: S,
    from: &[A],
    from_stride: usize,
    to: &mut [A],
    to_stride: usize,
) {
    let lanes = Vector::<A, S>::LEN;
    let mut square = [Vector::<A, S>::splat(simd, A::default()); MAX_LANES];
    for (row, vector) in square[..lanes].iter_mut().enumerate() {
        *vector = Vector::<A, S>::from_slice(simd, &from[row * from_stride..][..lanes]);
    }
    // A perfect shuffle rotates the bits of an element's index by one, so log2(lanes) of them
    // swap row and column. Written as a loop, they would not stay in registers.
    square = shuffle::<S, A>(square);
    if lanes >= 4 {
        square = shuffle::<S, A>(square);
    }
    if lanes >= 8 {
        square = shuffle::<S, A>(square);
    }
    if lanes >= 16 {
        square = shuffle::<S, A>(square);
    }
    for (row, vector) in square[..lanes].iter().enumerate() {
        vector.store_slice(&mut to[row * to_stride..][..lanes]);
    }
}

#[inline(always)]
fn shuffle<S: Lanes, A: Real>(square: [Vector<A, S>; MAX_LANES]) -> [Vector<A, S>; MAX_LANES] {
    let (half, mut shuffled) = (Vector::<A, S>::LEN / 2, square);
    for row in 0..half {
        (shuffled[2 * row], shuffled[2 * row + 1]) = square[row].interleave(square[row + half]);
    }
    shuffled
}
