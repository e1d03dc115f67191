use dali_core::__internal::{Facts, Planner};
use dali_core::{Node, Plan, Result, Sample, declare};

use super::decoder_arguments;
use super::image_file::{ImageFile, ImageWindow};
use crate::geometry::crop_window::crop_arguments;

declare! {
    /// Decodes a window of a given size and relative position.
    ///
    /// Its pixels are those of the same window of `decoders.image`, after orientation. A window
    /// larger than the image is an error.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let bytes = std::fs::read("tests/images/png_rgb.png")?;
    /// let file = Batch::from(Tensor::new(&[bytes.len()], &bytes)?);
    /// assert_eq!(DecodeImageCrop::new().crop([20, 30]).run(&file)?[0].shape(), [20, 30, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct DecodeImageCrop: Operator("decoders.image_crop", inputs: 1..=1) -> Node {}
    with decoder_arguments, crop_arguments
}

impl Planner for DecodeImageCrop {
    type Execution = ImageWindow;

    fn check(&self) -> Result<()> {
        self.crop_window().check()
    }

    fn facts(&self) -> Facts {
        self.options().facts()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<ImageWindow>> {
        let file = ImageFile::open(sample, self.options())?;
        let [height, width] = file.size().map(Some);
        let [_, window @ ..] = self.crop_window().resolve(sample, [None, height, width], None)?;
        file.plan(window.map(|axis| axis.start as usize..axis.start as usize + axis.len))
    }
}
