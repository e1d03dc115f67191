//! Functions of a pixel's red, green and blue that are not linear.

use super::chain::through_reals;
use crate::simd::dispatch;
use crate::{Isa, View, ViewMut};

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
        through_reals::<f32>(isa, [3, 3], input, output, &|from, to| {
            let pixels = to.as_chunks_mut::<3>().0.iter_mut().zip(from.as_chunks::<3>().0);
            match *self {
                Self::Saturation(factor) => {
                    dispatch!(isa, _simd => for (to, &[r, g, b]) in pixels {
                        let grey = (0.2989 * r + 0.587 * g + 0.114 * b).floor() * (1.0 - factor);
                        *to = [(r * factor + grey).floor(), (g * factor + grey).floor(), (b * factor + grey).floor()];
                    })
                }
                Self::Hsv { hue, saturation, value, white } => {
                    dispatch!(isa, _simd => for (to, &pixel) in pixels {
                        *to = shifted(pixel, hue, saturation, value, white);
                    })
                }
            }
        });
    }
}

// Unlike `f32::min` and `f32::max`, these are single instructions.
#[inline(always)]
pub(super) fn least(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
pub(super) fn most(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn shifted([r, g, b]: [f32; 3], turn: f32, sat: [f32; 2], val: [f32; 2], white: f32) -> [f32; 3] {
    let top = most(most(r, g), b);
    let chroma = top - least(least(r, g), b);
    let (rise, start) = if top == g { (b - r, 2.0) } else { (r - g, 4.0) };
    let (rise, start) = if top == r { (g - b, 6.0) } else { (rise, start) };
    let hue = rise / most(chroma, f32::MIN_POSITIVE) + start + turn;
    let hue = hue - 6.0 * (hue * (1.0 / 6.0)).floor();
    let saturation = chroma / most(top, f32::MIN_POSITIVE) * sat[0] + sat[1];
    let value = least(most(top * val[0] + val[1], 0.0), white);
    let chroma = if chroma > 0.0 { value * least(most(saturation, 0.0), 1.0) } else { 0.0 };
    // Each channel falls with the hue's distance from its own.
    let channel = |own: f32| {
        let distance = (hue - own).abs();
        value - chroma * least(most(least(distance, 6.0 - distance) - 1.0, 0.0), 1.0)
    };
    [channel(0.0), channel(2.0), channel(4.0)]
}
