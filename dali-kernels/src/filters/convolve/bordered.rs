//! Rows with reflected pixels at each end.

use bytemuck::Pod;
use dali_core::{Element, Result};

use super::reflect;
use crate::rows::{Sink, Source, Tap, weighted_sum};
use crate::scratch::{Scratch, odd_stride};
use crate::simd::{MAX_LANES, Real};
use crate::{Cpu, Grid};

pub(super) struct BorderedRows<A> {
    pub elements: Scratch<A>,
    stride: usize,
    /// Where pixel 0 is in a row: past the border, and aligned.
    origin: usize,
    /// For each pixel of the borders, where it comes from and where it is.
    mirrored: Vec<(usize, usize)>,
    grid: Grid,
}

impl<A: Element + Pod> BorderedRows<A> {
    pub fn new(cpu: &Cpu, grid: Grid, rows: usize, border: usize) -> Result<Self> {
        let origin = (border * grid.channels).next_multiple_of(MAX_LANES);
        let (width, stride) = (grid.size[2], odd_stride(2 * origin + grid.row_len()));
        let elements = Scratch::new(&[rows, stride], &cpu.limits)?;
        let at = |x: isize| origin.wrapping_add_signed(x * grid.channels as isize);
        let outside =
            (1..=border as isize).flat_map(|distance| [-distance, width as isize - 1 + distance]);
        let mirrored = outside.map(|x| (at(reflect(x, width) as isize), at(x))).collect();
        Ok(Self { elements, stride, origin, mirrored, grid })
    }

    pub fn offset(&self, row: usize, x: isize) -> usize {
        (row * self.stride + self.origin).wrapping_add_signed(x * self.grid.channels as isize)
    }

    /// The first two rows, without their borders.
    pub fn pair_mut(&mut self) -> [&mut [A]; 2] {
        let (first, second) = self.elements[self.origin..].split_at_mut(self.stride);
        [first, second].map(|row| &mut row[..self.grid.row_len()])
    }

    /// Fills the borders of `row`.
    pub fn mirror(&mut self, row: usize) {
        let elements = &mut self.elements[row * self.stride..];
        for &(from, to) in &self.mirrored {
            (0..self.grid.channels)
                .for_each(|channel| elements[to + channel] = elements[from + channel]);
        }
    }
}

impl<A: Real> BorderedRows<A> {
    pub fn load(&mut self, cpu: &Cpu, row: usize, source: Source<'_, A>, z_taps: &[Tap<A>]) {
        let inside = &mut self.elements[row * self.stride + self.origin..][..self.grid.row_len()];
        weighted_sum(cpu.isa, source, z_taps, Sink::Reals(inside));
        self.mirror(row);
    }
}
