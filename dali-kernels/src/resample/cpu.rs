//! Resampling on the CPU: depth first, and then height and width in the order that sends fewer
//! rows through the pass along rows, which is the dearer one.

use std::ops::Range;

use dali_core::Result;

use super::Resampling;
use super::across::Across;
use super::weights::Weights;
use crate::filter::{Filter, Sink, Source, Tap, copy_row, planes, weighted_sum};
use crate::scratch::Scratch;
use crate::simd::Real;
use crate::{Cpu, Grid, Isa};

pub(super) struct Weighted<'a> {
    pub resampling: &'a Resampling,
    pub weights: [Weights; 3],
}

impl Filter for Weighted<'_> {
    fn output(&self) -> Grid {
        self.resampling.output()
    }

    fn write_rows<A: Real>(
        &self,
        cpu: &Cpu,
        source: Source<'_, A>,
        rows: Range<usize>,
        mut sink: Sink<'_, A>,
    ) -> Result<()> {
        let (input, output) = (self.resampling.input, self.output());
        let [along_z, along_y, along_x] = &self.weights;
        let mut resampler = PlaneResampler::new(cpu, along_y, along_x, input.channels)?;
        let (used_rows, used_len) = (along_y.used.len(), resampler.input_len);
        let blends_planes = along_z.spans.iter().any(|span| span.len > 1);
        let mut blend =
            Scratch::<A>::new(&[if blends_planes { used_rows } else { 0 }, used_len], &cpu.limits)?;

        let corner = along_y.used.start * input.row_len() + along_x.used.start * input.channels;
        for plane in planes(output, rows) {
            let volume = source.skip(plane.volume * input.volume_len() + corner);
            let sink = sink.part(plane.first * output.row_len(), plane.ys.len() * output.row_len());
            let span = along_z.spans[plane.z];
            if span.len == 1 {
                resampler.run(
                    volume.skip(span.first * input.plane_len()),
                    input.row_len(),
                    plane.ys,
                    sink,
                );
                continue;
            }
            let tap =
                |(z, weight)| Tap { offset: z * input.plane_len(), weight: A::from_f64(weight) };
            let taps: Vec<Tap<A>> = along_z.taps(plane.z).map(tap).collect();
            for (y, row) in blend.chunks_exact_mut(used_len).enumerate() {
                weighted_sum(cpu.isa, volume.skip(y * input.row_len()), &taps, Sink::Reals(row));
            }
            resampler.run(Source::Reals(&blend), used_len, plane.ys, sink);
        }
        Ok(())
    }
}

/// Resamples planes, given from the first row and column that are used.
struct PlaneResampler<'a, A> {
    isa: Isa,
    along_y: &'a Weights,
    across: Across<'a, A>,
    input_len: usize,
    output_len: usize,
    block_rows: usize,
    /// A ring of blocks of rows that have been resampled along their length.
    blocks: Scratch<A>,
    block_count: usize,
    taps: Vec<Tap<A>>,
}

impl<'a, A: Real> PlaneResampler<'a, A> {
    fn new(cpu: &Cpu, along_y: &'a Weights, along_x: &'a Weights, channels: usize) -> Result<Self> {
        let across = Across::new(cpu, along_x, channels)?;
        let block_rows = cpu.isa.lanes::<A>();
        let longest_span = along_y.spans.iter().map(|span| span.len).max().unwrap_or(1);
        let block_count =
            if adds_rows(along_y) { longest_span.div_ceil(block_rows) + 1 } else { 1 };
        Ok(Self {
            isa: cpu.isa,
            along_y,
            input_len: along_x.used.len() * channels,
            output_len: along_x.spans.len() * channels,
            block_rows,
            blocks: Scratch::new(&[block_count, block_rows, across.output_stride], &cpu.limits)?,
            block_count,
            across,
            taps: Vec::new(),
        })
    }

    fn run(&mut self, plane: Source<'_, A>, stride: usize, ys: Range<usize>, sink: Sink<'_, A>) {
        if adds_rows(self.along_y) {
            self.width_then_height(plane, stride, ys, sink);
        } else {
            self.height_then_width(plane, stride, ys, sink);
        }
    }

    fn height_then_width(
        &mut self,
        plane: Source<'_, A>,
        stride: usize,
        ys: Range<usize>,
        mut sink: Sink<'_, A>,
    ) {
        let top = self.along_y.used.start;
        for first in ys.clone().step_by(self.block_rows) {
            let block = first..ys.end.min(first + self.block_rows);
            for (y, row) in
                block.clone().zip(self.across.rows.chunks_exact_mut(self.across.input_stride))
            {
                let tap = |(row, weight)| Tap {
                    offset: (row - top) * stride,
                    weight: A::from_f64(weight),
                };
                self.taps.clear();
                self.taps.extend(self.along_y.taps(y).map(tap));
                weighted_sum(self.isa, plane, &self.taps, Sink::Reals(&mut row[..self.input_len]));
            }
            self.across.run(&mut self.blocks);
            for (y, row) in block.zip(self.blocks.chunks_exact(self.across.output_stride)) {
                copy_row(
                    self.isa,
                    Source::Reals(row),
                    sink.part((y - ys.start) * self.output_len, self.output_len),
                );
            }
        }
    }

    fn width_then_height(
        &mut self,
        plane: Source<'_, A>,
        stride: usize,
        ys: Range<usize>,
        mut sink: Sink<'_, A>,
    ) {
        let (along_y, top) = (self.along_y, self.along_y.used.start);
        let ring_rows = self.block_count * self.block_rows;
        let mut held = vec![usize::MAX; self.block_count];
        for (place, y) in ys.enumerate() {
            let span = along_y.spans[y];
            for block in (span.first - top) / self.block_rows
                ..(span.first - top + span.len).div_ceil(self.block_rows)
            {
                if std::mem::replace(&mut held[block % self.block_count], block) != block {
                    self.fill_block(plane, stride, block);
                }
            }
            let offset = |row: usize| (row - top) % ring_rows * self.across.output_stride;
            self.taps.clear();
            self.taps.extend(
                along_y
                    .taps(y)
                    .map(|(row, weight)| Tap { offset: offset(row), weight: A::from_f64(weight) }),
            );
            let row = sink.part(place * self.output_len, self.output_len);
            weighted_sum(self.isa, Source::Reals(&self.blocks), &self.taps, row);
        }
    }

    fn fill_block(&mut self, plane: Source<'_, A>, stride: usize, block: usize) {
        let rows = block * self.block_rows..self.along_y.used.len();
        for (y, row) in rows.zip(self.across.rows.chunks_exact_mut(self.across.input_stride)) {
            copy_row(self.isa, plane.skip(y * stride), Sink::Reals(&mut row[..self.input_len]));
        }
        let block_len = self.block_rows * self.across.output_stride;
        self.across.run(&mut self.blocks[block % self.block_count * block_len..][..block_len]);
    }
}

fn adds_rows(along_y: &Weights) -> bool {
    along_y.spans.len() > along_y.used.len()
}
