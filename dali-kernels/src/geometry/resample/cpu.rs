//! Resampling on the CPU: depth first, and then height and width in the cheaper order.

use std::ops::Range;

use dali_core::Result;

use super::across::{Across, block_rows};
use super::fixed::FixedResampler;
use super::weights::Weights;
use crate::rows::{Filter, Sink, Source, Tap, copy_row, final_sum, planes, weighted_sum};
use crate::scratch::{Scratch, odd_stride};
use crate::simd::{Real, Stores};
use crate::{Cpu, Grid, Isa};

pub(super) struct Weighted {
    pub input: Grid,
    pub weights: [Weights; 3],
    /// The order decides the last bits, so it must not depend on the machine or on a window.
    pub width_first: bool,
    /// Whether bytes go to bytes in fixed point. The same holds of this.
    pub is_fixed: bool,
}

impl Weighted {
    pub fn output(&self) -> Grid {
        Grid { size: self.weights.each_ref().map(|along| along.spans.len()), ..self.input }
    }
}

impl<A: Real> Filter<A> for Weighted {
    fn output(&self) -> Grid {
        self.output()
    }

    fn write_rows(
        &self,
        cpu: &Cpu,
        source: Source<'_, A>,
        rows: Range<usize>,
        mut sink: Sink<'_, A>,
        stores: Stores,
    ) -> Result<()> {
        let (input, output) = (self.input, self.output());
        let [along_z, along_y, along_x] = &self.weights;
        let corner = along_y.used.start * input.row_len() + along_x.used.start * input.channels;
        if self.is_fixed
            && let (Source::Bytes(from), Sink::Bytes(to)) = (source, &mut sink)
        {
            let mut resampler = FixedResampler::new(cpu, &self.weights, input.channels)?;
            return planes(output, rows).try_for_each(|plane| {
                let from = &from[plane.volume * input.volume_len() + corner..];
                resampler.run(from, input.row_len(), plane.ys.clone(), &mut |ys, band| {
                    let start = (plane.first + ys.start - plane.ys.start) * output.row_len();
                    stores.copy_out(cpu.isa, band, &mut to[start..][..band.len()]);
                })
            });
        }
        let blends_planes = along_z.longest > 1;
        let reads_bytes = matches!(source, Source::Bytes(_)) && !blends_planes;
        let mut resampler = PlaneResampler::new(cpu, self, reads_bytes, stores)?;
        let (used_rows, used_len) = (along_y.used.len(), resampler.input_len);
        let mut blend =
            Scratch::<A>::new(&[if blends_planes { used_rows } else { 0 }, used_len], &cpu.limits)?;

        for plane in planes(output, rows) {
            let volume = source.skip(plane.volume * input.volume_len() + corner);
            let sink = sink.part(plane.first * output.row_len(), plane.ys.len() * output.row_len());
            let span = along_z.spans[plane.z];
            resampler.forget();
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
    width_first: bool,
    across: Across<'a, A>,
    input_len: usize,
    output_len: usize,
    block_rows: usize,
    /// A ring of blocks of rows that have been resampled along their length.
    blocks: Scratch<A>,
    /// Which block of the plane each place in the ring has.
    held: Vec<usize>,
    taps: Vec<Tap<A>>,
    stores: Stores,
}

impl<'a, A: Real> PlaneResampler<'a, A> {
    pub fn new(cpu: &Cpu, filter: &'a Weighted, reads_bytes: bool, stores: Stores) -> Result<Self> {
        let ([_, along_y, along_x], channels) = (&filter.weights, filter.input.channels);
        let across = Across::new(cpu, along_x, channels, reads_bytes && filter.width_first)?;
        let block_rows = block_rows::<A>(cpu.isa);
        let block_count =
            if filter.width_first { (along_y.longest - 1).div_ceil(block_rows) + 1 } else { 1 };
        let output_len = along_x.spans.len() * channels;
        Ok(Self {
            isa: cpu.isa,
            along_y,
            width_first: filter.width_first,
            across,
            input_len: along_x.used.len() * channels,
            output_len,
            block_rows,
            blocks: Scratch::new(&[block_count, block_rows, odd_stride(output_len)], &cpu.limits)?,
            held: vec![usize::MAX; block_count],
            taps: Vec::new(),
            stores,
        })
    }

    /// Prepares for another plane.
    fn forget(&mut self) {
        self.held.fill(usize::MAX);
    }

    pub fn run(
        &mut self,
        plane: Source<'_, A>,
        stride: usize,
        ys: Range<usize>,
        sink: Sink<'_, A>,
    ) {
        if self.width_first {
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
        let (across, top) = (&mut self.across, self.along_y.used.start);
        for first in ys.clone().step_by(self.block_rows) {
            let block = first..ys.end.min(first + self.block_rows);
            for (y, row) in block.clone().zip(across.rows.chunks_exact_mut(across.input_stride)) {
                let tap = |(row, weight)| Tap {
                    offset: (row - top) * stride,
                    weight: A::from_f64(weight),
                };
                self.taps.clear();
                self.taps.extend(self.along_y.taps(y).map(tap));
                weighted_sum(self.isa, plane, &self.taps, Sink::Reals(&mut row[..self.input_len]));
            }
            across.run(&mut self.blocks, &[]);
            for (y, row) in block.zip(self.blocks.chunks_exact(across.output_stride)) {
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
        let (ring_rows, ring_stride) =
            (self.held.len() * self.block_rows, odd_stride(self.output_len));
        // The rows of a block are a power of two.
        let shift = self.block_rows.ilog2();
        for (place, y) in ys.enumerate() {
            let span = along_y.spans[y];
            let first = span.first - top;
            for block in first >> shift..=(first + span.len - 1) >> shift {
                if !self.held.contains(&block) {
                    self.fill_block(plane, stride, block);
                }
            }
            let mut slot = first % ring_rows;
            self.taps.clear();
            self.taps.extend(along_y.taps(y).map(|(_, weight)| {
                let offset = slot * ring_stride;
                slot = if slot + 1 == ring_rows { 0 } else { slot + 1 };
                Tap { offset, weight: A::from_f64(weight) }
            }));
            let row = sink.part(place * self.output_len, self.output_len);
            final_sum(self.isa, Source::Reals(&self.blocks), &self.taps, row, self.stores);
        }
    }

    fn fill_block(&mut self, plane: Source<'_, A>, stride: usize, block: usize) {
        let (place, len) = (block % self.held.len(), self.blocks.len() / self.held.len());
        self.held[place] = block;
        let rows = block * self.block_rows..self.along_y.used.len();
        let output = &mut self.blocks[place * len..][..len];
        let (across, len) = (&mut self.across, self.input_len);
        // Most of a narrow window's rows would be fetched in vain.
        let fetched = if 2 * len > stride {
            rows.len().saturating_sub(self.block_rows).min(self.block_rows)
        } else {
            0
        };
        let ahead = plane.bytes_of((rows.start + self.block_rows) * stride, fetched * stride);
        if let Source::Bytes(bytes) = plane.skip(rows.start * stride)
            && across.can_read(bytes, stride)
        {
            return across.run_on(Some((bytes, stride)), output, ahead);
        }
        for (y, row) in rows.zip(across.rows.chunks_exact_mut(across.input_stride)) {
            match plane.skip(y * stride) {
                Source::Bytes(bytes) if across.reads_bytes => {
                    bytemuck::cast_slice_mut(row)[..len].copy_from_slice(&bytes[..len])
                }
                source => copy_row(self.isa, source, Sink::Reals(&mut row[..len])),
            }
        }
        across.run(output, ahead);
    }
}
