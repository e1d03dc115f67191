use dali_core::__internal::Planner;
use dali_core::{Arg, DType, Node, Plan, Result, Sample, declare};
use dali_kernels::color::{PixelMap, Step, Tone};

use super::per_pixel::{self, PerPixel};
use super::{expect_numbers, layout_with_channels, white};

declare! {
    /// Changes brightness and contrast.
    ///
    /// An element `x` becomes `brightness_shift * white + brightness * (center + contrast * (x - center))`,
    /// where `white` is the output type's. Another `dtype` does not rescale `x`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 3, 1], &[100u8, 128, 250])?);
    /// let changed = BrightnessContrast::new().brightness(1.5).contrast(0.5).run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [171, 192, 255]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct BrightnessContrast: Operator("brightness_contrast", inputs: 1..=1) -> Node {
        /// The multiplier.
        brightness: Arg<f32> = 1.0,
        /// What is added, as a share of white: 1 for floats, and an integer type's largest value.
        brightness_shift: Arg<f32> = 0.0,
        /// The multiplier of the distance from `contrast_center`. 0 gives plain grey.
        contrast: Arg<f32> = 1.0,
        /// The level that stays. The default is 0.5 for floats, and else half the positive range: 128 for `uint8`.
        contrast_center: Arg<f32>,
        /// The output's type. The default is the input's.
        dtype: Option<DType>,
    }
}

declare! {
    /// Changes brightness: `x` becomes `brightness_shift * white + brightness * x`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 2, 1], &[100u8, 200])?);
    /// let changed = Brightness::new().brightness(1.5).run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [150, 255]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Brightness: Operator("brightness", inputs: 1..=1) -> Node {
        /// The multiplier.
        brightness: Arg<f32> = 1.0,
        /// What is added, as a share of white: 1 for floats, and an integer type's largest value.
        brightness_shift: Arg<f32> = 0.0,
        /// The output's type. The default is the input's.
        dtype: Option<DType>,
    }
}

declare! {
    /// Changes contrast: `x` becomes `center + contrast * (x - center)`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 2, 1], &[100u8, 200])?);
    /// let changed = Contrast::new().contrast(0.5).run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [114, 164]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Contrast: Operator("contrast", inputs: 1..=1) -> Node {
        /// The multiplier of the distance from `contrast_center`. 0 gives plain grey.
        contrast: Arg<f32> = 1.0,
        /// The level that stays. The default is 0.5 for floats, and else half the positive range: 128 for `uint8`.
        contrast_center: Arg<f32>,
        /// The output's type. The default is the input's.
        dtype: Option<DType>,
    }
}

impl Planner for BrightnessContrast {
    type Execution = PerPixel;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let brightness = [self.brightness.get(sample)?, self.brightness_shift.get(sample)?];
        let center = self.contrast_center.optional(sample)?;
        plan(sample, brightness, self.contrast.get(sample)?, center, self.dtype)
    }
}

impl Planner for Brightness {
    type Execution = PerPixel;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let brightness = [self.brightness.get(sample)?, self.brightness_shift.get(sample)?];
        plan(sample, brightness, 1.0, None, self.dtype)
    }
}

impl Planner for Contrast {
    type Execution = PerPixel;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let center = self.contrast_center.optional(sample)?;
        plan(sample, [1.0, 0.0], self.contrast.get(sample)?, center, self.dtype)
    }
}

fn plan(
    sample: &Sample<'_>,
    brightness: [f32; 2],
    contrast: f32,
    center: Option<f32>,
    dtype: Option<DType>,
) -> Result<Plan<Step>> {
    let input = sample.input(0);
    expect_numbers(input)?;
    let ([brightness, shift], contrast) = (brightness.map(f64::from), f64::from(contrast));
    let middle = if input.dtype().is_float() { 0.5 } else { (white(input.dtype()) + 1.0) / 2.0 };
    let (center, dtype) = (center.map_or(middle, f64::from), dtype.unwrap_or(input.dtype()));
    let offset = shift * white(dtype) + brightness * center * (1.0 - contrast);
    let map = PixelMap::Tone(Tone::linear(brightness * contrast, offset));
    Ok(per_pixel::plan(map, dtype, input, layout_with_channels(input)?))
}
