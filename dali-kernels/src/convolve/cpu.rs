//! Convolution on the CPU. Each input row is filtered along its length once, into a ring of rows,
//! and each output row is one weighted sum over the rings of all terms.

use std::ops::Range;

use dali_core::Result;

use super::{Convolution, reflect};
use crate::filter::{Filter, Sink, Source, Tap, planes, weighted_sum};
use crate::scratch::Scratch;
use crate::simd::{MAX_LANES, Real};
use crate::{Cpu, Grid};

impl Filter for Convolution {
    fn output(&self) -> Grid {
        self.grid
    }

    fn write_rows<A: Real>(
        &self,
        cpu: &Cpu,
        source: Source<'_, A>,
        rows: Range<usize>,
        mut sink: Sink<'_, A>,
    ) -> Result<()> {
        let grid = self.grid;
        let ([depth, height, _], row_len) = (grid.size, grid.row_len());
        let reach = self.radius(1);
        let ring_rows = height.min(2 * reach + 1);
        let stride = row_len.next_multiple_of(MAX_LANES);
        let mut rings = Scratch::<A>::new(&[self.terms.len(), ring_rows, stride], &cpu.limits)?;
        let mut row = BorderedRow::<A>::new(cpu, grid, self.radius(2))?;

        let along_x = |term: &super::Term| taps(&term[2], |shift| row.offset(shift)).collect();
        let x_taps: Vec<Vec<Tap<A>>> = self.terms.iter().map(along_x).collect();
        let mut z_taps = vec![Vec::new(); self.terms.len()];
        let mut y_taps = Vec::new();
        for plane in planes(grid, rows) {
            let volume = source.skip(plane.volume * grid.volume_len());
            for (z_taps, term) in z_taps.iter_mut().zip(&self.terms) {
                z_taps.clear();
                z_taps.extend(taps(&term[0], |shift| {
                    reflect(plane.z as isize + shift, depth) * grid.plane_len()
                }));
            }
            let mut filtered = plane.ys.start.saturating_sub(reach);
            for (place, y) in (plane.first..).zip(plane.ys) {
                while filtered < height.min(y + reach + 1) {
                    for (index, term) in self.terms.iter().enumerate() {
                        if index == 0 || term[0] != self.terms[index - 1][0] {
                            row.load(cpu, volume.skip(filtered * row_len), &z_taps[index]);
                        }
                        let slot = &mut rings
                            [(index * ring_rows + filtered % ring_rows) * stride..][..row_len];
                        weighted_sum(
                            cpu.isa,
                            Source::Reals(&row.elements),
                            &x_taps[index],
                            Sink::Reals(slot),
                        );
                    }
                    filtered += 1;
                }
                y_taps.clear();
                for (index, term) in self.terms.iter().enumerate() {
                    let slot =
                        |shift| index * ring_rows + reflect(y as isize + shift, height) % ring_rows;
                    y_taps.extend(taps(&term[1], |shift| slot(shift) * stride));
                }
                weighted_sum(
                    cpu.isa,
                    Source::Reals(&rings),
                    &y_taps,
                    sink.part(place * row_len, row_len),
                );
            }
        }
        Ok(())
    }
}

/// The centre of `window` and its other weights that are not zero, placed by `offset`.
fn taps<A: Real>(window: &[f64], offset: impl Fn(isize) -> usize) -> impl Iterator<Item = Tap<A>> {
    let shifts = -(window.len() as isize / 2)..;
    let used = shifts.zip(window).filter(|&(shift, &weight)| shift == 0 || weight != 0.0);
    used.map(move |(shift, &weight)| Tap { offset: offset(shift), weight: A::from_f64(weight) })
}

/// One row with `border` reflected pixels at each end.
struct BorderedRow<A> {
    elements: Scratch<A>,
    /// Where pixel 0 is: past the border, and aligned.
    origin: usize,
    border: usize,
    grid: Grid,
}

impl<A: Real> BorderedRow<A> {
    fn new(cpu: &Cpu, grid: Grid, border: usize) -> Result<Self> {
        let origin = (border * grid.channels).next_multiple_of(MAX_LANES);
        Ok(Self {
            elements: Scratch::new(&[2 * origin + grid.row_len()], &cpu.limits)?,
            origin,
            border,
            grid,
        })
    }

    fn offset(&self, x: isize) -> usize {
        self.origin.wrapping_add_signed(x * self.grid.channels as isize)
    }

    fn load(&mut self, cpu: &Cpu, source: Source<'_, A>, z_taps: &[Tap<A>]) {
        let (origin, width, channels) = (self.origin, self.grid.size[2], self.grid.channels);
        let elements = &mut self.elements[..];
        weighted_sum(
            cpu.isa,
            source,
            z_taps,
            Sink::Reals(&mut elements[origin..][..width * channels]),
        );
        for distance in 1..=self.border as isize {
            for x in [-distance, width as isize - 1 + distance] {
                let (from, to) = (
                    origin + reflect(x, width) * channels,
                    origin.wrapping_add_signed(x * channels as isize),
                );
                (0..channels).for_each(|channel| elements[to + channel] = elements[from + channel]);
            }
        }
    }
}
