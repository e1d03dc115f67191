//! Operators that decode files.

mod audio;
mod image;
mod image_crop;
mod image_random_crop;
mod image_slice;
mod peek_image_shape;
#[cfg(feature = "video")]
mod video;

operators! {
    audio::{DecodeAudio}, image::{DecodeImage}, image_crop::{DecodeImageCrop},
    image_random_crop::{DecodeImageRandomCrop}, image_slice::{DecodeImageSlice},
    peek_image_shape::{PeekImageShape}, #[cfg(feature = "video")] video::{DecodeVideo};
    image::{ColorSpace}, #[cfg(feature = "video")] video::{VideoPadding}
}

use dali_core::__internal::{Execution, Facts, OutputType, Work};
use dali_core::{DType, Error, Result, Sample, TensorMut};

use crate::ColorSpace;
use crate::codecs::image::Decoding;
use crate::geometry::windowed;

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
            fn planned(&self, decoding: crate::codecs::image::Decoding) -> dali_core::Result<dali_core::Plan<crate::codecs::image::Decoding>> {
                self.reduce_to.into_iter().fold(decoding, |decoding, least| decoding.reduced(least as usize)).into_plan()
            }

            /// The decoding of the sample's whole image.
            fn decoding(&self, sample: &dali_core::Sample<'_>) -> dali_core::Result<crate::codecs::image::Decoding> {
                let bytes = crate::decoders::encoded_bytes(sample)?;
                crate::codecs::image::Decoding::new(bytes, self.output_type, self.adjust_orientation, sample.limits())
            }
        }
    };
}
use decoder_arguments;

/// The facts of a decoder with this `output_type`.
fn facts(space: ColorSpace) -> Facts {
    let is_bytes = space != ColorSpace::AnyData;
    let output_type = if is_bytes { OutputType::Fixed(DType::U8) } else { OutputType::Unknown };
    Facts { output_type, ..Decoding::FACTS }
}

impl Execution for Decoding {
    type Details = Self;

    const FACTS: Facts = Facts { offers: Some(windowed::WINDOW), ..Facts::UPLOADS };

    fn execute(decoding: Self, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        decoding.run(encoded_bytes(sample)?, sample, outputs[0].bytes_mut())
    }

    fn defer(decoding: &Self, sample: &Sample<'_>, _: DType) -> Option<Work> {
        windowed::defer_decoding(decoding, sample.input(0))
    }
}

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
