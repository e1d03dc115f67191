#![allow(unsafe_code)]

use dali_core::{Batch, Queue, Result};

use crate::gpu::{blocks, c_type, kernel, real_for};

/// Queues [`cast`](super::cast) for a batch on the GPU.
pub fn launch(queue: &mut Queue, input: &Batch, output: &Batch) -> Result<()> {
    // Sixteen bytes to bytes would spill registers.
    let run = 16 / input.dtype().size().max(output.dtype().size()).max(2);
    let kernel = kernel!("cast" in "cast.cu")
        .define("IN", c_type(input.dtype()))
        .define("OUT", c_type(output.dtype()))
        .define("REAL", c_type(real_for(input.dtype())))
        .define("RUN", run);
    let samples = input.iter().zip(output).map(|(from, to)| {
        assert_eq!(from.len(), to.len());
        ([from.address(), to.address(), to.len() as u64], blocks(to.len(), run))
    });
    // SAFETY: the kernel touches that many elements of each side.
    unsafe { queue.launch(kernel, 0, samples) }
}
