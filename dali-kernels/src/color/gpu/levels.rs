use dali_core::{Batch, DType, Queue, Result};

use super::steps::queue_channel_lookups;
use super::{Job, jobs};
use crate::color::{Curve, Levels};
use crate::gpu::{descriptors, kernel};

/// The pixels whose values in one channel a block counts.
const PART_PIXELS: usize = 16 << 10;

descriptors! {
    struct Sample {
        from: u64,
        counts: u64,
        tables: u64,
        pixels: u64,
        channels: u64,
        parts: u64,
        curve: u32,
        factor: f32,
    }
}

/// Queues [`Levels::run`] for a batch on the GPU.
pub fn launch_levels(
    queue: &mut Queue,
    plans: &[Levels],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    queue_levels(queue, &jobs(plans, input, output))
}

pub(crate) fn queue_levels(queue: &mut Queue, jobs: &[Job<'_, Levels>]) -> Result<()> {
    let jobs: Vec<_> = jobs.iter().filter(|job| job.len > 0).collect();
    let (mut samples, mut bytes) = (Vec::new(), 0);
    for job in &jobs {
        let Levels { grid, curve } = *job.plan;
        let (pixels, tables) = (grid.size.iter().product::<usize>(), grid.volumes * grid.channels);
        let parts = pixels.div_ceil(PART_PIXELS);
        let (curve, factor) = match curve {
            Curve::Equalize => (0, 0.0),
            Curve::EqualizeInSteps => (1, 0.0),
            Curve::Stretch => (2, 0.0),
            Curve::Contrast(factor) => (3, factor),
            Curve::TruncatedContrast(factor) => (4, factor),
        };
        let counts = bytes;
        bytes += queue.limits().sample_bytes(DType::U32, &[tables, parts, 256])? as u64;
        let [pixels, channels, parts] = [pixels, grid.channels, parts].map(|count| count as u64);
        samples.push((
            Sample {
                from: job.from.address,
                counts,
                tables: bytes,
                pixels,
                channels,
                parts,
                curve,
                factor,
            },
            tables,
        ));
        bytes += 256 * tables as u64;
    }
    if samples.is_empty() {
        return Ok(());
    }
    let space = queue.scratch(bytes as usize)?;
    for (sample, _) in &mut samples {
        (sample.counts, sample.tables) = (space + sample.counts, space + sample.tables);
    }
    let parts = samples.iter().map(|&(sample, tables)| (sample, tables * sample.parts as usize));
    let lookups = jobs
        .iter()
        .zip(&samples)
        .map(|(&job, (sample, _))| (job, sample.tables, [0, sample.pixels, sample.channels]));
    // SAFETY: there is room for the counts of every part, and for a table for every channel.
    unsafe {
        queue.launch(
            kernel!("histogram" in "levels.cu").define("PART_PIXELS", PART_PIXELS),
            0,
            parts,
        )?;
        queue.launch(kernel!("level_tables" in "levels.cu"), 0, samples.iter().copied())?;
        queue_channel_lookups(queue, lookups)
    }
}
