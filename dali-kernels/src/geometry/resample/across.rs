//! The pass along rows.
//!
//! Each output pixel has its own weights, which suits no vector along a row. So a block of rows is
//! transposed: each lane then holds one row, and all lanes share a weight. Bytes are transposed four
//! to a lane, and widened afterwards.

use std::ops::Range;

use dali_core::Result;
use fearless_simd::prelude::*;

use super::weights::Weights;
use crate::scratch::{Scratch, odd_stride};
use crate::simd::{Ahead, Lanes, MAX_LANES, Real, Rows, Vector, dispatch, store_square};
use crate::{Cpu, Isa};

/// The vectors in a column of a block. With three channels, that makes six independent sums.
const DEPTH: usize = 2;

/// Resamples blocks of rows.
pub(super) struct Across<'a, A> {
    isa: Isa,
    weights: &'a Weights,
    values: Vec<A>,
    channels: usize,
    /// Whether `rows` holds the bits of bytes, and not reals.
    pub reads_bytes: bool,
    /// The rows to resample, from the first column that is used. The caller fills them.
    pub rows: Scratch<A>,
    pub input_stride: usize,
    pub output_stride: usize,
    chunks: Vec<Chunk>,
    columns: Scratch<A>,
    results: Scratch<A>,
}

/// Some output pixels, few enough that their columns stay in the first-level cache.
struct Chunk {
    pixels: Range<usize>,
    /// The elements of the input rows that they read, from a multiple of 4.
    elements: Range<usize>,
}

pub(super) fn block_rows<A>(isa: Isa) -> usize {
    DEPTH * isa.lanes::<A>()
}

impl<'a, A: Real> Across<'a, A> {
    pub fn new(
        cpu: &Cpu,
        weights: &'a Weights,
        channels: usize,
        reads_bytes: bool,
    ) -> Result<Self> {
        let (count, used) = (weights.spans.len(), &weights.used);
        let chunk_len = if count > used.len() { 4 * MAX_LANES } else { 2 * MAX_LANES };
        let chunk = |first: usize| {
            let pixels = first..count.min(first + chunk_len);
            let spans = weights.spans[pixels.clone()].iter();
            let (start, end) = spans.fold((usize::MAX, 0), |(start, end), span| {
                (start.min(span.first), end.max(span.first + span.len))
            });
            Chunk {
                pixels,
                elements: (start - used.start) * channels / 4 * 4..(end - used.start) * channels,
            }
        };
        let chunks: Vec<Chunk> = (0..count).step_by(chunk_len).map(chunk).collect();
        let widest = chunks.iter().map(|chunk| chunk.elements.len()).max().unwrap_or(0);
        let input_stride = odd_stride(
            (used.len() * channels).div_ceil(if reads_bytes { 4 } else { 1 }) + MAX_LANES,
        );
        let block = |len| Scratch::new(&[block_rows::<A>(cpu.isa), len], &cpu.limits);
        let mut rows = block(input_stride)?;
        if !reads_bytes {
            // A short block leaves rows unfilled, and stale bytes could be denormal numbers, which are slow.
            rows.fill(A::default());
        }
        Ok(Self {
            isa: cpu.isa,
            weights,
            values: weights.values.iter().map(|&weight| A::from_f64(weight)).collect(),
            channels,
            reads_bytes,
            rows,
            input_stride,
            output_stride: odd_stride(count * channels),
            chunks,
            columns: block(widest.next_multiple_of(4 * MAX_LANES))?,
            results: block((chunk_len.min(count) * channels).next_multiple_of(MAX_LANES))?,
        })
    }

    /// Resamples `self.rows` into `output`, whose rows are `self.output_stride` apart. Meanwhile it
    /// fetches the bytes `ahead`.
    pub fn run(&mut self, output: &mut [A], ahead: &[u8]) {
        self.run_on(None, output, ahead);
    }

    /// Whether a block of rows can be read where it lies in `bytes`, with no copy to `self.rows`.
    pub fn can_read(&self, bytes: &[u8], stride: usize) -> bool {
        let read_len = self.weights.used.len() * self.channels + 4 * MAX_LANES;
        self.reads_bytes && (block_rows::<A>(self.isa) - 1) * stride + read_len <= bytes.len()
    }

    /// As [`run`](Self::run), on the bytes and stride in `input` if they are given.
    pub fn run_on(&mut self, input: Option<(&[u8], usize)>, output: &mut [A], ahead: &[u8]) {
        let mut ahead = Ahead::new(ahead, self.weights.spans.len());
        for index in 0..self.chunks.len() {
            if const { size_of::<A>() == 4 } && self.reads_bytes {
                dispatch!(self.isa, simd => self.transpose_bytes(simd, index, input));
            } else {
                dispatch!(self.isa, simd => self.transpose_reals(simd, index));
            }
            dispatch!(self.isa, simd => match self.channels {
                1 => self.combine::<_, 1>(simd, index, 1, &mut ahead),
                3 => self.combine::<_, 3>(simd, index, 3, &mut ahead),
                4 => self.combine::<_, 4>(simd, index, 4, &mut ahead),
                channels => self.combine::<_, 1>(simd, index, channels, &mut ahead),
            });
            dispatch!(self.isa, simd => self.transpose_back(simd, index, output));
        }
    }

