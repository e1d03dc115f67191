//! Drawing one sample's transform.

use dali_core::{Arg, Error, Result, Sample};

use crate::geometry::affine::Affine;
use crate::geometry::random_crop::RandomCrop;

/// The windows drawn in search of one that fits, as in `random_resized_crop`.
const CROP_ATTEMPTS: i64 = 10;

/// Adds the arguments of a random transform to a declaration, and a method that gathers them.
macro_rules! drawing_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The range of a random window's share of the image's area. If absent, the window is
            /// the whole image.
            random_area: Option<Vec<f32>> => dali_core::Rule::new("above 0 and at most 1", |share| share > 0.0 && share <= 1.0),
            /// With `random_area`, the range of the window's width over its height.
            random_aspect_ratio: Vec<f32> = [0.75, 4.0 / 3.0] => dali_core::Rule::POSITIVE,
            /// Fits the window into the middle of the output, and does not stretch it.
            keep_aspect_ratio: bool = false,
            /// The probability of swapping left and right.
            horizontal_flip: dali_core::Arg<f32> = 0.0 => dali_core::Rule::UNIT,
            /// The probability of swapping top and bottom.
            vertical_flip: dali_core::Arg<f32> = 0.0 => dali_core::Rule::UNIT,
            /// The range of a further magnification.
            scale: dali_core::Arg<Vec<f32>> = 1.0 => dali_core::Rule::POSITIVE,
            /// The range of the angle by which vertical lines lean, in degrees.
            shear_x: dali_core::Arg<Vec<f32>> = 0.0 => super::drawing::SHEAR,
            /// The range of the angle by which horizontal lines lean, in degrees.
            shear_y: dali_core::Arg<Vec<f32>> = 0.0 => super::drawing::SHEAR,
            /// The range of the anticlockwise rotation, in degrees.
            angle: dali_core::Arg<Vec<f32>> = 0.0,
            /// The range of the shift to the right, as a fraction of the output's width.
            translate_x: dali_core::Arg<Vec<f32>> = 0.0,
            /// The range of the shift down, as a fraction of the output's height.
            translate_y: dali_core::Arg<Vec<f32>> = 0.0,
            /// Replaces the pipeline's seed.
            seed: dali_core::Seed,
        });

        impl $type {
            fn drawing(&self) -> super::drawing::Drawing<'_> {
                super::drawing::Drawing {
                    crop: self.random_area.as_deref().map(|area| (area, &self.random_aspect_ratio[..])),
                    keep_aspect_ratio: self.keep_aspect_ratio,
                    flips: [&self.horizontal_flip, &self.vertical_flip],
                    ranges: [&self.scale, &self.shear_x, &self.shear_y, &self.angle, &self.translate_x, &self.translate_y],
                }
            }
        }
    };
}
pub(super) use drawing_arguments;

pub(super) const SHEAR: dali_core::Rule =
    dali_core::Rule::new("above -90 and below 90", |angle| angle.abs() < 90.0);

pub(super) struct Drawing<'a> {
    /// The ranges of the area and of the aspect ratio.
    pub crop: Option<(&'a [f32], &'a [f32])>,
    pub keep_aspect_ratio: bool,
    pub flips: [&'a Arg<f32>; 2],
    /// Scale, two shears, angle, and two shifts.
    pub ranges: [&'a Arg<Vec<f32>>; 6],
}

impl Drawing<'_> {
    pub fn check(&self) -> Result<()> {
        for range in self.ranges {
            range.constant().map(|values| bounds(range.name(), values)).transpose()?;
        }
        self.random_crop().map(drop)
    }

    /// The name of an argument that is given, if any is.
    pub fn given(&self) -> Option<&'static str> {
        let flips = self.flips.iter().filter(|it| it.is_set()).map(|it| it.name());
        let ranges = self.ranges.iter().filter(|it| it.is_set()).map(|it| it.name());
        let window = self
            .crop
            .map(|_| "random_area")
            .or(self.keep_aspect_ratio.then_some("keep_aspect_ratio"));
        window.or(flips.chain(ranges).next())
    }

    fn random_crop(&self) -> Result<Option<RandomCrop>> {
        self.crop.map(|(area, ratio)| RandomCrop::new(area, ratio, CROP_ATTEMPTS)).transpose()
    }

    /// The map from an input to an output of these heights and widths, which are not 0.
    pub fn draw(
        &self,
        sample: &Sample<'_>,
        input: [usize; 2],
        output: [usize; 2],
    ) -> Result<Affine> {
        // Each choice has its own place in the stream, so no argument changes what another draws.
        let mut random = sample.random()?;
        let mut signs = [1.0; 2];
        for (sign, probability) in signs.iter_mut().zip(self.flips) {
            if random.unit() < probability.get(sample)?.into() {
                *sign = -1.0;
            }
        }
        let mut drawn = [0.0; 6];
        for (value, range) in drawn.iter_mut().zip(self.ranges) {
            let [low, high] = bounds(range.name(), &range.get(sample)?)?;
            *value = low + (high - low) * random.unit();
        }
        let [scale, shear_x, shear_y, angle, right, down] = drawn;
        let [rows, columns] = match self.random_crop()? {
            Some(crop) => crop.draw(&mut random, input),
            None => input.map(|extent| 0..extent),
        };

        let [height, width] = output.map(|extent| extent as f64);
        let mut zoom = [width / columns.len() as f64, height / rows.len() as f64];
        if self.keep_aspect_ratio {
            zoom = [zoom[0].min(zoom[1]); 2];
        }
        // One shear after the other never flattens the image, as both at once could.
        let lean = |axis: usize, degrees: f64| {
            Affine::linear(2, |row, column| match row == column {
                true => 1.0,
                false => f64::from(row == axis) * degrees.to_radians().tan(),
            })
        };
        let centre = [columns, rows].map(|range| (range.start + range.end) as f64 / 2.0);
        Ok(Affine::scaling(&[0, 1].map(|axis| signs[axis] * zoom[axis] * scale))
            .then(&lean(0, shear_x))
            .then(&lean(1, shear_y))
            .then(&Affine::rotation(-angle))
            .between(&centre, &[(0.5 + right) * width, (0.5 + down) * height]))
    }
}

fn bounds(name: &str, values: &[f32]) -> Result<[f64; 2]> {
    match *values {
        [only] => Ok([only.into(); 2]),
        [low, high] if low <= high => Ok([low.into(), high.into()]),
        _ => Err(Error::argument(format!(
            "`{name}` must be one value or [low, high], but is {values:?}"
        ))),
    }
}
