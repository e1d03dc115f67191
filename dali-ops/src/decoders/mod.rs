//! Operators that decode files.

pub(crate) mod audio;
mod image;
mod image_crop;
pub(crate) mod image_file;
mod image_random_crop;
mod image_slice;
mod inflate;
pub(crate) mod on_gpu;
mod peek_image_shape;
mod video;

operators! {
    audio::{DecodeAudio}, image::{DecodeImage}, image_crop::{DecodeImageCrop},
    image_random_crop::{DecodeImageRandomCrop}, image_slice::{DecodeImageSlice},
    inflate::{Inflate}, numpy::{DecodeNumpy}, peek_image_shape::{PeekImageShape}, video::{DecodeVideo};
    image::{ColorSpace}, video::{VideoPadding}
}

use dali_core::{DType, Error, Result, Tensor};

use crate::readers::records::numpy::decoder as numpy;

/// Adds the arguments of every image decoder to a declaration.
macro_rules! decoder_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The output's colour space, or `any_data` for the pixels as they are stored.
            output_type: crate::ColorSpace = crate::ColorSpace::Rgb,
            /// Turns the image upright, as its EXIF orientation says.
            adjust_orientation: bool = true,
            /// Lets a baseline JPEG be decoded at 1/2, 1/4 or 1/8 of its size, as long as the output's
            /// height and width stay at least this. It is faster, and gives other pixels.
            reduce_to: Option<i64> => dali_core::Rule::POSITIVE,
            /// Gives what is there of a JPEG that is cut or damaged, as libjpeg-turbo does, with a warning
            /// that names the file. Every JPEG is then decoded on the CPU.
            lenient: bool = false,
            /// The megabytes of decoded images that a pipeline keeps for later epochs. It changes no
            /// result. With `cache_dir`, 0 means as many as the disk holds.
            cache_size: f32 = 0.0 => dali_core::Rule::NON_NEGATIVE,
            /// A folder for that cache, which processes share and later runs reuse.
            cache_dir: Option<std::path::PathBuf>,
        });

        impl $type {
            fn options(&self) -> super::image_file::Options {
                let (color, adjust_orientation) = (self.output_type, self.adjust_orientation);
                let (reduce_to, lenient) = (self.reduce_to, self.lenient);
                super::image_file::Options { color, adjust_orientation, reduce_to, lenient }
            }
        }
    };
}
use decoder_arguments;

pub(crate) fn encoded_bytes(input: &Tensor) -> Result<&[u8]> {
    if input.dtype() != DType::U8 || input.rank() != 1 {
        let (dtype, shape) = (input.dtype(), input.shape());
        return Err(Error::input(format!(
            "expected a file's bytes, as uint8 of rank 1, but the sample is {dtype}{shape:?}"
        )));
    }
    input.bytes()
}