    #[inline(always)]
    fn transpose_reals<S: Lanes>(&mut self, simd: S, chunk: usize) {
        let (lanes, stride, rows) = (Vector::<A, S>::LEN, self.input_stride, &self.rows[..]);
        let starts = self.chunks[chunk].elements.clone().step_by(lanes);
        for (at, columns) in starts.zip(self.columns.chunks_exact_mut(lanes * DEPTH * lanes)) {
            for part in 0..DEPTH {
                let square =
                    A::columns(simd, Rows::new(&rows[part * lanes * stride + at..], stride, lanes));
                store_square::<S, _>(&square, &mut columns[part * lanes..], DEPTH * lanes);
            }
        }
    }

    #[inline(always)]
    fn transpose_bytes<S: Lanes>(&mut self, simd: S, chunk: usize, input: Option<(&[u8], usize)>) {
        let (rows, stride) =
            input.unwrap_or((bytemuck::cast_slice(&self.rows), 4 * self.input_stride));
        let (lanes, columns) =
            (S::f32s::LEN, bytemuck::cast_slice_mut::<A, f32>(&mut self.columns));
        let starts = self.chunks[chunk].elements.clone().step_by(4 * lanes);
        for (at, columns) in starts.zip(columns.chunks_exact_mut(4 * lanes * DEPTH * lanes)) {
            for part in 0..DEPTH {
                let square = simd.columns(Rows::unaligned(
                    &rows[part * lanes * stride + at..],
                    stride,
                    lanes,
                ));
                for (word, columns) in
                    square.iter().zip(columns.chunks_exact_mut(4 * DEPTH * lanes))
                {
                    for byte in 0..4 {
                        let shift =
                            8 * if cfg!(target_endian = "little") { byte } else { 3 - byte } as u32;
                        let values =
                            ((word.bitcast::<S::u32s>() >> shift) & 0xFF).bitcast::<S::i32s>();
                        values
                            .to_float::<S::f32s>()
                            .store_slice(&mut columns[(byte * DEPTH + part) * lanes..][..lanes]);
                    }
                }
            }
        }
    }

    /// Sums the columns of each output pixel, `N` channels at a time.
    #[inline(always)]
    fn combine<S: Lanes, const N: usize>(
        &mut self,
        simd: S,
        chunk: usize,
        channels: usize,
        ahead: &mut Ahead<'_>,
    ) {
        let (lanes, Chunk { pixels, elements }) = (Vector::<A, S>::LEN, &self.chunks[chunk]);
        let (column_len, columns) = (DEPTH * lanes, &self.columns[..]);
        let (pixel_len, before) =
            (channels * column_len, self.weights.used.start * channels + elements.start);
        for (span, result) in
            self.weights.spans[pixels.clone()].iter().zip(self.results.chunks_exact_mut(pixel_len))
        {
            ahead.fetch();
            let weights = &self.values[span.weights..][..span.len];
            let pixels =
                &columns[(span.first * channels - before) * column_len..][..span.len * pixel_len];
            for (group, result) in result.chunks_exact_mut(N * column_len).enumerate() {
                let mut totals = [[Vector::<A, S>::splat(simd, A::from_f64(-0.0)); DEPTH]; N];
                for (pixel, &weight) in pixels.chunks_exact(pixel_len).zip(weights) {
                    let pixel = &pixel[group * N * column_len..][..N * column_len];
                    let weight = Vector::<A, S>::splat(simd, weight);
                    for (place, total) in totals.as_flattened_mut().iter_mut().enumerate() {
                        *total = Vector::<A, S>::from_slice(simd, &pixel[place * lanes..][..lanes])
                            .mul_add_precise(weight, *total);
                    }
                }
                for (place, total) in totals.as_flattened().iter().enumerate() {
                    total.store_slice(&mut result[place * lanes..][..lanes]);
                }
            }
        }
    }

    #[inline(always)]
    fn transpose_back<S: Lanes>(&self, simd: S, chunk: usize, output: &mut [A]) {
        let (lanes, stride, pixels) =
            (Vector::<A, S>::LEN, self.output_stride, &self.chunks[chunk].pixels);
        for part in 0..DEPTH {
            let starts = (pixels.start * self.channels..pixels.end * self.channels).step_by(lanes);
            for (at, results) in starts.zip(self.results.chunks_exact(lanes * DEPTH * lanes)) {
                let square =
                    A::columns(simd, Rows::new(&results[part * lanes..], DEPTH * lanes, lanes));
                store_square::<S, _>(&square, &mut output[part * lanes * stride + at..], stride);
            }
        }
    }
}
