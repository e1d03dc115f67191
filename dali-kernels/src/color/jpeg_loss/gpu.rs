#![allow(unsafe_code)]

use dali_core::{Batch, Kernel, Queue, Result};

use super::{COSINES, FROM_RGB, JpegLoss};
use crate::gpu::{blocks, descriptors, kernel};

descriptors! {
    /// One plane of a frame, on its way from the image.
    struct Plane {
        image: u64,
        plane: u64,
        cosines: u64,
        steps: u64,
        size: [i64; 2],
        blocks: [i64; 2],
        weights: [i32; 4],
        is_halved: u64,
    }

    struct Frame {
        image: u64,
        planes: [u64; 3],
        size: [i64; 2],
    }
}

/// Queues [`JpegLoss::run`] for a batch.
pub fn launch(queue: &mut Queue, plans: &[JpegLoss], input: &Batch, output: &Batch) -> Result<()> {
    let (cosines, mut planes, mut frames) = (queue.table(&*COSINES)?, Vec::new(), Vec::new());
    for (index, plan) in plans.iter().enumerate().filter(|(index, _)| !output[*index].is_empty()) {
        let (from, to, pixels) = (&input[index], &output[index], plan.size[0] * plan.size[1]);
        assert!(from.len() == to.len() && to.len().is_multiple_of(3 * pixels));
        let (steps, size) = (queue.table(&plan.steps())?, plan.size.map(|extent| extent as i64));
        for offset in (0..to.len() as u64).step_by(3 * pixels) {
            let scratch = queue.scratch(plan.start(3))?;
            let starts = [0, 1, 2].map(|plane| scratch + plan.start(plane) as u64);
            planes.extend((0..3).map(|number: usize| {
                let ([down, across], is_halved) = (plan.blocks(number), number.min(1) as u64);
                let plane = Plane {
                    image: from.address() + offset,
                    plane: starts[number],
                    cosines,
                    steps: steps + is_halved * size_of::<super::Block>() as u64,
                    size,
                    blocks: [down as i64, across as i64],
                    weights: FROM_RGB[number],
                    is_halved,
                };
                (plane, (64 * down * across).div_ceil(Kernel::THREADS))
            }));
            frames.push((
                Frame { image: to.address() + offset, planes: starts, size },
                blocks(pixels, 1),
            ));
        }
    }
    // SAFETY: the first writes the whole blocks that the scratch has room for, and the second reads
    // inside those. Both clamp their places in the image.
    unsafe {
        queue.launch(kernel!("jpeg_lose" in "lose.cu"), 0, planes)?;
        queue.launch(kernel!("jpeg_to_rgb" in "to_rgb.cu"), 0, frames)
    }
}
