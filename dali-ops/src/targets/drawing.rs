//! Drawing one sample's transform.

use dali_core::{Arg, Error, Random, Result, Sample};
use dali_kernels::Cpu;
use dali_kernels::geometry::remap::Elastic;

use crate::arguments::{bounds, drawn, not_both};
use crate::geometry::affine::Affine;
use crate::geometry::random_crop::RandomCrop;

/// The windows drawn in search of one that fits, as in `random_resized_crop`.
const CROP_ATTEMPTS: i64 = 10;

/// Adds the arguments of a random transform to a declaration, and a method that gathers them.
macro_rules! drawing_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The numbers of anticlockwise quarter turns to choose from.
            quarter_turns: dali_core::Arg<Vec<i64>> = 0,
            /// How far each corner of the image may move in on each axis, as a share of half the extent.
            perspective: dali_core::Arg<f32> = 0.0 => dali_core::Rule::new("from 0 to 0.6", |share| (0.0..=0.600001).contains(&share)),
            /// The `[height, width]` of a window at a random place, in pixels. If it is the larger, the image lies
            /// at a random place in it.
            crop: dali_core::Arg<Vec<i64>> => dali_core::Rule::POSITIVE,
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
            /// The strength of an elastic field, as in `elastic_distortion`.
            elastic_alpha: dali_core::Arg<f32> => dali_core::Rule::NON_NEGATIVE,
            /// That field's `sigma`, in the output's pixels.
            elastic_sigma: dali_core::Arg<f32> = 5.0 => dali_core::Rule::POSITIVE,
            /// Replaces the pipeline's seed.
            seed: dali_core::Seed,
        });

        impl $type {
            fn drawing(&self) -> super::drawing::Drawing<'_> {
                super::drawing::Drawing {
                    crop: self.random_area.as_deref().map(|area| (area, &self.random_aspect_ratio[..])),
                    keep_aspect_ratio: self.keep_aspect_ratio,
                    quarter_turns: &self.quarter_turns,
                    perspective: &self.perspective,
                    fixed_crop: &self.crop,
                    elastic: [&self.elastic_alpha, &self.elastic_sigma],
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
    pub quarter_turns: &'a Arg<Vec<i64>>,
    pub perspective: &'a Arg<f32>,
    pub fixed_crop: &'a Arg<Vec<i64>>,
    /// Alpha and sigma.
    pub elastic: [&'a Arg<f32>; 2],
    pub flips: [&'a Arg<f32>; 2],
    /// Scale, two shears, angle, and two shifts.
    pub ranges: [&'a Arg<Vec<f32>>; 6],
}

/// The steps before the window is stretched.
struct First {
    map: Option<Affine>,
    size: [usize; 2],
    /// A start and a length, down and across.
    window: Option<[(f64, usize); 2]>,
}

impl Drawing<'_> {
    pub fn check(&self) -> Result<()> {
        for range in self.ranges {
            range.constant().map(|values| bounds(range.name(), values)).transpose()?;
        }
        not_both(["crop", "random_area"], self.fixed_crop.is_set() && self.crop.is_some())?;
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
        let first = [self.quarter_turns, self.fixed_crop]
            .into_iter()
            .filter(|it| it.is_set())
            .map(|it| it.name());
        let flips = first.chain(self.perspective.is_set().then_some("perspective")).chain(flips);
        window.or(flips.chain(ranges).next())
    }

    fn random_crop(&self) -> Result<Option<RandomCrop>> {
        self.crop.map(|(area, ratio)| RandomCrop::new(area, ratio, CROP_ATTEMPTS)).transpose()
    }

    pub fn bend(&self, sample: &Sample<'_>, size: [usize; 2]) -> Result<Option<Elastic>> {
        let Some(alpha) = self.elastic[0].optional(sample)? else { return Ok(None) };
        let (seed, sigma) =
            (later(sample, 2)?.below(usize::MAX) as u64, self.elastic[1].get(sample)?);
        Elastic::draw(&Cpu::new(sample.limits())?, seed, size, alpha.into(), sigma.into()).map(Some)
    }

    /// The quarter turns and the tilt, the height and width after them, and the fixed window.
    fn draw_first(&self, sample: &Sample<'_>, input: [usize; 2]) -> Result<First> {
        if !(self.quarter_turns.is_set() || self.perspective.is_set() || self.fixed_crop.is_set()) {
            return Ok(First { map: None, size: input, window: None });
        }
        let (mut random, choices) = (later(sample, 1)?, self.quarter_turns.get(sample)?);
        let turns =
            choices.get(random.below(choices.len().max(1))).map_or(0, |it| it.rem_euclid(4));
        let size = if turns % 2 == 1 { [input[1], input[0]] } else { input };
        let [from, to] =
            [input, size].map(|[height, width]| [width as f64 / 2.0, height as f64 / 2.0]);
        let mut map = Affine::rotation(-90.0 * turns as f64).between(&from, &to);
        let reach = f64::from(self.perspective.get(sample)?) / 2.0;
        let corners = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]]
            .map(|corner| corner.map(|at: f64| (at - drawn([0.0, reach], &mut random)).abs()));
        if reach > 0.0 {
            let [shrink, grow] = [to.map(|half| 0.5 / half), to.map(|half| 2.0 * half)]
                .map(|it| Affine::scaling(&it));
            map = map.then(&shrink).then(&Affine::onto(corners)).then(&grow);
        }
        let crop = self.fixed_crop.optional(sample)?.map(|crop| pair("crop", &crop)).transpose()?;
        let window = crop.map(|crop| {
            [0, 1].map(|axis| {
                let offset = random.below(size[axis].abs_diff(crop[axis]).saturating_add(1)) as f64;
                (if crop[axis] > size[axis] { -offset } else { offset }, crop[axis])
            })
        });
        Ok(First { map: Some(map), size, window })
    }

    /// The map from an input of this height and width, which are not 0, and the output's.
    pub fn draw(
        &self,
        sample: &Sample<'_>,
        input: [usize; 2],
        output: Option<[usize; 2]>,
    ) -> Result<(Affine, [usize; 2])> {
        let First { map: first, size: input, window } = self.draw_first(sample, input)?;
        let output = output.or(window.map(|it| it.map(|(_, len)| len))).unwrap_or(input);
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
        let ranges = match self.random_crop()? {
            Some(crop) => crop.draw(&mut random, input),
            None => input.map(|extent| 0..extent),
        };
        let [rows, columns] = window.unwrap_or(ranges.map(|it| (it.start as f64, it.len())));

        let [height, width] = output.map(|extent| extent as f64);
        let mut zoom = [width / columns.1 as f64, height / rows.1 as f64];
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
        let centre = [columns, rows].map(|(start, len)| start + len as f64 / 2.0);
        let map = Affine::scaling(&[0, 1].map(|axis| signs[axis] * zoom[axis] * scale))
            .then(&lean(0, shear_x))
            .then(&lean(1, shear_y))
            .then(&Affine::rotation(-angle))
            .between(&centre, &[(0.5 + right) * width, (0.5 + down) * height]);
        Ok((first.map_or_else(|| map.clone(), |first| first.then(&map)), output))
    }
}

/// A height and a width, from one value or two.
pub(super) fn pair(name: &str, values: &[i64]) -> Result<[usize; 2]> {
    match *values {
        [side] => Ok([side as usize; 2]),
        [height, width] => Ok([height as usize, width as usize]),
        _ => Err(Error::argument(format!("`{name}` must be one value or [height, width]"))),
    }
}

/// The stream from its `part`th part on. The draws of the plainer steps all come before part 1.
fn later(sample: &Sample<'_>, part: usize) -> Result<Random> {
    let mut random = sample.random()?;
    (0..40 * part).for_each(|_| _ = random.unit());
    Ok(random)
}
