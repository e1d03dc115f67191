#![allow(unsafe_code)]

use dali_core::{Batch, DType, Queue, Result};

use super::median::order_flips;
use super::{Correlation, Neighborhood};
use crate::color::gpu::{Job, jobs};
use crate::gpu::{Pass, blocks, c_word, descriptors, kernel, real_for};

descriptors! {
    struct Sample {
        from: u64,
        to: u64,
        len: u64,
        extents: [u64; 5],
        input: [i64; 3],
        window: [i64; 3],
        anchor: [i64; 3],
        outside: u32,
        copies_edges: u32,
        weights: u64,
        fill: u64,
        frame_volumes: u64,
        weights_step: u64,
        fill_step: u64,
    }
}

fn describe<P>(around: &Neighborhood, job: &Job<'_, P>) -> (Sample, usize) {
    let (output, signed) =
        (around.output_grid(), |values: [usize; 3]| values.map(|value| value as i64));
    let sample = Sample {
        from: job.from.address,
        to: job.to.address,
        len: output.len() as u64,
        extents: output.shape().map(|extent| extent as u64),
        input: signed(around.input.size),
        window: signed(around.window),
        anchor: signed(around.anchor),
        outside: around.outside as u32,
        copies_edges: 0,
        weights: 0,
        fill: 0,
        frame_volumes: 1,
        weights_step: 0,
        fill_step: 0,
    };
    (sample, blocks(output.len(), 1))
}

/// Queues [`Correlation::run`] for a batch on the GPU. The inputs are the data, and then any weights
/// and fill values.
pub fn launch_correlation(
    queue: &mut Queue,
    plans: &[Correlation],
    inputs: &[Batch],
    output: &Batch,
) -> Result<()> {
    queue_correlations(queue, &jobs(plans, &inputs[0], output), &inputs[1..])
}

/// `data` has the weights and fill values, unless the jobs are sharpenings.
pub(crate) fn queue_correlations(
    queue: &mut Queue,
    jobs: &[Job<'_, Correlation>],
    data: &[Batch],
) -> Result<()> {
    let Some(first) = jobs.first() else { return Ok(()) };
    let own: Vec<[f32; 9]> = jobs.iter().filter_map(|job| job.plan.sharpening).collect();
    assert_eq!(own.len(), if data.is_empty() { jobs.len() } else { 0 });
    let own = if own.is_empty() { 0 } else { queue.table(&own)? };
    let mut pass = Pass::default();
    for (index, job) in jobs.iter().enumerate() {
        let (mut sample, blocks) = describe(&job.plan.neighborhood, job);
        let address = |place: usize| data.get(place).map(|batch| batch[index].address());
        sample.copies_edges = job.plan.sharpening.is_some().into();
        sample.weights = address(0).unwrap_or(own + (index * size_of::<[f32; 9]>()) as u64);
        sample.fill = address(1).unwrap_or(0);
        let Correlation { neighborhood, frames, .. } = job.plan;
        let step = |place: usize, len: usize| {
            if data.get(place).is_some_and(|batch| batch[index].len() > len) {
                len as u64
            } else {
                0
            }
        };
        sample.frame_volumes = neighborhood.input.volumes.checked_div(*frames).unwrap_or(1) as u64;
        (sample.weights_step, sample.fill_step) =
            (step(0, neighborhood.window.iter().product()), step(1, 1));
        pass.add(job.from, job.to, sample, blocks);
    }
    let kernel = kernel!("correlate" in "neighborhood.cu").define("RESIDENT_BLOCKS", 2);
    // SAFETY: every place is resolved into the input, and the weights are as many as the window.
    unsafe { pass.launch(queue, &kernel, real_for(first.from.dtype), 0) }
}

/// Queues [`Neighborhood::median`] for a batch on the GPU.
pub fn launch_median(
    queue: &mut Queue,
    plans: &[Neighborhood],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let [flip, flip_high] = order_flips(input.dtype());
    let kernel = kernel!("median" in "neighborhood.cu")
        .define("WORD", c_word(input.dtype().size()))
        .define("FLIP", format_args!("{flip}ull"))
        .define("FLIP_HIGH", format_args!("{flip_high}ull"))
        .define("RESIDENT_BLOCKS", 2);
    plans
        .iter()
        .try_for_each(|plan| queue.limits().sample_bytes(DType::U64, &plan.window).map(drop))?;
    let samples = jobs(plans, input, output).into_iter().map(|job| describe(job.plan, &job));
    // SAFETY: every place is resolved into the input.
    unsafe { queue.launch(kernel, 0, samples) }
}
