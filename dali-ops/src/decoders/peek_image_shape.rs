use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    DType, Element, Error, Layout, Node, Operator, Plan, Result, Sample, TensorMut, declare,
    with_element,
};

use super::encoded_bytes;
use crate::ColorSpace;
use crate::codecs::image::Decoding;

declare! {
    /// Gives the `[height, width, channels]` that `decoders.image` would, from the header alone.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let bytes = std::fs::read("tests/images/png_rgb.png")?;
    /// let file = Batch::from(Tensor::new(&[bytes.len()], &bytes)?);
    /// assert_eq!(PeekImageShape::new().run(&file)?[0].as_slice::<i64>()?, [32, 48, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct PeekImageShape: Operator("peek_image_shape", inputs: 1..=1) -> Node {
        /// The output's type.
        dtype: DType = DType::I64,
        /// The decoder's `output_type`.
        image_type: ColorSpace = ColorSpace::Rgb,
        /// Gives the shape of the upright image, as its EXIF orientation says.
        adjust_orientation: bool = true,
    }
}

impl Operator for PeekImageShape {
    type Details = [usize; 3];

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<[usize; 3]>> {
        let decoding = Decoding::peek(
            encoded_bytes(sample.input(0))?,
            self.image_type,
            self.adjust_orientation,
        )?;
        Ok(Plan::new(decoding.shape()).output(self.dtype, &[3], Layout::NONE))
    }

    fn execute(&self, shape: [usize; 3], _: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        with_element!(self.dtype, T => {
            let stored = shape.map(|extent| <T as Element>::from_f64(extent as f64));
            outputs[0].as_mut_slice()?.copy_from_slice(&stored);
            let fits = stored.map(|extent| Element::to_f64(extent) as usize) == shape;
            fits.then_some(()).ok_or_else(|| Error::argument(format!("`dtype` {} cannot hold the shape {shape:?}", self.dtype)))
        })
    }
}

impl Analysis for PeekImageShape {
    const FACTS: Facts = Facts::UPLOADS;
}
