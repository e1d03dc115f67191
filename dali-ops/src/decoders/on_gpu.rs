//! What stands in for the copy of a decoder's output to the GPU. The decoder leaves its work undone,
//! and this has kernels do it.

use std::sync::Arc;

use dali_core::__internal::{Analysis, Deferred, Facts, Work};
use dali_core::{
    Batch, DType, Error, ErrorKind, GpuBatch, GpuOperator, IntoOp, Node, Op, Operator, Plan, Queue,
    Result, Sample, Tensor, TensorMut, declare,
};
use dali_kernels::decoders::jpeg::{self, Source};

use crate::geometry::windowed::{self, Window};

declare! {
    /// Finishes the decoding of images on the GPU.
    pub(crate) struct DecodeOnGpu: Operator("decoders.on_gpu", inputs: 1..=1) -> Node {}
}

pub(super) fn operator() -> Op {
    DecodeOnGpu::new().into_op()
}

impl Operator for DecodeOnGpu {
    type Details = ();

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        let image = sample.input(0);
        Ok(Plan::new(()).output(image.dtype(), image.shape(), image.layout()))
    }

    fn execute(&self, (): (), _: &Sample<'_>, _: &mut [TensorMut]) -> Result<()> {
        unreachable!("it is placed on the GPU")
    }
}

impl GpuOperator for DecodeOnGpu {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, ()>) -> Result<()> {
        let images = &batch.inputs[0];
        decode(queue, images, images.iter().map(windowed::all_of).collect(), &batch.outputs[0])
    }
}

impl Analysis for DecodeOnGpu {
    const FACTS: Facts = windowed::IN_A_CHAIN;

    fn defer(&self, (): &(), sample: &Sample<'_>, dtype: DType) -> Option<Work> {
        let image = sample.input(0);
        (dtype == DType::U8 && !image.is_empty()).then(|| windowed::defer_upload(image.clone()))
    }
}

/// Queues the making of a window of each of `images`, which are on the host and may be undecoded.
pub(crate) fn decode(
    queue: &mut Queue,
    images: &Batch,
    windows: Vec<Window>,
    output: &Batch,
) -> Result<()> {
    let sources = images.iter().zip(&windows).enumerate();
    let sources = sources.map(|(index, (image, window))| {
        source(image, window).map_err(|error| error.at_sample(index))
    });
    let (sources, files) = (sources.collect::<Result<Vec<_>>>()?, images.clone());
    let explain = move |index: usize| refusal(&files[index], &windows[index]);
    jpeg::launch(queue, &sources, (images, Arc::new(explain)), output)
}

fn source<'a>(image: &'a Tensor, window: &Window) -> Result<Source<'a>> {
    if let Some(undecoded) = windowed::undecoded(image) {
        return undecoded.for_gpu(window);
    }
    let pixel = image.shape()[2] * image.dtype().size();
    let stride = image.shape()[1] * pixel;
    Ok(Source::Pixels(
        &image.bytes()?[window[0].start * stride + window[1].start * pixel..],
        stride,
    ))
}

/// A kernel only knows that a file is damaged. The CPU's decoder says how.
fn refusal(image: &Tensor, window: &Window) -> Error {
    let verdict = Deferred::of(image)
        .zip(windowed::undecoded(image))
        .and_then(|(deferred, undecoded)| deferred.on_its_behalf(|| undecoded.check(window)).err());
    verdict.unwrap_or_else(|| {
        Error::new(ErrorKind::Device, "the GPU refused a file that the CPU decodes, which is a bug")
    })
}
