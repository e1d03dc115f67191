use dali_core::{Batch, DType, Queue, Result};

use super::Job;
use super::levels::queue_levels;
use super::steps::queue_steps;
use crate::color::Stage;
use crate::filters::neighborhood::gpu::queue_correlations;
use crate::geometry::warp::{Placed, launch_at};
use crate::gpu::Elements;

/// Queues [`augment`](crate::color::augment) for a batch on the GPU: for each place in the lists,
/// the launches of each kind of stage that occurs there.
pub fn launch_augmentations(
    queue: &mut Queue,
    plans: &[Vec<Stage>],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let rounds = plans.iter().map(Vec::len).max().unwrap_or(0);
    let stride = |index: usize| input[index].len().next_multiple_of(16);
    let spare = if rounds > 1 { queue.scratch((0..plans.len()).map(stride).sum())? } else { 0 };
    for round in 0..rounds {
        let (mut steps, mut levels, mut sharpenings, mut warps) = (vec![], vec![], vec![], vec![]);
        let mut next_spare = spare;
        for (index, stages) in plans.iter().enumerate() {
            let buffers =
                [Elements::of(output, index), Elements { address: next_spare, dtype: DType::U8 }];
            next_spare += stride(index) as u64;
            let Some(stage) = stages.get(round) else { continue };
            // The two buffers take turns, so that the last stage writes the output.
            let (left, len) = (stages.len() - round, input[index].len());
            let from = if round == 0 { Elements::of(input, index) } else { buffers[left % 2] };
            let to = buffers[(left - 1) % 2];
            match stage {
                Stage::Step(plan) => steps.push(Job { plan, from, to, len }),
                Stage::Levels(plan) => levels.push(Job { plan, from, to, len }),
                Stage::Sharpening(plan) => sharpenings.push(Job { plan, from, to, len }),
                Stage::Warp(warp) => {
                    warps.push(Placed { warp, from: from.address, to: to.address })
                }
            }
        }
        queue_steps(queue, &steps)?;
        queue_levels(queue, &levels)?;
        queue_correlations(queue, &sharpenings, &[])?;
        // SAFETY: the warps keep the shape, and go from one of a sample's buffers to another.
        unsafe { launch_at(queue, &warps, DType::U8, DType::U8) }?;
    }
    Ok(())
}
