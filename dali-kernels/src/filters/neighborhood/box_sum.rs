//! A window of equal weights on bytes: a sum in 16 bits along each axis, and one multiplication.

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::Neighborhood;
use super::padded::SLACK;
use crate::scratch::Scratch;
use crate::simd::{Lanes, Real, Stores, dispatch};
use crate::{Cpu, View, ViewMut};

impl Neighborhood {
    /// The weight, if all are that and their sum of bytes fits.
    pub(super) fn box_weight(&self, weights: &[f32], from: DType, to: DType) -> Option<f32> {
        let fits = [from, to] == [DType::U8; 2] && self.window[0] == 1 && weights.len() <= 257;
        Some(weights[0]).filter(|first| fits && weights.iter().all(|weight| weight == first))
    }

    pub(super) fn box_sum(
        &self,
        cpu: &Cpu,
        input: View<'_>,
        weight: f32,
        fill: &[u8],
        output: ViewMut<'_>,
    ) -> Result<()> {
        let (len, stride) = (self.output_grid().row_len(), self.padded_row_len());
        let mut columns = Scratch::<u16>::new(&[stride + SLACK], &cpu.limits)?;
        self.in_bands(cpu, input, fill, &mut |band| {
            let row = |y: usize| &band.elements.bytes[y * stride..][..stride];
            dispatch!(cpu.isa, simd => for (top, y) in band.rows.clone().enumerate() {
                if top == 0 {
                    columns.fill(0);
                    for added in 0..self.window[1] {
                        columns.iter_mut().zip(row(added)).for_each(|(sum, &byte)| *sum += u16::from(byte));
                    }
                } else {
                    let changes = row(top - 1).iter().zip(row(top + self.window[1] - 1));
                    for (sum, (&old, &new)) in columns.iter_mut().zip(changes) {
                        *sum = sum.wrapping_sub(old.into()).wrapping_add(new.into());
                    }
                }
                self.sum_across(simd, &columns, weight, &mut output.bytes[y * len..][..len]);
            });
        })
    }

    #[inline(always)]
    fn sum_across<S: Lanes>(&self, simd: S, columns: &[u16], weight: f32, output: &mut [u8]) {
        let (lanes, width, mut last) = (S::u16s::LEN, S::u8s::LEN, [0; SLACK]);
        for (place, to) in output.chunks_mut(width).enumerate() {
            let mut sums = [S::u16s::splat(simd, 0); 2];
            for tap in 0..self.window[2] {
                let run = &columns[place * width + tap * self.input.channels..][..width];
                sums[0] += S::u16s::from_slice(simd, &run[..lanes]);
                sums[1] += S::u16s::from_slice(simd, &run[lanes..]);
            }
            let ((a, b), (c, d)) = (sums[0].widen(), sums[1].widen());
            let mut reals = [S::f32s::splat(simd, weight); 4];
            for (real, sum) in reals.iter_mut().zip([a, b, c, d]) {
                *real *= sum.bitcast::<S::i32s>().to_float::<S::f32s>();
            }
            if to.len() == width {
                f32::store_bytes(simd, reals, to, Stores::CACHED);
            } else {
                f32::store_bytes(simd, reals, &mut last[..width], Stores::CACHED);
                to.copy_from_slice(&last[..to.len()]);
            }
        }
    }
}
