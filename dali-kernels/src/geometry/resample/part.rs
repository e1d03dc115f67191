//! A window of a resampled image, made from only the input that it needs.

use std::ops::Range;

use dali_core::{DType, Limits, Result};

use super::Resampling;
use super::cpu::{PlaneResampler, Weighted};
use super::weights::Weights;
use crate::rows::{self, BAND_ELEMENTS, Sink, Source};
use crate::scratch::Scratch;
use crate::simd::Stores;
use crate::{Cpu, Grid, View, ViewMut};

/// Rows that are handed on at once, while they are in the first-level cache.
const BAND_ROWS: usize = 16;

/// The resampling of a window of one plane of bytes. It gives the bits that the whole has there.
pub struct Part {
    filter: Weighted,
    needed: [Range<usize>; 2],
}

impl Part {
    /// For rows and columns of the output, which are not empty.
    pub fn new(whole: &Resampling, window: [Range<usize>; 2], limits: &Limits) -> Result<Self> {
        let [rows, columns] = window;
        let along = |axis: usize, outputs| {
            Weights::new(&whole.axes[axis], outputs, whole.input.size[axis], limits)
        };
        let mut weights = [along(0, 0..1)?, along(1, rows)?, along(2, columns)?];
        let [_, rows, columns] = weights.each_mut().map(Weights::rebase);
        let input = Grid { size: [1, rows.len(), columns.len()], ..whole.input };
        let filter = Weighted { input, weights, width_first: whole.goes_width_first(DType::U8) };
        Ok(Self { filter, needed: [rows, columns] })
    }

    /// The rows and columns of the input that it reads.
    pub fn needed(&self) -> [Range<usize>; 2] {
        self.needed.clone()
    }

    /// Resamples `input`, which starts at the first needed pixel and has rows `width` pixels apart.
    pub fn run(
        &mut self,
        cpu: &Cpu,
        input: &[u8],
        width: usize,
        output: ViewMut<'_>,
    ) -> Result<()> {
        self.filter.input.size[2] = width;
        rows::run(&self.filter, cpu, View { dtype: DType::U8, bytes: input }, output)
    }

    /// As [`run`](Self::run) into bytes, but gives bands of rows to `take` and keeps none.
    pub fn run_in_bands(
        &mut self,
        cpu: &Cpu,
        input: &[u8],
        width: usize,
        take: &mut dyn FnMut(Range<usize>, &[u8]),
    ) -> Result<()> {
        let output = self.filter.output();
        let (height, row_len) = (output.size[1], output.row_len());
        if input.len().max(output.len()) > BAND_ELEMENTS {
            let mut whole = Scratch::<u8>::new(&output.shape(), &cpu.limits)?;
            self.run(cpu, input, width, ViewMut::new(DType::U8, &mut whole))?;
            take(0..height, &whole);
            return Ok(());
        }
        let mut band = Scratch::<u8>::new(&[BAND_ROWS, row_len], &cpu.limits)?;
        let mut resampler = PlaneResampler::<f32>::new(cpu, &self.filter, true, Stores::CACHED)?;
        for first in (0..height).step_by(BAND_ROWS) {
            let rows = first..height.min(first + BAND_ROWS);
            let band = &mut band[..rows.len() * row_len];
            resampler.run(
                Source::Bytes(input),
                width * output.channels,
                rows.clone(),
                Sink::Bytes(band),
            );
            take(rows, band);
        }
        Ok(())
    }
}
