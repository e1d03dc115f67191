//! A window of a resampled image, made from only the input that it needs.

use std::ops::Range;

use dali_core::{DType, Limits, Result};

use super::Resampling;
use super::cpu::Weighted;
use super::fixed::FixedResampler;
use super::weights::Weights;
use crate::rows::{self, BAND_ELEMENTS};
use crate::scratch::Scratch;
use crate::{Cpu, Grid, View, ViewMut};

/// The resampling of a window of one plane of bytes. It gives the bits that the whole has there.
pub struct Part {
    filter: Weighted,
    needed: [Range<usize>; 2],
}

impl Part {
    /// For rows and columns of the output, which are not empty.
    pub fn new(whole: &Resampling, window: [Range<usize>; 2], limits: &Limits) -> Result<Self> {
        let mut weights = whole.weights_of(window, limits)?;
        let [_, rows, columns] = weights.each_mut().map(Weights::rebase);
        let input = Grid { size: [1, rows.len(), columns.len()], ..whole.input };
        let (width_first, is_fixed) =
            (whole.goes_width_first(DType::U8), whole.suits_fixed_point());
        let filter = Weighted { input, weights, width_first, is_fixed };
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
        let rows = 0..output.size[1];
        let read = self.needed[0].len() * self.needed[1].len() * output.channels;
        if self.filter.is_fixed && read.max(output.len()) <= BAND_ELEMENTS {
            let mut resampler = FixedResampler::new(cpu, &self.filter.weights, output.channels)?;
            return resampler.run(input, width * output.channels, rows, take);
        }
        let mut whole = Scratch::<u8>::new(&output.shape(), &cpu.limits)?;
        self.run(cpu, input, width, ViewMut::new(DType::U8, &mut whole))?;
        take(rows, &whole);
        Ok(())
    }
}
