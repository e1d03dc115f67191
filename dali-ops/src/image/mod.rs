//! Operators on images, volumes and sequences of them.

pub(crate) mod axes;
pub(crate) mod crop_mirror_normalize;
pub(crate) mod crop_window;
mod gaussian_blur;
mod laplacian;
pub(crate) mod random_crop;
mod random_resized_crop;
pub(crate) mod resampling;
mod resize;
pub(crate) mod resize_arguments;
mod resize_size;
pub(crate) mod windowed;

pub use crop_mirror_normalize::CropMirrorNormalize;
pub use crop_window::{OutOfBounds, Rounding};
pub use gaussian_blur::GaussianBlur;
pub use laplacian::Laplacian;
pub use random_resized_crop::RandomResizedCrop;
pub use resampling::Interp;
pub use resize::Resize;
pub use resize_size::ResizeMode;

use dali_core::{DType, Error, Result};

operators!(CropMirrorNormalize, GaussianBlur, Laplacian, RandomResizedCrop, Resize; Interp, OutOfBounds, ResizeMode, Rounding);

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
