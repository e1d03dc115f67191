//! Linear and cubic warps in single precision, with four channels in a vector.
//!
//! One loop finds the taps and weights of a run of pixels in wide vectors, and another blends them.
//! Pixels on the input's edge are left to [`Line::sample`], whose bits these have.

use fearless_simd::f32x4;
use fearless_simd::prelude::*;

use super::Border;
use super::any::Line;
use crate::Isa;
use crate::simd::{Lanes, dispatch};

/// A multiple of every vector's lanes.
const RUN: usize = 64;
/// In place of an offset: some taps are outside the input, or all are in a constant border.
const ON_EDGE: i32 = -1;
const OUTSIDE: i32 = -2;

struct Places {
    /// Of each pixel's first tap.
    offsets: [i32; RUN],
    /// By axis and tap. The place of the tap that the others are added to has the fraction.
    weights: [[[f32; RUN]; 4]; 3],
}

impl Line {
    /// As [`sample`](Self::sample).
    pub(super) fn sample_in_quads<I: Copy + Into<f32>, const N: usize>(
        &self,
        isa: Isa,
        left: usize,
        input: &[I],
        fill: &[f32],
        reals: &mut [f32],
    ) {
        if input.len() > i32::MAX as usize {
            return self.sample::<I, f32, N>(isa, left, input, fill, reals);
        }
        let mut places = Places { offsets: [0; RUN], weights: [[[0.0; RUN]; 4]; 3] };
        let is_plain = self.border == Border::Constant && fill.iter().all(|it| it.is_finite());
        let (channels, count) = (fill.len(), reals.len() / fill.len());
        for first in (0..count).step_by(RUN) {
            let (len, reals) = (RUN.min(count - first), &mut reals[first * channels..]);
            dispatch!(isa, simd => self.locate::<_, N>(simd, left + first, is_plain, &mut places));
            match self.is_volume {
                true => {
                    dispatch!(isa, simd => self.blend_run::<_, I, N, true>(simd, &mut places, len, input, fill, reals))
                }
                false => {
                    dispatch!(isa, simd => self.blend_run::<_, I, N, false>(simd, &mut places, len, input, fill, reals))
                }
            }
            for x in (0..len).filter(|&x| places.offsets[x] == ON_EDGE) {
                self.sample::<I, f32, N>(
                    isa,
                    left + first + x,
                    input,
                    fill,
                    &mut reals[x * channels..][..channels],
                );
            }
        }
    }

    #[inline(always)]
    fn locate<S: Lanes, const N: usize>(
        &self,
        simd: S,
        left: usize,
        is_plain: bool,
        places: &mut Places,
    ) {
        let (lanes, before) = (S::f32s::LEN, (N - 1) / 2);
        for first in (0..RUN).step_by(lanes) {
            let x = S::f32s::from_fn(simd, |lane| lane as f32) + (left + first) as f32;
            let mut offset = S::i32s::splat(simd, 0);
            let (mut is_inside, mut is_outside) = (offset.simd_eq(0), offset.simd_eq(1));
            for axis in 0..2 + usize::from(self.is_volume) {
                let mut point = x.mul_add_precise(self.step[axis], self.start[axis]);
                if self.is_perspective {
                    point /= x.mul_add_precise(self.step[2], self.start[2]);
                }
                let (floor, extent) = (point.floor(), self.extents[axis] as f32);
                let (low, t) = (floor - before as f32, point - floor);
                is_inside &= low.simd_ge(0.0) & low.simd_le(extent - N as f32);
                is_outside |= low.simd_le(-(N as f32)) | low.simd_ge(extent);
                offset += low.to_int::<S::i32s>() * self.strides[axis] as i32;
                let rest = S::f32s::splat(simd, 1.0) - t;
                let weights = match N {
                    2 => [t; 4],
                    _ => [
                        t * -0.75 * rest * rest,
                        t,
                        (rest * 1.25 - 2.25) * rest * rest + 1.0,
                        rest * -0.75 * t * t,
                    ],
                };
                for (weight, to) in weights.iter().zip(&mut places.weights[axis][..N]) {
                    weight.store_slice(&mut to[first..][..lanes]);
                }
            }
            let on_edge = S::i32s::splat(simd, ON_EDGE);
            let other = is_outside
                .select(S::i32s::splat(simd, if is_plain { OUTSIDE } else { ON_EDGE }), on_edge);
            is_inside.select(offset, other).store_slice(&mut places.offsets[first..][..lanes]);
        }
    }

    /// Where `reals` has room, it writes past a pixel, into those that follow.
    #[inline(always)]
    fn blend_run<S: Lanes, I: Copy + Into<f32>, const N: usize, const IS_VOLUME: bool>(
        &self,
        simd: S,
        places: &mut Places,
        len: usize,
        input: &[I],
        fill: &[f32],
        reals: &mut [f32],
    ) {
        let ([channels, row, plane], weights) = (self.strides, &places.weights);
        let row_reach = (N - 1) * channels + 4;
        let reach = (N - 1) * (row + if IS_VOLUME { plane } else { 0 }) + row_reach;
        for (x, offset) in places.offsets[..len].iter_mut().enumerate() {
            if *offset < 0 {
                reals[x * channels..][..channels]
                    .iter_mut()
                    .zip(fill)
                    .for_each(|(to, &from)| *to = from);
                continue;
            }
            for channel in (0..channels).step_by(4) {
                let start = *offset as usize + channel;
                let (Some(taps), Some(to)) =
                    (input.get(start..start + reach), reals[x * channels + channel..].get_mut(..4))
                else {
                    *offset = ON_EDGE;
                    break;
                };
                let blended = blend::<S, N>(
                    &weights[2],
                    x,
                    !IS_VOLUME,
                    #[inline(always)]
                    |z| {
                        blend::<S, N>(
                            &weights[1],
                            x,
                            false,
                            #[inline(always)]
                            |y| {
                                let taps = &taps[if IS_VOLUME { z * plane } else { 0 } + y * row..]
                                    [..row_reach];
                                blend::<S, N>(
                                    &weights[0],
                                    x,
                                    false,
                                    #[inline(always)]
                                    |tap| {
                                        let four = &taps[tap * channels..][..4];
                                        f32x4::from_fn(
                                            simd,
                                            #[inline(always)]
                                            |lane| four[lane].into(),
                                        )
                                    },
                                )
                            },
                        )
                    },
                );
                blended.store_slice(to);
            }
        }
    }
}

/// Blends pixel `x` along one axis. A point on a pixel takes that alone, as in [`Line::sample`].
#[inline(always)]
fn blend<S: Lanes, const N: usize>(
    weights: &[[f32; RUN]; 4],
    x: usize,
    is_absent: bool,
    value: impl Fn(usize) -> f32x4<S>,
) -> f32x4<S> {
    let before = (N - 1) / 2;
    let own = value(before);
    if is_absent || weights[before][x] == 0.0 {
        return own;
    }
    let mut sum = own;
    for (tap, weights) in weights[..N].iter().enumerate() {
        if tap != before {
            sum = (value(tap) - own).mul_add_precise(weights[x], sum);
        }
    }
    sum
}
