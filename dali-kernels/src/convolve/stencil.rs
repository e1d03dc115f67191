//! Small convolutions of bytes, as one sum over a window of both axes.

use std::ops::Range;

use dali_core::Result;

use super::bordered::BorderedRows;
use super::{Convolution, reflect};
use crate::filter::{
    Filter, SHARED_ROWS, SharedTap, Sink, Source, Tap, final_sum, planes, shared_sum,
};
use crate::simd::{Real, Stores};
use crate::{Cpu, Grid};

/// Weights are whole multiples of 1 over this, and at most 4, so no sum over bytes is rounded.
const STEPS: f64 = 16.0;

/// A window of 3 by 3, by rows.
pub(super) struct Stencil {
    grid: Grid,
    weights: [[f64; 3]; 3],
}

impl Stencil {
    /// Given if it is less work than the separable passes, and has the same values.
    pub fn of(convolution: &Convolution) -> Option<Self> {
        let is_small = [0, 1, 2].map(|axis| convolution.radius(axis)) == [0, 1, 1];
        let is_exact = |weight: &f64| (weight * STEPS).fract() == 0.0 && weight.abs() <= 4.0;
        let [first, second] = &convolution.terms[..] else { return None };
        let mut weights = [[0.0; 3]; 3];
        for [along_z, along_y, along_x] in [first, second] {
            if !is_small || along_z[..] != [1.0] || !along_y.iter().chain(along_x).all(is_exact) {
                return None;
            }
            for (row, down) in weights[1 - along_y.len() / 2..].iter_mut().zip(along_y) {
                row[1 - along_x.len() / 2..]
                    .iter_mut()
                    .zip(along_x)
                    .for_each(|(sum, across)| *sum += down * across);
            }
        }
        Some(Self { grid: convolution.grid, weights })
    }

    /// The weight of a tap that counts: the centre, or one that is not zero.
    fn weight(&self, row: usize, column: usize) -> Option<f64> {
        Some(self.weights.get(row)?[column])
            .filter(|&weight| weight != 0.0 || (row, column) == (1, 1))
    }
}

impl<A: Real> Filter<A> for Stencil {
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
        const RING_ROWS: usize = SHARED_ROWS + 2;
        let (grid, height, row_len) = (self.grid, self.grid.size[1], self.grid.row_len());
        let mut ring = BorderedRows::<A>::new(cpu, grid, RING_ROWS, 1)?;
        let places = (0..RING_ROWS).flat_map(|row| (0..3).map(move |column| (row, column)));
        let weights = |(row, column): (usize, usize)| {
            std::array::from_fn(|output| self.weight(row.checked_sub(output)?, column))
        };
        let places: Vec<_> =
            places.filter(|&place| weights(place).iter().any(Option::is_some)).collect();
        let mut shared: Vec<SharedTap<A>> =
            places.iter().map(|&place| SharedTap::new(0, weights(place))).collect();
        let (can_share, mut taps) = (SharedTap::<A>::suits(cpu.isa, row_len), Vec::new());
        for plane in planes(grid, rows) {
            let source = source.skip(plane.volume * grid.volume_len() + plane.z * grid.plane_len());
            let (mut y, mut loaded) = (plane.ys.start, plane.ys.start.saturating_sub(1));
            while y < plane.ys.end {
                let count =
                    if can_share && y + SHARED_ROWS <= plane.ys.end { SHARED_ROWS } else { 1 };
                while loaded < height.min(y + count + 1) {
                    ring.load(
                        cpu,
                        loaded % RING_ROWS,
                        source.skip(loaded * row_len),
                        &[Tap { offset: 0, weight: A::from(1u8) }],
                    );
                    loaded += 1;
                }
                let offset = |(row, column): (usize, usize)| {
                    ring.offset(
                        reflect((y + row) as isize - 1, height) % RING_ROWS,
                        column as isize - 1,
                    )
                };
                let sink = sink.part((plane.first + y - plane.ys.start) * row_len, count * row_len);
                if count == SHARED_ROWS {
                    shared
                        .iter_mut()
                        .zip(&places)
                        .for_each(|(tap, &place)| tap.offset = offset(place));
                    shared_sum(
                        cpu.isa,
                        &ring.elements,
                        &shared,
                        sink,
                        stores,
                        source.bytes_of(loaded * row_len, count * row_len),
                    );
                } else {
                    let tap = |&place: &(usize, usize)| {
                        Some(Tap {
                            offset: offset(place),
                            weight: A::from_f64(self.weight(place.0, place.1)?),
                        })
                    };
                    taps.clear();
                    taps.extend(places.iter().filter_map(tap));
                    final_sum(cpu.isa, Source::Reals(&ring.elements), &taps, sink, stores);
                }
                y += count;
            }
        }
        Ok(())
    }
}
