#![allow(unsafe_code)]

use bytemuck::Zeroable;
use dali_core::{Batch, Queue, Result};

use super::{Channel, CropAxis, Normalization};
use crate::gpu::{blocks, c_type, descriptors, kernel, real_for};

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
    let run = (16 / output.dtype().size()).min(8);
    let describe = |(index, plan): (usize, &Normalization)| {
        let (from, to) = (&input[index], &output[index]);
        let len = to.len() as u64;
        let mut sample = Sample { from: from.address(), to: to.address(), len, ..Sample::zeroed() };
        sample.channels = next_channels;
        next_channels += (plan.channels.len() * size_of::<[f32; 4]>()) as u64;
        plan.axes.iter().enumerate().for_each(|(place, axis)| sample.set_axis(place, axis));
        (sample, blocks(to.len(), run))
    };
    let is_padded = !plans.iter().flat_map(|plan| &plan.axes).all(CropAxis::is_inside);
    let kernel = kernel!("normalize" in "normalize.cu")
        .define("IN", c_type(input.dtype()))
        .define("OUT", c_type(output.dtype()))
        .define("REAL", c_type(real_for(input.dtype())))
        .define("RUN", run)
        .define("RANK", output.rank())
        .define("CHANNEL_AXIS", plans[0].channel_axis.map_or(-1, |axis| axis as i32))
        .define("PADDED", is_padded)
        .define("RESIDENT_BLOCKS", if is_padded || output.rank() > 3 { 2 } else { 4 });
    // SAFETY: the axes are the output's, and the input is read only where all of them are inside it.
    unsafe { queue.launch(kernel, 0, plans.iter().enumerate().map(describe)) }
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
