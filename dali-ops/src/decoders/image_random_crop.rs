use dali_core::__internal::{Facts, Planner};
use dali_core::{Node, Plan, Result, Sample, declare};

use super::decoder_arguments;
use super::image_file::{ImageFile, ImageWindow};
use crate::geometry::random_crop::random_crop_arguments;

declare! {
    /// Decodes a window of random area, aspect ratio and place.
    ///
    /// Its pixels are those of the same window of `decoders.image`, after orientation.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let bytes = std::fs::read("tests/images/png_rgb.png")?;
    /// let file = Batch::from(Tensor::new(&[bytes.len()], &bytes)?);
    /// let square = DecodeImageRandomCrop::new().random_aspect_ratio(1).run_with(&mut Generator::new(1), &file)?;
    /// assert_eq!(square[0].shape()[0], square[0].shape()[1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct DecodeImageRandomCrop: Operator("decoders.image_random_crop", inputs: 1..=1) -> Node {}
    with decoder_arguments, random_crop_arguments
}

impl Planner for DecodeImageRandomCrop {
    type Execution = ImageWindow;

    fn check(&self) -> Result<()> {
        self.random_crop().map(drop)
    }

    fn facts(&self) -> Facts {
        self.options().facts()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<ImageWindow>> {
        let file = ImageFile::open(sample, self.options())?;
        let window = self.random_crop()?.draw(&mut sample.random()?, file.size());
        file.plan(window)
    }
}
