//! The changes that policies choose from, and what their magnitudes mean.

use Primitive::*;
use dali_core::{DType, Random};
use dali_kernels::Grid;
use dali_kernels::color::{Curve, LUMA, Levels, Matrix, PixelMap, RgbMap, Stage, Step, Tone};
use dali_kernels::filters::neighborhood::Correlation;
use dali_kernels::geometry::warp::{Mapping, Warp};

#[derive(Clone, Copy)]
pub(super) enum Primitive {
    Identity,
    ShearX,
    ShearY,
    TranslateX,
    TranslateY,
    Rotate,
    Brightness,
    Color,
    Contrast,
    Sharpness,
    Posterize,
    Solarize,
    AutoContrast,
    Equalize,
    Invert,
}

/// What the full magnitude does.
pub(super) struct Ranges {
    shear: f64,
    /// A share of the extent, and a number of pixels.
    translation: [f64; 2],
    degrees: f64,
    /// How far the factor of an enhancement is from 1.
    enhancement: f64,
    lost_bits: f64,
}

pub(super) const STANDARD: Ranges = Ranges {
    shear: 0.3,
    translation: [150.0 / 331.0, 0.0],
    degrees: 30.0,
    enhancement: 0.9,
    lost_bits: 4.0,
};

pub(super) const WIDE: Ranges = Ranges {
    shear: 0.99,
    translation: [0.0, 32.0],
    degrees: 135.0,
    enhancement: 0.99,
    lost_bits: 6.0,
};

impl Primitive {
    /// One of the 14 that RandAugment and TrivialAugment use.
    pub fn draw(random: &mut Random) -> Self {
        let all = [
            Identity,
            ShearX,
            ShearY,
            TranslateX,
            TranslateY,
            Rotate,
            Brightness,
            Color,
            Contrast,
            Sharpness,
            Posterize,
            Solarize,
            AutoContrast,
            Equalize,
        ];
        all[random.below(all.len())]
    }

    /// Its work on the image that `warp` describes, if any. `strength` is from -1 to 1, and primitives
    /// that have no direction ignore its sign.
    pub fn stage(self, strength: f64, ranges: &Ranges, warp: &Warp) -> Option<Stage> {
        let grid = warp.input;
        let [_, height, width] = grid.size.map(|extent| extent as f64);
        let warped = |rows| Stage::Warp(Warp { mapping: Mapping::Affine(rows), ..warp.clone() });
        let levels = |curve| Stage::Levels(Levels { grid, curve });
        // A whole number must survive the rounding of `strength`.
        let snapped = |number: f64| f64::from(number as f32);
        let shift = |extent: f64| {
            -snapped(strength * (ranges.translation[0] * extent + ranges.translation[1])).trunc()
        };
        let (shear, factor) = (strength * ranges.shear, 1.0 + strength * ranges.enhancement);
        Some(match self {
            Identity => return None,
            Color if grid.channels == 1 => return None,
            ShearX => warped([[1.0, shear, 0.0], [0.0, 1.0, 0.0]]),
            ShearY => warped([[1.0, 0.0, 0.0], [shear, 1.0, 0.0]]),
            TranslateX => warped([[1.0, 0.0, shift(width)], [0.0, 1.0, 0.0]]),
            TranslateY => warped([[1.0, 0.0, 0.0], [0.0, 1.0, shift(height)]]),
            Rotate => {
                let (sin, cos) = (strength * ranges.degrees).to_radians().sin_cos();
                let (x, y) = (width / 2.0, height / 2.0);
                warped([[cos, -sin, x - cos * x + sin * y], [sin, cos, y - sin * x - cos * y]])
            }
            Brightness => on_bytes(PixelMap::Tone(Tone::linear(factor, 0.0))),
            Color => {
                let mut rows =
                    [[LUMA[0], LUMA[1], LUMA[2], 0.0].map(|share| share * (1.0 - factor)); 3];
                (0..3).for_each(|channel| rows[channel][channel] += factor);
                on_bytes(PixelMap::Matrix(Matrix::new(3, 3, rows)))
            }
            Contrast => levels(Curve::Contrast(factor as f32)),
            Sharpness => Stage::Sharpening(Correlation::sharpening(grid, factor as f32)),
            Posterize => {
                let bits = snapped(8.0 - strength.abs() * ranges.lost_bits).round_ties_even();
                on_bytes(PixelMap::highest_bits(bits as u32))
            }
            Solarize => on_bytes(PixelMap::Tone(Tone::inverting(
                255.0,
                snapped(255.0 * (1.0 - strength.abs())),
            ))),
            AutoContrast => levels(Curve::Stretch),
            Equalize => levels(Curve::EqualizeInSteps),
            Invert => on_bytes(PixelMap::Tone(Tone::inverting(255.0, 0.0))),
        })
    }
}

/// A blend with black, the mean grey or each pixel's grey that drops fractions, as torchvision's and Pillow's do.
#[derive(Clone, Copy)]
pub(super) enum Enhancement {
    Brightness,
    Contrast,
    Saturation,
}

impl Enhancement {
    pub fn stage(self, factor: f64, grid: Grid) -> Option<Stage> {
        Some(match self {
            Self::Saturation if grid.channels == 1 => return None,
            Self::Saturation => on_bytes(PixelMap::Rgb(RgbMap::Saturation(factor as f32))),
            Self::Contrast => {
                Stage::Levels(Levels { grid, curve: Curve::TruncatedContrast(factor as f32) })
            }
            // Past 255, every level but 0 is white.
            Self::Brightness => on_bytes(PixelMap::Tone(Tone::linear(factor.min(255.0), -0.5))),
        })
    }
}

pub(super) fn on_bytes(map: PixelMap) -> Stage {
    Stage::Step(Step { map, dtype: DType::U8 })
}
