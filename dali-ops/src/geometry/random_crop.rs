//! Drawing a window of random area and aspect ratio.

use std::ops::Range;

use dali_core::{Error, Random, Result};

/// Adds the arguments of a random crop to a declaration, and a method that gathers them.
macro_rules! random_crop_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The range of the window's share of the image's area.
            random_area: Vec<f32> = [0.08, 1.0] => dali_core::Rule::new("above 0 and at most 1", |share| share > 0.0 && share <= 1.0),
            /// The range of the window's width over its height, drawn uniformly in its logarithm.
            random_aspect_ratio: Vec<f32> = [0.75, 4.0 / 3.0] => dali_core::Rule::POSITIVE,
            /// How many windows to draw in search of one that fits. If none does, the largest
            /// window that the ranges allow is taken.
            num_attempts: i64 = 10 => dali_core::Rule::new("from 1 to 100000", |count| (1.0..=1e5).contains(&count)),
            /// Draws as torchvision does: a window may pass the aspect ratios by rounding, and if none fits, the
            /// largest of an allowed ratio is taken from the centre.
            center_fallback: bool = false,
            /// Replaces the pipeline's seed.
            seed: dali_core::Seed,
        });

        impl $type {
            fn random_crop(&self) -> dali_core::Result<crate::geometry::random_crop::RandomCrop> {
                let mut crop = crate::geometry::random_crop::RandomCrop::new(&self.random_area, &self.random_aspect_ratio, self.num_attempts)?;
                crop.is_centred = self.center_fallback;
                Ok(crop)
            }
        }
    };
}
pub(crate) use random_crop_arguments;

pub(crate) struct RandomCrop {
    area: [f64; 2],
    ratio: [f64; 2],
    attempts: i64,
    /// Whether it draws as torchvision does.
    pub is_centred: bool,
}

impl RandomCrop {
    pub fn new(area: &[f32], ratio: &[f32], attempts: i64) -> Result<Self> {
        Ok(Self {
            area: range("random_area", area)?,
            ratio: range("random_aspect_ratio", ratio)?,
            attempts,
            is_centred: false,
        })
    }

    /// The rows and the columns of a window in an image of `[height, width]`, which is not empty.
    pub fn draw(&self, random: &mut Random, image: [usize; 2]) -> [Range<usize>; 2] {
        let [height, width] = image.map(|extent| extent as f64);
        let attempt = |_| {
            let area = height * width * between(self.area, random.unit());
            let ratio = between(self.ratio.map(f64::ln), random.unit()).exp();
            let [rows, columns] =
                [area / ratio, area * ratio].map(|square| square.sqrt().round().max(1.0));
            // Rounding may have moved the ratio. The bounds were single-precision numbers.
            let allowed =
                (self.ratio[0]..=self.ratio[1]).contains(&f64::from((columns / rows) as f32));
            (rows <= height && columns <= width && (allowed || self.is_centred))
                .then_some([rows, columns])
        };
        let size = match (0..self.attempts).find_map(attempt) {
            Some(size) => size,
            None if self.is_centred => {
                let size = [height.min(width / self.ratio[0]), width.min(height * self.ratio[1])];
                return [0, 1].map(|axis| {
                    let len = size[axis].round_ties_even().max(1.0) as usize;
                    (image[axis] - len) / 2..(image[axis] - len) / 2 + len
                });
            }
            None => self.largest(height, width),
        };
        [0, 1].map(|axis| {
            let len = size[axis] as usize;
            let start = random.below(image[axis] - len + 1);
            start..start + len
        })
    }

    fn largest(&self, height: f64, width: f64) -> [f64; 2] {
        let size = [height.min(width / self.ratio[0]), width.min(height * self.ratio[1])];
        let shrink = (self.area[1] * height * width / (size[0] * size[1])).min(1.0).sqrt();
        size.map(|extent| (extent * shrink).floor().max(1.0))
    }
}

fn between([low, high]: [f64; 2], fraction: f64) -> f64 {
    low + (high - low) * fraction
}

fn range(name: &str, bounds: &[f32]) -> Result<[f64; 2]> {
    match *bounds {
        [only] => Ok([only.into(); 2]),
        [low, high] if low <= high => Ok([low.into(), high.into()]),
        _ => Err(Error::argument(format!("`{name}` must be [low, high], but is {bounds:?}"))),
    }
}
