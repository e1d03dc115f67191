//! The CUDA twins of this module's kernels.
#![allow(unsafe_code)]

mod augmentation;
mod levels;
mod mix;
mod standardize;
mod steps;

pub use augmentation::launch_augmentations;
pub use levels::launch_levels;
pub use mix::{launch_blend, launch_patches};
pub use standardize::launch_standardization;
pub use steps::launch_steps;

use dali_core::Batch;

use crate::gpu::Elements;

/// One sample's plan, and its input and output, which a queue holds and which suit the plan.
pub(crate) struct Job<'a, P> {
    pub plan: &'a P,
    pub from: Elements,
    pub to: Elements,
    /// The input's elements.
    pub len: usize,
}

/// A job for each sample of a batch.
pub(crate) fn jobs<'a, P>(plans: &'a [P], input: &Batch, output: &Batch) -> Vec<Job<'a, P>> {
    let job = |(index, plan)| Job {
        plan,
        from: Elements::of(input, index),
        to: Elements::of(output, index),
        len: input[index].len(),
    };
    plans.iter().enumerate().map(job).collect()
}
