use dali_core::__internal::Planner;
use dali_core::{Arg, DType, Error, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::Isa;
use dali_kernels::color::{PixelMap, Step, Table};

use super::per_pixel::{self, PerPixel};

declare! {
    /// Raises `uint8` levels, as shares of white, to a power, with torchvision's rounding. For floats, use `math.pow`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 3], &[0u8, 128, 255])?);
    /// assert_eq!(AdjustGamma::new().gamma(2).run(&image)?[0].as_slice::<u8>()?, [0, 64, 255]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct AdjustGamma: Operator("adjust_gamma", inputs: 1..=1) -> Node {
        /// The power. Above 1 it darkens.
        gamma: Arg<f32> = 1.0 => Rule::NON_NEGATIVE,
        /// The multiplier of the result.
        gain: Arg<f32> = 1.0 => Rule::NON_NEGATIVE,
    }
}

/// The map that gives each byte `level` of itself, clamped and without its fraction.
pub(crate) fn tabulated(level: impl Fn(f32) -> f32) -> Result<PixelMap> {
    let entries: [f32; 257] = std::array::from_fn(|byte| (level(byte as f32) as u8).into());
    Ok(PixelMap::Table(Table::new(Isa::selected()?, &entries, DType::U8)))
}

impl Planner for AdjustGamma {
    type Execution = PerPixel;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let (input, gamma, gain) =
            (sample.input(0), self.gamma.get(sample)?, self.gain.get(sample)?);
        if input.dtype() != DType::U8 {
            let dtype = input.dtype();
            return Err(Error::input(format!(
                "the data must be uint8, but is {dtype}; use `math.pow`"
            )));
        }
        let map = tabulated(|level| 255.999 * gain * libm::powf(level / 255.0, gamma))?;
        Ok(per_pixel::plan(map, DType::U8, input, input.layout()))
    }
}
