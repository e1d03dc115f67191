use dali_core::__internal::{Facts, Planner};
use dali_core::{Node, Plan, Result, Sample, declare};

use super::decoder_arguments;
use super::image_file::{ImageFile, ImageWindow};

pub use crate::codecs::image::ColorSpace;

declare! {
    /// Decodes JPEG, PNG, WebP, TIFF, BMP, GIF, PNM, JPEG 2000 and AVIF files to images with layout `HWC`.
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
    type Execution = ImageWindow;

    fn facts(&self) -> Facts {
        self.options().facts()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<ImageWindow>> {
        let file = ImageFile::open(sample, self.options())?;
        let whole = file.size().map(|extent| 0..extent);
        file.plan(whole)
    }
}
