//! Operators that decode files.

mod image;
mod image_crop;
mod image_random_crop;
mod image_slice;
mod peek_image_shape;

pub use image::DecodeImage;
pub use image_crop::DecodeImageCrop;
pub use image_random_crop::DecodeImageRandomCrop;
pub use image_slice::DecodeImageSlice;
pub use peek_image_shape::PeekImageShape;

use dali_core::{DType, Error, Result, Sample};

/// Adds the arguments of every image decoder to a declaration.
macro_rules! decoder_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The output's colour space, or `any_data` for the pixels as they are stored.
            output_type: crate::ColorSpace = crate::ColorSpace::Rgb,
            /// Turns the image upright, as its EXIF orientation says.
            adjust_orientation: bool = true,
        });

        impl $type {
            /// The decoding of the sample's whole image.
            fn decoding(&self, sample: &dali_core::Sample<'_>) -> dali_core::Result<crate::codecs::Decoding> {
                let bytes = crate::decoders::encoded_bytes(sample)?;
                crate::codecs::Decoding::new(bytes, self.output_type, self.adjust_orientation, sample.limits())
            }
        }
    };
}
use decoder_arguments;

/// What every image decoder does once it has planned its window.
macro_rules! decoder_execution {
    () => {
        type Details = crate::codecs::Decoding;

        fn execute(
            &self,
            decoding: Self::Details,
            sample: &Sample<'_>,
            outputs: &mut [dali_core::TensorMut],
        ) -> Result<()> {
            decoding.run(crate::decoders::encoded_bytes(sample)?, sample, outputs[0].bytes_mut())
        }

        const ON_GPU: dali_core::__internal::OnGpu = dali_core::__internal::OnGpu::Uploads;
    };
}
use decoder_execution;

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
