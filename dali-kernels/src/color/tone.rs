//! A linear function of each element.

use dali_core::DType;
use fearless_simd::prelude::*;

use super::bytes::{load, map_groups};
use super::chain::through_reals;
use crate::simd::{Lanes, Real, dispatch};
use crate::{Isa, View, ViewMut};

/// Elements from `threshold` up become `element * factor + offset`, and the others stay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tone {
    pub(super) factor: f64,
    pub(super) offset: f64,
    pub(super) threshold: f64,
}

impl Tone {
    /// Changes every element.
    pub fn linear(factor: f64, offset: f64) -> Self {
        Self { factor, offset, threshold: f64::NEG_INFINITY }
    }

    /// Subtracts the elements from `threshold` up from `top`.
    pub fn inverting(top: f64, threshold: f64) -> Self {
        Self { factor: -1.0, offset: top, threshold }
    }

    pub(super) fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        let on_bytes = input.dtype == DType::U8 && output.dtype == DType::U8;
        let fits_integers = 255.0 * self.factor.abs() + self.offset.abs() < 1e9;
        if on_bytes && (self.factor, self.offset) == (-1.0, 255.0) && self.threshold <= 255.0 {
            dispatch!(isa, simd => invert_bytes(simd, self.threshold.ceil() as u8, input.bytes, output));
        } else if on_bytes && fits_integers && self.threshold <= 0.0 {
            dispatch!(isa, simd => self.scale_bytes(simd, input.bytes, output));
        } else if f32::holds(input.dtype) {
            self.run_in::<f32>(isa, input, output);
        } else {
            self.run_in::<f64>(isa, input, output);
        }
    }

    fn run_in<A: Real>(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        let [factor, offset, threshold] =
            [self.factor, self.offset, self.threshold].map(A::from_f64);
        through_reals::<A>(isa, [1, 1], input, output, &|from, to| {
            dispatch!(isa, _simd => for (to, &from) in to.iter_mut().zip(from) {
                *to = if from < threshold { from } else { from.fused(factor, offset) };
            })
        });
    }

    #[inline(always)]
    fn scale_bytes<S: Lanes>(&self, simd: S, input: &[u8], output: ViewMut<'_>) {
        // With the half in the offset, truncation rounds.
        let factor = S::f32s::splat(simd, self.factor as f32);
        let offset = S::f32s::splat(simd, (self.offset + 0.5) as f32);
        map_groups::<S, 1, 1>(
            simd,
            input,
            output,
            #[inline(always)]
            |bytes| {
                let (lanes, mut quarters) = (S::f32s::LEN, [S::i32s::splat(simd, 0); 4]);
                for (place, quarter) in quarters.iter_mut().enumerate() {
                    let reals = f32::load_bytes(simd, &bytes[place * lanes..][..lanes]);
                    *quarter = reals.mul_add_precise(factor, offset).to_int();
                }
                [simd.pack_bytes(quarters)]
            },
        );
    }
}

#[inline(always)]
fn invert_bytes<S: Lanes>(simd: S, threshold: u8, input: &[u8], output: ViewMut<'_>) {
    map_groups::<S, 1, 1>(
        simd,
        input,
        output,
        #[inline(always)]
        |bytes| {
            let bytes = load(simd, bytes, 0);
            [bytes.simd_ge(threshold).select(!bytes, bytes)]
        },
    );
}
