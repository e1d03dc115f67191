#![allow(unsafe_code)]

use bytemuck::Zeroable;
use dali_core::{Batch, Kernel, Queue, Result, Tensor};

use super::{Channel, CropAxis, Normalization};
use crate::gpu::{MOST_FOR_32_BITS, blocks, c_type, descriptors, fixed_channels, kernel, real_for};

descriptors! {
    struct Sample {
        from: u64,
        to: u64,
        len: u64,
        channels: u64,
        origin: u64,
        extents: [u64; 5],
        strides: [u64; 5],
        inside_start: [u64; 5],
        inside_len: [u64; 5],
    }
    struct Pixels {
        from: u64,
        from_len: u64,
        to: u64,
        channels: u64,
        corner: u64,
        row_stride: u64,
        size: [u32; 2],
        flips: u32,
        unused: u32,
    }
}

/// Queues [`Normalization::run`] for a batch on the GPU.
pub fn launch(
    queue: &mut Queue,
    plans: &[Normalization],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let channels = plans.iter().flat_map(|plan| &plan.channels);
    let channels =
        channels.map(|&Channel { mean, factor, shift, fill }| [mean, factor, shift, fill]);
    let mut next_channels = queue.table(&channels.collect::<Vec<_>>())?;
    let mut channels_of = |plan: &Normalization| {
        let after = next_channels + (plan.channels.len() * size_of::<[f32; 4]>()) as u64;
        std::mem::replace(&mut next_channels, after)
    };
    let typed = |kernel: Kernel| {
        let kernel =
            kernel.define("IN", c_type(input.dtype())).define("OUT", c_type(output.dtype()));
        kernel.define("REAL", c_type(real_for(input.dtype())))
    };
    let is_short = input.iter().chain(output).all(|sample| sample.len() <= MOST_FOR_32_BITS);
    let samples = plans.iter().zip(input.iter().zip(output));
    let images: Option<Vec<_>> = plans.iter().map(Normalization::as_image).collect();
    if let Some(images) = images.filter(|_| is_short)
        && let Some(channels) = fixed_channels(plans.iter().map(|plan| plan.channels.len()))
    {
        let describe =
            |((plan, (from, to)), [rows, columns]): ((_, (&Tensor, &Tensor)), [&CropAxis; 2])| {
                let sample = Pixels {
                    from: from.address(),
                    from_len: from.len() as u64,
                    to: to.address(),
                    channels: channels_of(plan),
                    corner: [rows, columns]
                        .map(|it| it.start as u64 * it.input_stride as u64)
                        .iter()
                        .sum(),
                    row_stride: rows.input_stride as u64,
                    size: [rows.len as u32, columns.len as u32],
                    flips: columns.flip.into(),
                    unused: 0,
                };
                (sample, blocks(rows.len * columns.len.div_ceil(4), 1))
            };
        let kernel = typed(kernel!("normalize_pixels" in "channel.cuh", "pixels.cu"))
            .define("CHANNELS", channels)
            .define("PLANAR", plans[0].channel_axis == Some(0))
            .define("RESIDENT_BLOCKS", 2);
        // SAFETY: the window is the output's shape, and reads are held to the input.
        return unsafe { queue.launch(kernel, 0, samples.zip(images).map(describe)) };
    }

    let run = (16 / output.dtype().size()).min(8);
    let describe = |(plan, (from, to)): (&Normalization, (&Tensor, &Tensor))| {
        let (len, channels) = (to.len() as u64, channels_of(plan));
        let mut sample =
            Sample { from: from.address(), to: to.address(), len, channels, ..Sample::zeroed() };
        plan.axes.iter().enumerate().for_each(|(place, axis)| sample.set_axis(place, axis));
        (sample, blocks(to.len(), run))
    };
    let is_padded = !plans.iter().flat_map(|plan| &plan.axes).all(CropAxis::is_inside);
    let kernel = typed(kernel!("normalize" in "channel.cuh", "normalize.cu"))
        .define("INDEX", if is_short { "u32" } else { "u64" })
        .define("RUN", run)
        .define("RANK", output.rank())
        .define("CHANNEL_AXIS", plans[0].channel_axis.map_or(-1, |axis| axis as i32))
        .define("PADDED", is_padded)
        .define("RESIDENT_BLOCKS", if is_padded || output.rank() > 3 { 2 } else { 4 });
    // SAFETY: the axes are the output's, and the input is read only where all of them are inside it.
    unsafe { queue.launch(kernel, 0, samples.map(describe)) }
}

impl Normalization {
    /// The rows and columns, if it takes a window inside an image whose channels come last, and
    /// leaves them there or puts them first.
    fn as_image(&self) -> Option<[&CropAxis; 2]> {
        let ((Some(0), [channels, rows, columns]) | (Some(2), [rows, columns, channels])) =
            (self.channel_axis, &self.axes[..])
        else {
            return None;
        };
        let is_dense = (channels.input_stride, columns.input_stride) == (1, channels.len);
        let is_plain = !rows.flip && self.axes.iter().all(CropAxis::is_inside);
        (is_dense && is_plain).then_some([rows, columns])
    }
}

impl Sample {
    fn set_axis(&mut self, place: usize, axis: &CropAxis) {
        let (start, len, stride) =
            (i128::from(axis.start), axis.len as i128, axis.input_stride as i128);
        let (low, high) = ((-start).clamp(0, len), (axis.input_len as i128 - start).clamp(0, len));
        let (first, step, inside_start) =
            if axis.flip { (start + len - 1, -stride, len - high) } else { (start, stride, low) };
        self.origin = self.origin.wrapping_add((first * stride) as u64);
        (self.extents[place], self.strides[place]) = (len as u64, step as u64);
        (self.inside_start[place], self.inside_len[place]) =
            (inside_start as u64, (high - low) as u64);
    }
}
