use dali_core::__internal::Planner;
use dali_core::{Arg, DType, Error, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::color::{PixelMap, RgbMap, Step};

use super::per_pixel::{self, PerPixel};
use super::{expect_channels, white};

declare! {
    /// Changes an RGB image in the true HSV model, as OpenCV and torchvision do. `hsv` is a linear likeness of it.
    ///
    /// Saturation and value are multiplied, shifted, and clamped. A grey pixel stays grey. The data is `uint8`,
    /// `uint16`, or floats from 0 to 1 of up to 32 bits.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let red = Batch::from(Tensor::new(&[1, 1, 3], &[200u8, 0, 0])?);
    /// assert_eq!(HsvShift::new().hue(120).saturation(0.5).run(&red)?[0].as_slice::<u8>()?, [100, 200, 100]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct HsvShift: Operator("hsv_shift", inputs: 1..=1) -> Node {
        /// The degrees that are added to the hue.
        hue: Arg<f32> = 0.0,
        /// The saturation's multiplier.
        saturation: Arg<f32> = 1.0 => Rule::NON_NEGATIVE,
        /// What is added to the saturation, which goes from 0 to 1.
        saturation_shift: Arg<f32> = 0.0,
        /// The value's multiplier.
        value: Arg<f32> = 1.0 => Rule::NON_NEGATIVE,
        /// What is added to the value, as a share of white.
        value_shift: Arg<f32> = 0.0,
    }
}

/// Turns the hue by `degrees`. The others are a factor and a shift.
pub(crate) fn in_hsv(
    degrees: f64,
    saturation: [f32; 2],
    value: [f32; 2],
    dtype: DType,
) -> PixelMap {
    let (hue, white) = ((degrees / 60.0).rem_euclid(6.0) as f32, white(dtype) as f32);
    PixelMap::Rgb(RgbMap::Hsv { hue, saturation, value: [value[0], value[1] * white], white })
}

impl Planner for HsvShift {
    type Execution = PerPixel;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let (input, dtype) = (sample.input(0), sample.input(0).dtype());
        expect_channels(input, 3)?;
        if !matches!(dtype, DType::U8 | DType::U16 | DType::F16 | DType::F32) {
            return Err(Error::input(format!(
                "the data must be uint8, uint16, float16 or float32, but is {dtype}"
            )));
        }
        let saturation = [self.saturation.get(sample)?, self.saturation_shift.get(sample)?];
        let value = [self.value.get(sample)?, self.value_shift.get(sample)?];
        let map = in_hsv(self.hue.get(sample)?.into(), saturation, value, dtype);
        Ok(per_pixel::plan(map, dtype, input, input.layout()))
    }
}
