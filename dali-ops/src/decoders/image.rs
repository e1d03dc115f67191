use dali_core::__internal::OnGpu;
use dali_core::{Node, Operator, Plan, Result, Sample, TensorMut, declare};

use super::{decoder_arguments, encoded_bytes};
use crate::codecs::Decoding;

declare! {
    /// Decodes JPEG and PNG files to `uint8` images with layout `HWC`.
    ///
    /// The content chooses the format, not the file's name. Alpha is dropped, and 16 bits are
    /// reduced to their upper 8. A truncated or damaged file is an error that says so.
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

impl Operator for DecodeImage {
    type Details = Decoding;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Decoding>> {
        Decoding::new(
            encoded_bytes(sample)?,
            self.output_type,
            self.adjust_orientation,
            sample.limits(),
        )?
        .into_plan()
    }

    fn execute(
        &self,
        decoding: Decoding,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        decoding.run(encoded_bytes(sample)?, sample, outputs[0].bytes_mut())
    }

    const ON_GPU: OnGpu = OnGpu::Uploads;
}
