#![allow(unsafe_code)]

use bytemuck::Pod;
use dali_core::{Batch, DType, Kernel, Queue, Result};

use super::{Gaussian, SaltAndPepper, Shot, Stream};
use crate::gpu::{ELEMENTS, blocks, c_type, c_word, descriptors, new_kernel, real_for};

const NOISE: &str = include_str!("noise.cu");
const RUN: usize = 4;

descriptors! {
    struct Elements {
        from: u64,
        to: u64,
        len: u64,
        stream: [u32; 4],
    }
}

/// Queues [`Gaussian::run`] for a batch on the GPU.
pub fn launch_gaussian(
    queue: &mut Queue,
    noises: &[Gaussian],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    descriptors!(
        struct Sample {
            elements: Elements,
            mean: f32,
            stddev: f32,
        }
    );
    let kernel = new_kernel("gaussian_noise", &[ELEMENTS, NOISE, include_str!("gaussian.cu")]);
    launch(queue, computing(kernel, input.dtype()), input, |index| {
        let Gaussian { stream, mean, stddev } = noises[index];
        Sample { elements: elements(input, output, index, stream), mean, stddev }
    })
}

/// Queues [`Shot::run`] for a batch on the GPU.
pub fn launch_shot(
    queue: &mut Queue,
    noises: &[Shot],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    descriptors!(
        struct Sample {
            elements: Elements,
            factor: f64,
        }
    );
    let kernel = new_kernel("shot_noise", &[ELEMENTS, NOISE, include_str!("shot.cu")]);
    launch(queue, computing(kernel, input.dtype()), input, |index| {
        let Shot { stream, factor } = noises[index];
        Sample { elements: elements(input, output, index, stream), factor: factor.into() }
    })
}

/// Queues [`SaltAndPepper::run`] for a batch on the GPU.
pub fn launch_salt_and_pepper(
    queue: &mut Queue,
    noises: &[SaltAndPepper],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    descriptors!(
        struct Sample {
            elements: Elements,
            extents: [u64; 3],
            values: [u64; 2],
            limits: [u32; 2],
        }
    );
    let sources = &[ELEMENTS, NOISE, include_str!("salt_and_pepper.cu")];
    let kernel =
        new_kernel("salt_and_pepper", sources).define("ELEMENT", c_word(input.dtype().size()));
    launch(queue, kernel, input, |index| {
        let noise = &noises[index];
        Sample {
            elements: elements(input, output, index, noise.stream),
            extents: [0, noise.channels as u64, noise.inner as u64],
            values: noise.stored_values(input.dtype()).map(u64::from_le_bytes),
            limits: noise.limits(),
        }
    })
}

fn computing(kernel: Kernel, dtype: DType) -> Kernel {
    let typed = kernel.define("ELEMENT", c_type(dtype)).define("REAL", c_type(real_for(dtype)));
    typed.define("RESIDENT_BLOCKS", 3)
}

fn elements(input: &Batch, output: &Batch, index: usize, stream: Stream) -> Elements {
    let (from, to) = (&input[index], &output[index]);
    assert_eq!((from.len(), from.dtype()), (to.len(), to.dtype()));
    Elements { from: from.address(), to: to.address(), len: to.len() as u64, stream: stream.0 }
}

fn launch<D: Pod>(
    queue: &mut Queue,
    kernel: Kernel,
    input: &Batch,
    describe: impl Fn(usize) -> D,
) -> Result<()> {
    let samples = (0..input.len()).map(|index| (describe(index), blocks(input[index].len(), RUN)));
    // SAFETY: these kernels touch memory only in `change_runs`, and there only their `Elements`.
    unsafe { queue.launch(kernel, 0, samples) }
}
