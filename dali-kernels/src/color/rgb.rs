//! Functions of a pixel's red, green and blue that are not linear.

use dali_core::DType;
use fearless_simd::prelude::*;

use super::chain::through_reals;
use crate::simd::{Lanes, Real, Stores, dispatch};
use crate::{Isa, View, ViewMut};

/// The pixels whose channels are set apart at a time: a multiple of four of every vector.
const CHUNK: usize = 256;

/// Such a function. It computes in single precision.
#[derive(Clone, Copy, Debug)]
pub enum RgbMap {
    /// Multiplies the distance from the pixel's grey, and drops the fractions of both, as torchvision does.
    Saturation(f32),
    /// A change in the HSV model.
    Hsv {
        /// The turn, in sixths of the circle, from 0 to 6.
        hue: f32,
        /// A factor, and then what is added. A grey pixel stays grey.
        saturation: [f32; 2],
        /// A factor, and then what is added.
        value: [f32; 2],
        /// The largest value.
        white: f32,
    },
}

impl RgbMap {
    pub(super) fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        if [input.dtype, output.dtype] == [DType::U8; 2] {
            return dispatch!(isa, simd => self.on_bytes(simd, input.bytes, output.bytes));
        }
        through_reals::<f32>(
            isa,
            [3, 3],
            input,
            output,
            &|from, to| dispatch!(isa, simd => self.on_reals(simd, from, to)),
        );
    }

    #[inline(always)]
    fn on_bytes<S: Lanes>(&self, simd: S, input: &[u8], output: &mut [u8]) {
        let (lanes, mut planes) = (S::f32s::LEN, [[0; CHUNK]; 3]);
        for (from, to) in input.chunks(3 * CHUNK).zip(output.chunks_mut(3 * CHUNK)) {
            set_apart(from, &mut planes);
            for first in (0..from.len() / 3).step_by(4 * lanes) {
                let [mut reds, mut greens, mut blues] = [[S::f32s::splat(simd, 0.0); 4]; 3];
                for place in 0..4 {
                    let at = first + place * lanes..first + (place + 1) * lanes;
                    let red = f32::load_bytes(simd, &planes[0][at.clone()]);
                    let green = f32::load_bytes(simd, &planes[1][at.clone()]);
                    let blue = f32::load_bytes(simd, &planes[2][at]);
                    [reds[place], greens[place], blues[place]] = self.of(simd, [red, green, blue]);
                }
                for (plane, made) in planes.iter_mut().zip([reds, greens, blues]) {
                    f32::store_bytes(simd, made, &mut plane[first..][..4 * lanes], Stores::CACHED);
                }
            }
            put_together(&planes, to);
        }
    }

    #[inline(always)]
    fn on_reals<S: Lanes>(&self, simd: S, input: &[f32], output: &mut [f32]) {
        let (lanes, mut planes) = (S::f32s::LEN, [[0.0; CHUNK]; 3]);
        for (from, to) in input.chunks(3 * CHUNK).zip(output.chunks_mut(3 * CHUNK)) {
            set_apart(from, &mut planes);
            for first in (0..from.len() / 3).step_by(lanes) {
                let red = S::f32s::from_slice(simd, &planes[0][first..][..lanes]);
                let green = S::f32s::from_slice(simd, &planes[1][first..][..lanes]);
                let blue = S::f32s::from_slice(simd, &planes[2][first..][..lanes]);
                for (plane, made) in planes.iter_mut().zip(self.of(simd, [red, green, blue])) {
                    made.store_slice(&mut plane[first..][..lanes]);
                }
            }
            put_together(&planes, to);
        }
    }

    #[inline(always)]
    fn of<S: Lanes>(&self, simd: S, [r, g, b]: [S::f32s; 3]) -> [S::f32s; 3] {
        let (turn, sat, val, white) = match *self {
            Self::Hsv { hue, saturation, value, white } => (hue, saturation, value, white),
            Self::Saturation(factor) => {
                let grey = (r * 0.2989 + g * 0.587 + b * 0.114).floor() * (1.0 - factor);
                return [
                    (r * factor + grey).floor(),
                    (g * factor + grey).floor(),
                    (b * factor + grey).floor(),
                ];
            }
        };
        let (top, six) = (r.max(g).max(b), S::f32s::splat(simd, 6.0));
        let (span, is_red, is_green) = (top - r.min(g).min(b), top.simd_eq(r), top.simd_eq(g));
        let rise = is_red.select(g - b, is_green.select(b - r, r - g));
        let start = is_red.select(six, is_green.select(six - 4.0, six - 2.0));
        let hue = rise / span.max(f32::MIN_POSITIVE) + start + turn;
        let hue = hue - (hue * (1.0 / 6.0)).floor() * 6.0;
        let saturation = span / top.max(f32::MIN_POSITIVE) * sat[0] + sat[1];
        let value = (top * val[0] + val[1]).max(0.0).min(white);
        let chroma = span.simd_gt(0.0).select(value * saturation.max(0.0).min(1.0), six - 6.0);
        // Each channel falls with the hue's distance from its own.
        let mut made = [value; 3];
        for (channel, made) in made.iter_mut().enumerate() {
            let distance = (hue - 2.0 * channel as f32).abs();
            *made -= chroma * (distance.min(six - distance) - 1.0).max(0.0).min(1.0);
        }
        made
    }
}

#[inline(always)]
fn set_apart<T: Copy>(pixels: &[T], [r, g, b]: &mut [[T; CHUNK]; 3]) {
    for (((pixel, r), g), b) in pixels.as_chunks::<3>().0.iter().zip(r).zip(g).zip(b) {
        [*r, *g, *b] = [pixel[0], pixel[1], pixel[2]];
    }
}

#[inline(always)]
fn put_together<T: Copy>([r, g, b]: &[[T; CHUNK]; 3], pixels: &mut [T]) {
    for (((pixel, r), g), b) in pixels.as_chunks_mut::<3>().0.iter_mut().zip(r).zip(g).zip(b) {
        (pixel[0], pixel[1], pixel[2]) = (*r, *g, *b);
    }
}
