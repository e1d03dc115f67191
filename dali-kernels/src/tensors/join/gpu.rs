#![allow(unsafe_code)]

use dali_core::{Batch, Queue, Result, Tensor};

use crate::gpu::{blocks, c_word, descriptors, kernel};

descriptors! {
    struct Part {
        from: u64,
        start: u64,
        end: u64,
    }
    struct Sample {
        to: u64,
        len: u64,
        round_len: u64,
        parts: u64,
        part_count: u64,
    }
}

/// Queues [`join`](super::join) for a batch on the GPU, with each sample's number of `rounds`.
pub fn launch(queue: &mut Queue, rounds: &[usize], inputs: &[Batch], output: &Batch) -> Result<()> {
    let bytes = |tensor: &Tensor| (tensor.len() * tensor.dtype().size()) as u64;
    let (mut parts, mut samples) = (Vec::new(), Vec::new());
    for (index, to) in output.iter().enumerate().filter(|(_, to)| !to.is_empty()) {
        let (first_part, mut end) = (parts.len(), 0);
        for input in inputs.iter().map(|input| &input[index]).filter(|input| !input.is_empty()) {
            let start = end;
            end += bytes(input) / rounds[index] as u64;
            parts.push(Part { from: input.address(), start, end });
        }
        assert_eq!(end * rounds[index] as u64, bytes(to));
        samples.push((to, end, first_part..parts.len()));
    }

    // The widest word that every address and run is a multiple of.
    let addresses = samples.iter().map(|(to, ..)| to.address());
    let all = parts.iter().map(|part| part.from | part.end).chain(addresses);
    let word = 1u64 << all.fold(8, |bits, number| bits | number).trailing_zeros();
    for part in &mut parts {
        (part.start, part.end) = (part.start / word, part.end / word);
    }
    let table = queue.table(&parts)?;
    let samples = samples.into_iter().map(|(to, round_len, own)| {
        let sample = Sample {
            to: to.address(),
            len: bytes(to) / word,
            round_len: round_len / word,
            parts: table + (own.start * size_of::<Part>()) as u64,
            part_count: own.len() as u64,
        };
        (sample, blocks(bytes(to) as usize, 16))
    });
    let kernel = kernel!("join" in "join.cu").define("WORD", c_word(word as usize));
    // SAFETY: the parts fill each round exactly, and each input has a run for every round.
    unsafe { queue.launch(kernel, 0, samples) }
}
