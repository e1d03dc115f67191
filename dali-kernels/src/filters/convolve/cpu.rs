//! Convolution on the CPU. Each input row is filtered along its length once, into a ring of rows,
//! and each output row is one weighted sum over the rings of all terms.

use std::ops::Range;

use dali_core::Result;

use super::bordered::BorderedRows;
use super::{Convolution, reflect};
use crate::rows::{
    Filter, SHARED_ROWS, SharedTap, Sink, Source, Tap, final_sum, planes, shared_sum, weighted_sum,
};
use crate::scratch::{Scratch, odd_stride};
use crate::simd::{Real, Stores};
use crate::{Cpu, Grid};

impl<A: Real> Filter<A> for Convolution {
    fn output(&self) -> Grid {
        self.grid
    }

    fn write_rows(
        &self,
        cpu: &Cpu,
        source: Source<'_, A>,
        rows: Range<usize>,
        mut sink: Sink<'_, A>,
        stores: Stores,
    ) -> Result<()> {
        let grid = self.grid;
        let ([depth, height, _], row_len) = (grid.size, grid.row_len());
        let reach = self.radius(1);
        let ring_rows = height.min(2 * reach + SHARED_ROWS);
        let stride = odd_stride(row_len);
        let mut rings = Scratch::<A>::new(&[self.terms.len(), ring_rows, stride], &cpu.limits)?;
        let mut row = BorderedRows::<A>::new(cpu, grid, 1, self.radius(2))?;

        let along_x = |term: &super::Term| taps(&term[2], |shift| row.offset(0, shift)).collect();
        let x_taps: Vec<Vec<Tap<A>>> = self.terms.iter().map(along_x).collect();
        let mut z_taps = vec![Vec::new(); self.terms.len()];
        let (mut y_taps, can_share) = (Vec::new(), SharedTap::<A>::suits(cpu.isa, row_len));
        let (shared_rows, mut shared_taps) = self.shared_taps::<A>();
        for plane in planes(grid, rows) {
            let volume = source.skip(plane.volume * grid.volume_len());
            for (z_taps, term) in z_taps.iter_mut().zip(&self.terms) {
                z_taps.clear();
                z_taps.extend(taps(&term[0], |shift| {
                    reflect(plane.z as isize + shift, depth) * grid.plane_len()
                }));
            }
            let mut filtered = plane.ys.start.saturating_sub(reach);
            let mut y = plane.ys.start;
            while y < plane.ys.end {
                let count =
                    if can_share && y + SHARED_ROWS <= plane.ys.end { SHARED_ROWS } else { 1 };
                while filtered < height.min(y + reach + count) {
                    for (index, term) in self.terms.iter().enumerate() {
                        if index == 0 || term[0] != self.terms[index - 1][0] {
                            row.load(cpu, 0, volume.skip(filtered * row_len), &z_taps[index]);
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
                let offset = |term: usize, shift: isize| {
                    (term * ring_rows + reflect(y as isize + shift, height) % ring_rows) * stride
                };
                let sink = sink.part((plane.first + y - plane.ys.start) * row_len, count * row_len);
                if count == SHARED_ROWS {
                    for (tap, &(term, shift)) in shared_taps.iter_mut().zip(&shared_rows) {
                        tap.offset = offset(term, shift);
                    }
                    let ahead = volume
                        .bytes_of(plane.z * grid.plane_len() + filtered * row_len, count * row_len);
                    shared_sum(cpu.isa, &rings, &shared_taps, sink, stores, ahead);
                } else {
                    y_taps.clear();
                    for (index, term) in self.terms.iter().enumerate() {
                        y_taps.extend(taps(&term[1], |shift| offset(index, shift)));
                    }
                    final_sum(cpu.isa, Source::Reals(&rings), &y_taps, sink, stores);
                }
                y += count;
            }
        }
        Ok(())
    }
}

impl Convolution {
    /// The taps down the height for neighbouring output rows, each with its term and its shift from
    /// the first of those rows.
    fn shared_taps<A: Real>(&self) -> (Vec<(usize, isize)>, Vec<SharedTap<A>>) {
        let windows = self.terms.iter().map(|term| &term[1]).enumerate();
        let taps = windows.flat_map(|(term, window)| {
            let radius = window.len() / 2;
            (0..window.len() + SHARED_ROWS - 1).map(move |row| {
                let weight = |output: usize| {
                    let place = row.checked_sub(output)?;
                    window.get(place).copied().filter(|&weight| place == radius || weight != 0.0)
                };
                (
                    (term, row as isize - radius as isize),
                    SharedTap::new(0, std::array::from_fn(weight)),
                )
            })
        });
        taps.unzip()
    }
}

/// The centre of `window` and its other weights that are not zero, placed by `offset`.
fn taps<A: Real>(window: &[f64], offset: impl Fn(isize) -> usize) -> impl Iterator<Item = Tap<A>> {
    let shifts = -(window.len() as isize / 2)..;
    let used = shifts.zip(window).filter(|&(shift, &weight)| shift == 0 || weight != 0.0);
    used.map(move |(shift, &weight)| Tap { offset: offset(shift), weight: A::from_f64(weight) })
}
