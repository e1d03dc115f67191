use dali_core::__internal::Planner;
use dali_core::{Error, Node, Plan, Result, Sample, declare};
use dali_kernels::color::{LUMA, Matrix, PixelMap, Step, Tone};
use smallvec::SmallVec;

use super::color_twist::{Square, inverse, product};
use super::per_pixel::PerPixel;
use super::{expect_channels, layout_with_channels, white};
use crate::ColorSpace;

declare! {
    /// Converts between `rgb`, `bgr`, `gray` and `ycbcr`.
    ///
    /// The channels come last. White is 1 for floats, and an integer type's largest value. `ycbcr` is
    /// BT.601 with the studio range.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 1, 3], &[100u8, 50, 200])?);
    /// let to_gray = ColorSpaceConversion::new().image_type(ColorSpace::Rgb).output_type(ColorSpace::Gray);
    /// let changed = to_gray.run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [82]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ColorSpaceConversion: Operator("color_space_conversion", inputs: 1..=1) -> Node {
        /// The input's colour space. Required.
        image_type: Option<ColorSpace>,
        /// The output's colour space. Required.
        output_type: Option<ColorSpace>,
    }
}

impl ColorSpaceConversion {
    fn spaces(&self) -> Result<[ColorSpace; 2]> {
        let space = |name, space| match space {
            None => Err(Error::argument(format!("`{name}` is required"))),
            Some(ColorSpace::AnyData) => {
                Err(Error::argument(format!("`{name}` must be rgb, bgr, gray or ycbcr")))
            }
            Some(space) => Ok(space),
        };
        Ok([space("image_type", self.image_type)?, space("output_type", self.output_type)?])
    }
}

impl Planner for ColorSpaceConversion {
    type Execution = PerPixel;

    fn check(&self) -> Result<()> {
        self.spaces().map(drop)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let (input, spaces) = (sample.input(0), self.spaces()?);
        let [from, to] = spaces.map(|space| if space == ColorSpace::Gray { 1 } else { 3 });
        expect_channels(input, from)?;
        let map = if spaces[0] == spaces[1] {
            PixelMap::Tone(Tone::linear(1.0, 0.0))
        } else {
            PixelMap::Matrix(Matrix::new(from, to, rows(spaces, white(input.dtype()))))
        };
        let mut shape = SmallVec::<[usize; 5]>::from_slice(input.shape());
        shape[input.rank() - 1] = to;
        let dtype = input.dtype();
        Ok(Plan::new(Step { map, dtype }).output(dtype, &shape, layout_with_channels(input)?))
    }
}

/// The weights of red, green and blue in each channel, and the channels of black in 8 bits.
fn from_rgb(space: ColorSpace) -> (Square, [f64; 3]) {
    let unit =
        |channel: usize| -> [f64; 3] { std::array::from_fn(|place| f64::from(place == channel)) };
    let chroma = |channel: usize| {
        std::array::from_fn(|place| {
            (unit(channel)[place] - LUMA[place]) / (1.0 - LUMA[channel]) * 112.0 / 255.0
        })
    };
    match space {
        ColorSpace::Bgr => ([2, 1, 0].map(unit), [0.0; 3]),
        ColorSpace::Gray => ([LUMA, [0.0; 3], [0.0; 3]], [0.0; 3]),
        ColorSpace::YCbCr => {
            ([LUMA.map(|share| share * 219.0 / 255.0), chroma(2), chroma(0)], [16.0, 128.0, 128.0])
        }
        _ => ([0, 1, 2].map(unit), [0.0; 3]),
    }
}

fn rows([from, to]: [ColorSpace; 2], white: f64) -> [[f64; 4]; 3] {
    let ((from_weights, from_black), (to_weights, to_black)) = (from_rgb(from), from_rgb(to));
    let to_rgb =
        if from == ColorSpace::Gray { [[1.0, 0.0, 0.0]; 3] } else { inverse(from_weights) };
    let weights = product(to_weights, to_rgb);
    std::array::from_fn(|row| {
        let [first, second, third] = weights[row];
        let black: f64 = (0..3).map(|column| weights[row][column] * from_black[column]).sum();
        [first, second, third, (to_black[row] - black) * white / 255.0]
    })
}
