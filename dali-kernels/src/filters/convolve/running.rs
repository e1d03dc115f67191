//! Wide box blurs of bytes, from whole sums: a running one down, and doubling ones across.

use std::ops::Range;

use dali_core::{DType, Result};

use super::bordered::BorderedRows;
use super::{Convolution, reflect};
use crate::rows::{Filter, Sink, Source, planes};
use crate::simd::{Stores, dispatch};
use crate::{Cpu, Grid};

/// Of both axes together. With fewer, weighing each tap is faster.
const FEWEST_TAPS: usize = 22;
/// The sum of a larger box could overflow.
const LARGEST_AREA: usize = i32::MAX as usize / 255;

pub(super) struct RunningBox {
    grid: Grid,
    down: usize,
    across: usize,
}

impl RunningBox {
    pub fn of(convolution: &Convolution, from: DType, to: DType) -> Option<Self> {
        let (grid, [[deep, down, across]]) = (convolution.grid, &convolution.terms[..]) else {
            return None;
        };
        let is_box = |window: &[f64]| window.iter().all(|&it| it == 1.0 / window.len() as f64);
        let suits = [from, to] == [DType::U8; 2]
            && *deep == [1.0]
            && down.len() + across.len() >= FEWEST_TAPS
            && down.len().saturating_mul(across.len()) <= LARGEST_AREA
            && is_box(down)
            && is_box(across)
            && grid.len() > 0;
        suits.then_some(Self { grid, down: down.len(), across: across.len() })
    }

    /// Sums `across` pixels of `columns` from each place on. Each bit of that number doubles the
    /// pixels in a sum, and adds one more if it is set.
    #[inline(always)]
    fn sum_across<'a>(&self, columns: &'a [i32], spare: &'a mut [i32]) -> &'a [i32] {
        let (mut sums, mut next) = spare.split_at_mut(spare.len() / 2);
        let (channels, mut summed) = (self.grid.channels, 1);
        for bit in (0..self.across.ilog2()).rev() {
            let (halves, reach) = (if summed == 1 { columns } else { &*sums }, summed * channels);
            summed = self.across >> bit;
            let len = columns.len() - (summed - 1) * channels;
            let doubled = next[..len].iter_mut().zip(&halves[..len]).zip(&halves[reach..][..len]);
            if summed % 2 == 0 {
                for ((sum, left), right) in doubled {
                    *sum = left.wrapping_add(*right);
                }
            } else {
                for (((sum, left), right), last) in doubled.zip(&columns[2 * reach..][..len]) {
                    *sum = left.wrapping_add(*right).wrapping_add(*last);
                }
            }
            std::mem::swap(&mut sums, &mut next);
        }
        if summed == 1 { columns } else { sums }
    }
}

impl Filter<f32> for RunningBox {
    fn output(&self) -> Grid {
        self.grid
    }

    fn write_rows(
        &self,
        cpu: &Cpu,
        source: Source<'_, f32>,
        rows: Range<usize>,
        sink: Sink<'_, f32>,
        _: Stores,
    ) -> Result<()> {
        let (Source::Bytes(input), Sink::Bytes(output)) = (source, sink) else {
            unreachable!("`of` takes only bytes")
        };
        let (grid, height, len) = (self.grid, self.grid.size[1], self.grid.row_len());
        let (reach, border) = (self.down as isize / 2, self.across / 2);
        let mut columns = BorderedRows::<i32>::new(cpu, grid, 1, border)?;
        let mut spare = BorderedRows::<i32>::new(cpu, grid, 2, border)?;
        let (origin, leftmost) = (columns.offset(0, 0), columns.offset(0, -(border as isize)));
        let scale = 1.0 / (self.down * self.across) as f32;
        for plane in planes(grid, rows) {
            let input = &input[plane.volume * grid.volume_len() + plane.z * grid.plane_len()..];
            let row = |y: isize| &input[reflect(y, height) * len..][..len];
            // The sums start as those of the row above.
            let (above, sums) =
                (plane.ys.start as isize - 1, &mut columns.elements[origin..][..len]);
            sums.fill(0);
            for y in above - reach..=above + reach {
                sums.iter_mut().zip(row(y)).for_each(|(sum, &level)| *sum += i32::from(level));
            }
            for (place, y) in (plane.first..).zip(plane.ys) {
                let (entering, leaving) = (row(y as isize + reach), row(y as isize - reach - 1));
                let output = &mut output[place * len..][..len];
                dispatch!(cpu.isa, _simd => {
                    slide(&mut columns.elements[origin..][..len], entering, leaving);
                    columns.mirror(0);
                    let bordered = &columns.elements[leftmost..][..len + 2 * border * grid.channels];
                    write_means(self.sum_across(bordered, &mut spare.elements), scale, output);
                });
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn slide(sums: &mut [i32], entering: &[u8], leaving: &[u8]) {
    for ((sum, &entering), &leaving) in sums.iter_mut().zip(entering).zip(leaving) {
        *sum = sum.wrapping_add(i32::from(entering) - i32::from(leaving));
    }
}

#[inline(always)]
fn write_means(sums: &[i32], scale: f32, means: &mut [u8]) {
    for (mean, &sum) in means.iter_mut().zip(sums) {
        // Adding 2^23 leaves the nearest whole number in the low bits.
        *mean = (sum as f32 * scale + 8_388_608.0).to_bits() as u8;
    }
}
