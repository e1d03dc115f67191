use dali_core::__internal::{Facts, Planner};
use dali_core::{Node, Plan, Result, Sample, declare};

use super::decoder_arguments;
pub use crate::codecs::image::ColorSpace;
use crate::codecs::image::Decoding;

declare! {
    /// Decodes JPEG, PNG, WebP, TIFF, BMP, GIF and PNM files to images with layout `HWC`.
    ///
    /// The content chooses the format, not the file's name. Of several frames or pages, the first is
    /// the image. Unless `output_type` is `any_data`, it is `uint8`: alpha is dropped, and other
    /// depths are scaled. A truncated or damaged file is an error that says so.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let bytes = std::fs::read("tests/images/png_rgb.png")?;
    /// let images = DecodeImage::new().run(&Batch::from(Tensor::new(&[bytes.len()], &bytes)?))?;
    /// assert_eq!(images[0].shape(), [32, 48, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct DecodeImage: Operator("decoders.image", inputs: 1..=1) -> Node {} with decoder_arguments
}

impl Planner for DecodeImage {
    type Execution = Decoding;

    fn facts(&self) -> Facts {
        super::facts(self.output_type)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Decoding>> {
        self.planned(self.decoding(sample)?)
    }
}
