//! The fusion of crops: an image is left undone, and its reader has only the window that it needs made.

pub(crate) mod gpu;

use std::ops::Range;

use dali_core::__internal::{Deferred, Execution, Facts, Fusion, Work};
use dali_core::{DType, Error, GpuBatch, Queue, Result, Sample, Tensor, TensorMut};
use dali_kernels::geometry::resample::{Part, Resampling};
use dali_kernels::{Cpu, ViewMut};

use crate::decoders::image_file::ImageWindow;

pub(crate) const WINDOW: Fusion =
    Fusion { remark: "only the window that is read is made", is_on_gpu_too: true };

/// The facts of an operator that makes a window of its output from a window of its input.
pub(crate) const IN_A_CHAIN: Facts =
    Facts { offers: Some(WINDOW), accepts: Some(WINDOW), ..Facts::KEEPS_TYPE };

/// Rows and columns.
pub(crate) type Window = [Range<usize>; 2];

/// Takes some rows of a window, and their pixels.
type Bands<'a> = &'a mut dyn FnMut(Range<usize>, &[u8]) -> Result<()>;

/// An image of bytes with layout `HWC`, and the input that it is made from.
enum Pending {
    Decoded(ImageWindow),
    /// On the GPU, from an image on the host that may be undecoded.
    Uploaded(Tensor),
    Resized(Resampling, Tensor),
}

pub(crate) fn defer_decoding(image: ImageWindow) -> Work {
    Box::new(Pending::Decoded(image))
}

pub(crate) fn defer_upload(image: Tensor) -> Work {
    Box::new(Pending::Uploaded(image))
}

/// The decoding that `image` stands for, if that is deferred.
pub(crate) fn undecoded(image: &Tensor) -> Option<&ImageWindow> {
    match Deferred::of(image)?.work()? {
        Pending::Decoded(undecoded) => Some(undecoded),
        _ => None,
    }
}

pub(crate) fn all_of(image: &Tensor) -> Window {
    [0..image.shape()[0], 0..image.shape()[1]]
}

/// Resamples an input that may be deferred.
pub(crate) fn resample(
    resampling: &Resampling,
    sample: &Sample<'_>,
    output: &mut TensorMut,
) -> Result<()> {
    let (input, cpu) = (sample.input(0), Cpu::new(sample.limits())?);
    if Deferred::of(input).is_none() || resampling.is_nearest() || output.shape().contains(&0) {
        return resampling.run(&cpu, (&whole(input, sample)?).try_into()?, output.into());
    }
    let mut part =
        Part::new(resampling, [0..output.shape()[0], 0..output.shape()[1]], sample.limits())?;
    with_window(input, part.needed(), sample, |bytes, width| {
        part.run(&cpu, bytes, width, output.into())
    })
}

/// The data of an input that may be deferred.
pub(crate) fn whole(input: &Tensor, sample: &Sample<'_>) -> Result<Tensor> {
    match Deferred::of(input) {
        Some(_) => make(input, all_of(input), sample),
        None => Ok(input.clone()),
    }
}

/// Gives a window of a deferred image to `take`, in bands of rows where it is made in those.
pub(crate) fn in_bands(
    image: &Tensor,
    window: Window,
    sample: &Sample<'_>,
    take: Bands<'_>,
) -> Result<()> {
    let (deferred, Pending::Resized(resampling, input)) = pending(image) else {
        return take(0..window[0].len(), make(image, window, sample)?.bytes()?);
    };
    // The reader's own errors must not take the name of the operator that it works for.
    let mut taken = Ok(());
    deferred.on_its_behalf(|| {
        let (mut part, cpu) =
            (Part::new(resampling, window, sample.limits())?, Cpu::new(sample.limits())?);
        with_window(input, part.needed(), sample, |bytes, width| {
            part.run_in_bands(&cpu, bytes, width, &mut |rows, band| {
                if taken.is_ok() {
                    taken = take(rows, band);
                }
            })
        })
    })?;
    taken
}

fn pending(image: &Tensor) -> (&Deferred, &Pending) {
    let deferred = Deferred::of(image).expect("the image is deferred");
    (deferred, deferred.work().expect("only images are accepted"))
}

fn make(image: &Tensor, window: Window, sample: &Sample<'_>) -> Result<Tensor> {
    let (deferred, pending) = pending(image);
    deferred.on_its_behalf(|| {
        let mut made =
            sample.scratch(DType::U8, &[window[0].len(), window[1].len(), image.shape()[2]])?;
        match pending {
            Pending::Decoded(image) => image.write(window, sample, made.bytes_mut())?,
            Pending::Uploaded(_) => unreachable!("that is on the GPU"),
            Pending::Resized(resampling, input) => {
                let (mut part, cpu) =
                    (Part::new(resampling, window, sample.limits())?, Cpu::new(sample.limits())?);
                with_window(input, part.needed(), sample, |bytes, width| {
                    part.run(&cpu, bytes, width, ViewMut::from(&mut made))
                })?;
            }
        }
        Ok(made.freeze())
    })
}

/// Calls `read` with the bytes from the window's first pixel on, and the pixels from row to row.
fn with_window(
    image: &Tensor,
    window: Window,
    sample: &Sample<'_>,
    read: impl FnOnce(&[u8], usize) -> Result<()>,
) -> Result<()> {
    if Deferred::of(image).is_some() {
        if let Some((bytes, width)) = undecoded(image).and_then(|it| it.in_place(&window)) {
            return read(bytes, width);
        }
        let width = window[1].len();
        return read(make(image, window, sample)?.bytes()?, width);
    }
    let (width, channels) = (image.shape()[1], image.shape()[2]);
    read(&image.bytes()?[(window[0].start * width + window[1].start) * channels..], width)
}

/// Resamples, and writes what `save_attrs` saves to a second output if there is one.
pub struct Resizing;

impl Execution for Resizing {
    type Details = Resampling;

    const FACTS: Facts = IN_A_CHAIN;

    fn execute(
        resampling: Resampling,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        if let Some(attributes) = outputs.get_mut(1) {
            let saved = attributes.as_mut_slice::<i32>()?;
            saved.copy_from_slice(&input_extents(&resampling, saved.len())?);
        }
        resample(&resampling, sample, &mut outputs[0])
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Resampling>) -> Result<()> {
        if let Some(attributes) = batch.outputs.get(1) {
            let saved = |(index, plan): (usize, &Resampling)| {
                input_extents(plan, attributes[0].len()).map_err(|error| error.at_sample(index))
            };
            let saved = batch.details.iter().enumerate().map(saved).collect::<Result<Vec<_>>>()?;
            dali_kernels::geometry::resample::write_attributes(queue, &saved.concat(), attributes)?;
        }
        gpu::resample(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }

    fn defer(resampling: &Resampling, sample: &Sample<'_>, dtype: DType) -> Option<Work> {
        let input = sample.input(0);
        let is_bytes = input.dtype() == DType::U8 && dtype == DType::U8;
        let has_pixels = !input.is_empty() && !resampling.output().size.contains(&0);
        (is_bytes && input.layout() == "HWC" && has_pixels && !resampling.is_nearest())
            .then(|| Box::new(Pending::Resized(resampling.clone(), input.clone())) as _)
    }
}

/// What `save_attrs` saves.
fn input_extents(resampling: &Resampling, axes: usize) -> Result<Vec<i32>> {
    let narrow = |&extent: &usize| {
        extent
            .try_into()
            .map_err(|_| Error::input(format!("`save_attrs` cannot hold {extent} in int32")))
    };
    resampling.input.size[3 - axes..].iter().map(narrow).collect()
}
