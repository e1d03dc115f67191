//! The same for batches on the GPU, where all samples are deferred or none is.

use dali_core::__internal::Deferred;
use dali_core::{Batch, Queue, Result};
use dali_kernels::geometry::resample::{self, Resampling};

use super::{Pending, Window, all_of, pending};
use crate::decoders::on_gpu::decode;

pub(crate) fn is_deferred(images: &Batch) -> bool {
    Deferred::of(&images[0]).is_some()
}

/// The data of an input that may be deferred.
pub(crate) fn whole(queue: &mut Queue, images: &Batch) -> Result<Batch> {
    match is_deferred(images) {
        true => make(queue, images, images.iter().map(all_of).collect()),
        false => Ok(images.clone()),
    }
}

/// A window of each deferred image. None is empty.
pub(crate) fn make(queue: &mut Queue, images: &Batch, windows: Vec<Window>) -> Result<Batch> {
    let (mut inputs, mut plans, mut shapes) = (Vec::new(), Vec::new(), Vec::new());
    for (image, window) in images.iter().zip(&windows) {
        shapes.push([window[0].len(), window[1].len(), image.shape()[2]]);
        match pending(image).1 {
            Pending::Uploaded(input) => inputs.push(input.clone()),
            Pending::Resized(resampling, input) => {
                inputs.push(input.clone());
                plans.push((resampling, window.clone()));
            }
            Pending::Decoded(_) => unreachable!("that is on the host"),
        }
    }
    pending(&images[0]).0.on_its_behalf(|| {
        let (inputs, made) = (Batch::new(inputs)?, queue.scratch_images(&shapes)?);
        match plans.is_empty() {
            true => decode(queue, &inputs, windows, &made)?,
            false => resample_windows(queue, &plans, &inputs, &made)?,
        }
        Ok(made)
    })
}

/// Resamples an input that may be deferred.
pub(crate) fn resample(
    queue: &mut Queue,
    plans: &[Resampling],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let needs_all =
        plans.iter().any(Resampling::is_nearest) || output.iter().any(|it| it.is_empty());
    if needs_all || !is_deferred(input) {
        let input = whole(queue, input)?;
        return resample::launch(queue, plans, &input, output);
    }
    let plans: Vec<_> = plans.iter().zip(output.iter().map(all_of)).collect();
    resample_windows(queue, &plans, input, output)
}

fn resample_windows(
    queue: &mut Queue,
    plans: &[(&Resampling, Window)],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let whole = Some(input).filter(|input| !is_deferred(input));
    resample::launch_windows(
        queue,
        plans,
        whole,
        &mut |queue, needed| make(queue, input, needed),
        output,
    )
}
