//! Operators that decode files.

mod image;
mod image_random_crop;

pub use image::DecodeImage;
pub use image_random_crop::DecodeImageRandomCrop;

use dali_core::{DType, Error, Result, Sample};

/// Adds the arguments of every image decoder to a declaration.
macro_rules! decoder_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The output's colour space.
            output_type: crate::ColorSpace = crate::ColorSpace::Rgb,
            /// Turns the image upright, as its EXIF orientation says.
            adjust_orientation: bool = true,
        });
    };
}
use decoder_arguments;

fn encoded_bytes<'a>(sample: &Sample<'a>) -> Result<&'a [u8]> {
    let input = sample.input(0);
    if input.dtype() != DType::U8 || input.rank() != 1 {
        let (dtype, shape) = (input.dtype(), input.shape());
        return Err(Error::input(format!(
            "expected a file's bytes, as uint8 of rank 1, but the sample is {dtype}{shape:?}"
        )));
    }
    input.bytes()
}
