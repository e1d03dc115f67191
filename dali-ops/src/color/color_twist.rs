use dali_core::__internal::Planner;
use dali_core::{Arg, DType, Error, Node, Plan, Result, Sample, declare};
use dali_kernels::color::{LUMA, Matrix, PixelMap, Step};

use super::per_pixel::{self, PerPixel};
use super::{expect_channels, layout_with_channels};
use crate::ColorSpace;

declare! {
    /// Changes hue, saturation, contrast and brightness with one matrix.
    ///
    /// The three channels come last. Hue and saturation turn and scale the chroma in YIQ. Contrast
    /// keeps the level 128 of integers, and 0.5 of floats.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 1, 3], &[200u8, 100, 0])?);
    /// let changed = ColorTwist::new().saturation(0).brightness(2).run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [237, 237, 238]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ColorTwist: Operator("color_twist", inputs: 1..=1) -> Node {
        /// The turn of the hue, in degrees.
        hue: Arg<f32> = 0.0,
        /// The multiplier of the saturation. 0 gives grey.
        saturation: Arg<f32> = 1.0,
        /// The multiplier of the distance from mid-grey.
        contrast: Arg<f32> = 1.0,
        /// The multiplier of the result.
        brightness: Arg<f32> = 1.0,
        /// The order of the channels: `rgb` or `bgr`.
        image_type: ColorSpace = ColorSpace::Rgb,
        /// The output's type. The default is the input's.
        dtype: Option<DType>,
    }
}

declare! {
    /// Changes hue, saturation and value of RGB images, by the linear approximation of `color_twist`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 1, 3], &[200u8, 100, 0])?);
    /// let changed = Hsv::new().hue(360).value(0.5).run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [100, 50, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Hsv: Operator("hsv", inputs: 1..=1) -> Node {
        /// The turn of the hue, in degrees.
        hue: Arg<f32> = 0.0,
        /// The multiplier of the saturation. 0 gives grey.
        saturation: Arg<f32> = 1.0,
        /// The multiplier of the result.
        value: Arg<f32> = 1.0,
        /// The output's type.
        dtype: DType = DType::U8,
    }
}

declare! {
    /// Turns the hue, as `color_twist` does.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 1, 3], &[100u8, 0, 0])?);
    /// let changed = Hue::new().hue(90).run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [13, 63, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Hue: Operator("hue", inputs: 1..=1) -> Node {
        /// The turn of the hue, in degrees.
        hue: Arg<f32> = 0.0,
        /// The order of the channels: `rgb` or `bgr`.
        image_type: ColorSpace = ColorSpace::Rgb,
        /// The output's type. The default is the input's.
        dtype: Option<DType>,
    }
}

declare! {
    /// Changes the saturation, as `color_twist` does.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 1, 3], &[100u8, 0, 0])?);
    /// let changed = Saturation::new().saturation(0).run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [30, 30, 30]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Saturation: Operator("saturation", inputs: 1..=1) -> Node {
        /// The multiplier of the saturation. 0 gives grey.
        saturation: Arg<f32> = 1.0,
        /// The order of the channels: `rgb` or `bgr`.
        image_type: ColorSpace = ColorSpace::Rgb,
        /// The output's type. The default is the input's.
        dtype: Option<DType>,
    }
}

impl Planner for ColorTwist {
    type Execution = PerPixel;

    fn check(&self) -> Result<()> {
        check_order(self.image_type)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let (hue, saturation) = (self.hue.get(sample)?, self.saturation.get(sample)?);
        let (contrast, brightness) = (self.contrast.get(sample)?, self.brightness.get(sample)?);
        Twist { hue, saturation, contrast, brightness }.plan(sample, self.image_type, self.dtype)
    }
}

impl Planner for Hsv {
    type Execution = PerPixel;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let (hue, saturation) = (self.hue.get(sample)?, self.saturation.get(sample)?);
        let twist = Twist { hue, saturation, brightness: self.value.get(sample)?, ..UNCHANGED };
        twist.plan(sample, ColorSpace::Rgb, Some(self.dtype))
    }
}

impl Planner for Hue {
    type Execution = PerPixel;

    fn check(&self) -> Result<()> {
        check_order(self.image_type)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        Twist { hue: self.hue.get(sample)?, ..UNCHANGED }.plan(sample, self.image_type, self.dtype)
    }
}

impl Planner for Saturation {
    type Execution = PerPixel;

    fn check(&self) -> Result<()> {
        check_order(self.image_type)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let twist = Twist { saturation: self.saturation.get(sample)?, ..UNCHANGED };
        twist.plan(sample, self.image_type, self.dtype)
    }
}

pub(super) type Square = [[f64; 3]; 3];

const TO_YIQ: Square = [LUMA, [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]];
const UNCHANGED: Twist = Twist { hue: 0.0, saturation: 1.0, contrast: 1.0, brightness: 1.0 };

struct Twist {
    hue: f32,
    saturation: f32,
    contrast: f32,
    brightness: f32,
}

impl Twist {
    fn plan(
        &self,
        sample: &Sample<'_>,
        order: ColorSpace,
        dtype: Option<DType>,
    ) -> Result<Plan<Step>> {
        let input = sample.input(0);
        expect_channels(input, 3)?;
        let [hue, saturation, contrast, brightness] =
            [self.hue, self.saturation, self.contrast, self.brightness].map(f64::from);
        let (sin, cos) = (hue % 360.0).to_radians().sin_cos();
        let (sin, cos) = (sin * saturation, cos * saturation);
        // As a difference from the identity, so that no change is exactly none.
        let turn = [[0.0; 3], [0.0, cos - 1.0, sin], [0.0, -sin, cos - 1.0]];
        let change = product(inverse(TO_YIQ), product(turn, TO_YIQ));
        let middle = if input.dtype().is_float() { 0.5 } else { 128.0 };
        let channel = |place: usize| if order == ColorSpace::Bgr { 2 - place } else { place };
        let rows = std::array::from_fn(|row| {
            std::array::from_fn(|column| match column {
                3 => brightness * middle * (1.0 - contrast),
                _ => {
                    brightness
                        * contrast
                        * (f64::from(row == column) + change[channel(row)][channel(column)])
                }
            })
        });
        let map = PixelMap::Matrix(Matrix::new(3, 3, rows));
        Ok(per_pixel::plan(
            map,
            dtype.unwrap_or(input.dtype()),
            input,
            layout_with_channels(input)?,
        ))
    }
}

fn check_order(order: ColorSpace) -> Result<()> {
    match order {
        ColorSpace::Rgb | ColorSpace::Bgr => Ok(()),
        _ => Err(Error::argument("`image_type` must be rgb or bgr")),
    }
}

pub(super) fn product(left: Square, right: Square) -> Square {
    left.map(|row| std::array::from_fn(|column| (0..3).map(|k| row[k] * right[k][column]).sum()))
}

pub(super) fn inverse(square: Square) -> Square {
    let at = |row: usize, column: usize| square[row % 3][column % 3];
    let cofactor = |i, j| at(i + 1, j + 1) * at(i + 2, j + 2) - at(i + 1, j + 2) * at(i + 2, j + 1);
    let determinant: f64 = (0..3).map(|column| at(0, column) * cofactor(0, column)).sum();
    std::array::from_fn(|row| std::array::from_fn(|column| cofactor(column, row) / determinant))
}
