use dali_core::__internal::{Facts, Planner};
use dali_core::{Error, Layout, Node, Plan, Result, Sample, declare};

use super::decoder_arguments;
use super::image_file::{ImageFile, ImageWindow};
use crate::geometry::slice_window::slice_arguments;

declare! {
    /// Decodes a window given by its start and its end or shape.
    ///
    /// Give them as arguments, or as a second input with the start and a third with the shape. By
    /// default the order is width, height. The window must lie inside the upright image.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let bytes = std::fs::read("tests/images/png_rgb.png")?;
    /// let file = Batch::from(Tensor::new(&[bytes.len()], &bytes)?);
    /// assert_eq!(DecodeImageSlice::new().start([8, 2]).rel_shape([0.5, 0.25]).run(&file)?[0].shape(), [8, 24, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct DecodeImageSlice: Operator("decoders.image_slice", inputs: 1..=3) -> Node {}
    with decoder_arguments, slice_arguments
}

impl Planner for DecodeImageSlice {
    type Execution = ImageWindow;

    fn check(&self) -> Result<()> {
        self.slice_window().check()
    }

    fn facts(&self) -> Facts {
        self.options().facts()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<ImageWindow>> {
        let file = ImageFile::open(sample, self.options())?;
        let size = file.size();
        let window = self.slice_window().resolve(sample, &size, Layout::new("HW")?)?;
        let inside = |axis: usize| {
            let (start, end, extent) = (window[axis].start, window[axis].end, size[axis]);
            if start >= 0 && end <= extent as i64 {
                return Ok(start as usize..end as usize);
            }
            let name = ["height", "width"][axis];
            Err(Error::argument(format!(
                "the slice {start}..{end} is outside the image's {name} of {extent}"
            )))
        };
        file.plan([inside(0)?, inside(1)?])
    }
}
