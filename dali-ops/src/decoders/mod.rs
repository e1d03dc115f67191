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

pub use crate::codecs::ColorSpace;

use dali_core::{DType, Error, Result, Sample};

operators!(DecodeImage, DecodeImageCrop, DecodeImageRandomCrop, DecodeImageSlice, PeekImageShape; ColorSpace);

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
        });

        impl $type {
            /// The plan for `decoding`, which has its window.
            fn planned(&self, decoding: crate::codecs::Decoding) -> dali_core::Result<dali_core::Plan<crate::codecs::Decoding>> {
                self.reduce_to.into_iter().fold(decoding, |decoding, least| decoding.reduced(least as usize)).into_plan()
            }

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

        fn known_type(&self, _: Option<dali_core::DType>) -> Option<dali_core::DType> {
            (self.output_type != crate::ColorSpace::AnyData).then_some(dali_core::DType::U8)
        }

        fn offers(&self, _: bool) -> Option<dali_core::__internal::Fusion> {
            Some(crate::image::windowed::WINDOW)
        }

        fn defer(
            &self,
            decoding: &Self::Details,
            sample: &Sample<'_>,
        ) -> Option<dali_core::__internal::Work> {
            crate::image::windowed::defer_decoding(decoding, sample.input(0))
        }

        const ON_GPU: dali_core::__internal::OnGpu = dali_core::__internal::OnGpu::Uploads;
    };
}
use decoder_execution;

pub(crate) fn encoded_bytes<'a>(sample: &Sample<'a>) -> Result<&'a [u8]> {
    let input = sample.input(0);
    if input.dtype() != DType::U8 || input.rank() != 1 {
        let (dtype, shape) = (input.dtype(), input.shape());
        return Err(Error::input(format!(
            "expected a file's bytes, as uint8 of rank 1, but the sample is {dtype}{shape:?}"
        )));
    }
    input.bytes()
}
