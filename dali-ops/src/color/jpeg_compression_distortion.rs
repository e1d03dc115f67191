use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Sample,
    TensorMut, declare,
};
use dali_kernels::Cpu;
use dali_kernels::color::jpeg_loss::{self, JpegLoss};

use crate::geometry::image_axes;

declare! {
    /// Gives an RGB image of `uint8`, or a sequence of them, the artefacts of a JPEG file whose chroma
    /// has half the size.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let grey = Batch::from(Tensor::new(&[8, 8, 3], &[131u8; 192])?);
    /// assert_eq!(JpegCompressionDistortion::new().quality(5).run(&grey)?[0].bytes()?, [128; 192]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct JpegCompressionDistortion: Operator("jpeg_compression_distortion", inputs: 1..=1) -> Node {
        /// libjpeg's quality, which is clamped to the range from 1 to 100.
        quality: Arg<i64> = 50,
    }
}

impl Operator for JpegCompressionDistortion {
    type Details = JpegLoss;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<JpegLoss>> {
        let (input, grid) = (sample.input(0), image_axes(sample.input(0))?.0.grid());
        if input.dtype() != DType::U8 || grid.channels != 3 {
            let (dtype, shape) = (input.dtype(), input.shape());
            return Err(Error::input(format!(
                "expected uint8 with three channels last, but the sample is {dtype}{shape:?}"
            )));
        }
        let quality = self.quality.get(sample)?.clamp(1, 100) as u32;
        let loss = JpegLoss { size: [grid.size[1], grid.size[2]], quality };
        Ok(Plan::new(loss).output(DType::U8, input.shape(), input.layout()))
    }

    fn execute(
        &self,
        loss: JpegLoss,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        loss.run(&Cpu::new(sample.limits())?, sample.input(0).try_into()?, (&mut outputs[0]).into())
    }
}

impl GpuOperator for JpegCompressionDistortion {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, JpegLoss>) -> Result<()> {
        jpeg_loss::launch(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

impl Analysis for JpegCompressionDistortion {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}
