//! Operators on colours and levels.

pub(crate) mod adjust_gamma;
mod brightness_contrast;
mod channel_shuffle;
mod clahe;
mod color_space_conversion;
mod color_twist;
mod debayer;
pub(crate) mod hsv_shift;
mod inversion;
mod jpeg_compression_distortion;
mod levels;
mod lookup_table;
mod normalize;
mod normalize_batch;
mod per_pixel;
mod posterize;

operators! {
    adjust_gamma::{AdjustGamma}, channel_shuffle::{ChannelShuffle}, clahe::{Clahe}, hsv_shift::{HsvShift},
    brightness_contrast::{Brightness, BrightnessContrast, Contrast},
    color_space_conversion::{ColorSpaceConversion}, color_twist::{ColorTwist, Hsv, Hue, Saturation},
    inversion::{Invert, Solarize}, levels::{AutoContrast, Equalize}, lookup_table::{LookupTable},
    normalize::{Normalize}, posterize::{Posterize}, debayer::{Debayer},
    jpeg_compression_distortion::{JpegCompressionDistortion};
    debayer::{DebayerAlgorithm}
}

use dali_core::{DType, Element, Error, Layout, Result, Tensor, with_element};
use dali_kernels::Grid;

use crate::geometry::axes::SpatialAxes;

/// The value of white: 1 for floats, and the largest for integers.
pub(crate) fn white(dtype: DType) -> f64 {
    if dtype.is_float() {
        return 1.0;
    }
    with_element!(dtype, T => Element::to_f64(<T as Element>::from_f64(f64::MAX)))
}

pub(crate) fn expect_bytes(input: &Tensor) -> Result<()> {
    match input.dtype() {
        DType::U8 => Ok(()),
        dtype => Err(Error::input(format!("the data must be uint8, but is {dtype}"))),
    }
}

pub(crate) fn expect_numbers(input: &Tensor) -> Result<()> {
    match input.dtype() {
        DType::Bool => Err(Error::input("bool data has no colours; cast it first")),
        _ => Ok(()),
    }
}

/// The grid of an image or a sequence of images. A volume is refused.
pub(crate) fn flat_grid(input: &Tensor) -> Result<Grid> {
    let axes = SpatialAxes::of_image(input)?;
    if axes.count() == 2 {
        return Ok(axes.grid());
    }
    Err(Error::input(format!(
        "expected an image or a sequence of images, but layout {} is a volume's",
        axes.layout
    )))
}

/// The input's layout, or the one that its rank suggests if channels come last.
fn layout_with_channels(input: &Tensor) -> Result<Layout> {
    match input.rank() {
        rank @ 3..=5 if input.layout().is_empty() => {
            Layout::new(["HWC", "FHWC", "FDHWC"][rank - 3])
        }
        _ => Ok(input.layout()),
    }
}

fn expect_channels(input: &Tensor, channels: usize) -> Result<()> {
    let layout = input.layout();
    if input.shape().last() == Some(&channels) && (layout.is_empty() || layout.ends_with('C')) {
        return expect_numbers(input);
    }
    Err(Error::input(format!(
        "the last axis must be the channels, with extent {channels}, but the sample has shape {:?} and layout {layout:?}",
        input.shape()
    )))
}
