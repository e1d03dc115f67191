#![allow(unsafe_code)]

use dali_core::{Batch, Kernel, Queue, Result};

use super::bank::{Bank, Design};
use super::{PARTS, Resampling, rescaling};
use crate::gpu::{c_type, descriptors, kernel};

descriptors! {
    struct Sound {
        from: u64,
        to: u64,
        weights: u64,
        in_len: u64,
        outputs: u64,
        channels: u64,
        lead: u64,
        taps: u64,
        per_phase: f64,
        advance: f64,
        rescaling: [f32; 3],
        phases: u32,
    }
}

/// Queues [`Resampling::run`] for a batch on the GPU.
pub fn launch(
    queue: &mut Queue,
    resamplings: &[Resampling],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let mut uploaded: Vec<(Design, u64)> = Vec::new();
    let mut sounds = Vec::new();
    for ((resampling, from), to) in resamplings.iter().zip(input).zip(output) {
        let &Resampling { in_len, out_len, channels, .. } = resampling;
        assert_eq!([from.len(), to.len()], [in_len * channels, out_len * channels]);
        if to.is_empty() {
            continue;
        }
        let bank = Bank::of(resampling, queue.limits())?;
        let design = bank.design;
        let weights = match uploaded.iter().find(|(known, _)| *known == design) {
            Some(&(_, address)) => address,
            None => {
                let address = queue.table(&bank.weights)?;
                uploaded.push((design, address));
                address
            }
        };
        let sound = Sound {
            from: from.address(),
            to: to.address(),
            weights,
            in_len: in_len as u64,
            outputs: to.len() as u64,
            channels: channels as u64,
            lead: design.lead as u64,
            taps: design.taps as u64,
            phases: design.phases as u32,
            per_phase: 1.0 / design.phases as f64,
            advance: design.advance,
            rescaling: rescaling(input.dtype(), output.dtype()),
        };
        sounds.push((sound, to.len().div_ceil(Kernel::THREADS)));
    }
    let kernel = kernel!("audio_resample" in "resample.cu")
        .define("IN", c_type(input.dtype()))
        .define("OUT", c_type(output.dtype()))
        .define("PARTS", PARTS)
        .define("RESIDENT_BLOCKS", 3);
    // SAFETY: the kernel stays within the lengths of both sides, and the rows of the bank.
    unsafe { queue.launch(kernel, 0, sounds) }
}
