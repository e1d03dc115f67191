//! A weighted sum of each element's neighbours.

use dali_core::{DType, Result};

use super::{Neighborhood, Outside};
use crate::rows::{Sink, Source, Tap, weighted_sum};
use crate::scratch::Scratch;
use crate::simd::Real;
use crate::tensors::cast::{narrow, widen};
use crate::{Cpu, Grid, View, ViewMut};

/// A neighbourhood, for the weights that come with it in row-major order.
#[derive(Clone, Debug)]
pub struct Correlation {
    pub(super) neighborhood: Neighborhood,
    pub(super) frames: usize,
    /// Its weights, unless they come as data.
    pub(super) own: Option<Vec<f32>>,
    /// Whether the outermost pixels stay as they are.
    pub(super) copies_edges: bool,
}

impl Correlation {
    /// Its weights and its fill value are given when it runs, each once or for each of `frames`.
    pub fn new(neighborhood: Neighborhood, frames: usize) -> Self {
        Self { neighborhood, frames, own: None, copies_edges: false }
    }

    /// It takes no other weights.
    pub fn with_weights(neighborhood: Neighborhood, weights: Vec<f32>) -> Self {
        assert_eq!(weights.len(), neighborhood.window.iter().product::<usize>());
        Self { own: Some(weights), ..Self::new(neighborhood, 1) }
    }

    /// Multiplies each pixel's distance from Pillow's `SMOOTH` filter by `factor`. It takes no weights.
    pub fn sharpening(input: Grid, factor: f32) -> Self {
        let mut weights = [(1.0 - factor) / 13.0; 9];
        weights[4] = 1.0 - 8.0 * weights[0];
        Self {
            neighborhood: Neighborhood::centred(input, [1, 3, 3], Outside::Clamped),
            frames: 1,
            own: Some(weights.into()),
            copies_edges: true,
        }
    }

    /// `fill` has elements of the input's type. Without one, it is 0.
    pub fn run(
        &self,
        cpu: &Cpu,
        input: View<'_>,
        weights: &[f32],
        fill: Option<&[u8]>,
        mut output: ViewMut<'_>,
    ) -> Result<()> {
        if output.bytes.is_empty() {
            return Ok(());
        }
        let weights = self.own.as_deref().unwrap_or(weights);
        let fill = fill.unwrap_or(&[0; 8][..input.dtype.size()]);
        let mut one = self.neighborhood;
        one.input.volumes /= self.frames;
        let (from_len, to_len) = (one.input.len(), one.output_grid().len());
        let weights = weights.chunks(one.window.iter().product()).cycle();
        let own = weights.zip(fill.chunks(input.dtype.size()).cycle()).take(self.frames);
        for (frame, (weights, fill)) in own.enumerate() {
            let (from, to) =
                (input.part(frame * from_len, from_len), output.part(frame * to_len, to_len));
            match one.box_weight(weights, from.dtype, to.dtype) {
                Some(weight) => one.box_sum(cpu, from, weight, fill, to)?,
                None if f32::holds(input.dtype) => {
                    Self::run_in::<f32>(&one, cpu, from, weights, fill, to)?
                }
                None => Self::run_in::<f64>(&one, cpu, from, weights, fill, to)?,
            }
        }
        if self.copies_edges {
            self.copy_edges(input, output);
        }
        Ok(())
    }

    fn run_in<A: Real>(
        around: &Neighborhood,
        cpu: &Cpu,
        input: View<'_>,
        weights: &[f32],
        fill: &[u8],
        mut output: ViewMut<'_>,
    ) -> Result<()> {
        let (row_len, stride) = (around.output_grid().row_len(), around.padded_row_len());
        let mut reals = Scratch::<A>::new(&around.band_shape(), &cpu.limits)?;
        let mut sums = Scratch::<A>::new(&[row_len], &cpu.limits)?;
        let tap =
            |(offset, &weight): (usize, &f32)| Tap { offset, weight: A::from_f64(weight.into()) };
        // A weight of 0 still passes on a NaN, which only floats have.
        let counts = |&(offset, &weight): &(usize, &f32)| {
            weight != 0.0 || input.dtype.is_float() || offset == 0
        };
        let taps: Vec<Tap<A>> = around.offsets().zip(weights).filter(counts).map(tap).collect();
        around.in_bands(cpu, input, fill, &mut |band| {
            widen(cpu.isa, band.elements.part(0, reals.len()), &mut reals);
            for (place, row) in band.rows.enumerate() {
                let (source, to) =
                    (Source::Reals(&reals[place * stride..]), output.part(row * row_len, row_len));
                if to.dtype == DType::U8 {
                    weighted_sum(cpu.isa, source, &taps, Sink::Bytes(to.bytes));
                } else {
                    weighted_sum(cpu.isa, source, &taps, Sink::Reals(&mut sums));
                    narrow(cpu.isa, &sums, to);
                }
            }
        })
    }

    fn copy_edges(&self, input: View<'_>, output: ViewMut<'_>) {
        let (grid, size) = (self.neighborhood.input, input.dtype.size());
        let (height, pixel, len) = (grid.size[1], grid.channels * size, grid.row_len() * size);
        for (row, (to, from)) in
            output.bytes.chunks_mut(len).zip(input.bytes.chunks(len)).enumerate()
        {
            let left = if row % height == 0 || row % height == height - 1 { len } else { pixel };
            to[..left].copy_from_slice(&from[..left]);
            to[len - pixel..].copy_from_slice(&from[len - pixel..]);
        }
    }
}
