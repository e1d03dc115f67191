//! A window of equal weights on bytes: a sum in 16 bits along each axis, and one multiplication.

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::Neighborhood;
use super::padded::SLACK;
use crate::scratch::Scratch;
use crate::simd::{Lanes, Real, Runs, Stores, dispatch};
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
        let taps = Vec::from_iter((0..self.window[2]).map(|tap| [2 * tap * self.input.channels]));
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
                let to = &mut output.bytes[y * len..][..len];
                // A constant number of taps unrolls their loop.
                match taps.len() {
                    3 => Self::sum_across(simd, &columns, &taps[..3], weight, to),
                    5 => Self::sum_across(simd, &columns, &taps[..5], weight, to),
                    _ => Self::sum_across(simd, &columns, &taps, weight, to),
                }
            });
        })
    }

    #[inline(always)]
    fn sum_across<S: Lanes>(
        simd: S,
        columns: &[u16],
        taps: &[[usize; 1]],
        weight: f32,
        output: &mut [u8],
    ) {
        let (width, len, mut short) = (S::u8s::LEN, output.len(), [0; SLACK]);
        let (runs, last) = (
            Runs::new(bytemuck::cast_slice(columns), taps, 2 * len.max(width)),
            len.saturating_sub(width),
        );
        for vector in 0..len.div_ceil(width) {
            let (x, mut sums) = (last.min(vector * width), [S::u16s::splat(simd, 0); 2]);
            for [run] in runs.at(2 * x, 2 * width) {
                sums[0] += S::u8s::from_slice(simd, &run[..width]).bitcast::<S::u16s>();
                sums[1] += S::u8s::from_slice(simd, &run[width..]).bitcast::<S::u16s>();
            }
            let ((a, b), (c, d)) = (sums[0].widen(), sums[1].widen());
            let mut reals = [S::f32s::splat(simd, weight); 4];
            for (real, sum) in reals.iter_mut().zip([a, b, c, d]) {
                *real *= sum.bitcast::<S::i32s>().to_float::<S::f32s>();
            }
            f32::store_bytes(
                simd,
                reals,
                output.get_mut(x..x + width).unwrap_or(&mut short[..width]),
                Stores::CACHED,
            );
        }
        if len < width {
            output.copy_from_slice(&short[..len]);
        }
    }
}
