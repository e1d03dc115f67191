//! Operators on neighbourhoods of pixels.

mod box_blur;
mod filter;
mod gaussian_blur;
mod laplacian;
mod median_blur;
mod morphology;
mod motion_blur;
mod sharpness;

operators! {
    box_blur::{BoxBlur}, motion_blur::{MotionBlur}, filter::{Filter}, gaussian_blur::{GaussianBlur}, laplacian::{Laplacian},
    median_blur::{MedianBlur}, morphology::{Dilate, Erode}, sharpness::{Sharpness};
    filter::{FilterBorder, FilterMode}
}

use dali_core::{DType, Error, Result, Rule};

const ODD: Rule = Rule::new("odd and positive", |size| size % 2.0 == 1.0);

/// The type of a filter's output: the input's, or `float32` on request.
pub(crate) fn filtered_type(input: DType, requested: Option<DType>) -> Result<DType> {
    match requested.unwrap_or(input) {
        DType::Bool if input == DType::Bool => Err(Error::input(
            "bool data cannot be filtered into bool; set `dtype` to float32, or cast it first",
        )),
        dtype if dtype == input || dtype == DType::F32 => Ok(dtype),
        dtype => Err(Error::argument(format!(
            "`dtype` must be float32 or the input's type, {input}, but is {dtype}"
        ))),
    }
}
