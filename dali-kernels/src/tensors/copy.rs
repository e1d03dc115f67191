//! Plain copies into a batch on the GPU.
#![allow(unsafe_code)]

use dali_core::{Batch, Queue, Result, Tensor};

fn byte_len(sample: &Tensor) -> usize {
    sample.len() * sample.dtype().size()
}

/// Writes `bytes` from the host to an output whose samples have one shape.
pub fn write(queue: &mut Queue, bytes: &[u8], output: &Batch) -> Result<()> {
    assert!(output.uniform_shape().is_some() && bytes.len() == output.len() * byte_len(&output[0]));
    // SAFETY: an output of one shape is one block, which is as long.
    if bytes.is_empty() { Ok(()) } else { unsafe { queue.write(output[0].address(), bytes) } }
}

/// Fills each sample of `output` with the slices of `input`, along its first axis, that `orders` lists.
pub fn pick_frames(
    queue: &mut Queue,
    orders: &[Vec<usize>],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let mut pieces = Vec::new();
    for ((order, from), to) in orders.iter().zip(input).zip(output).filter(|(_, to)| !to.is_empty())
    {
        let len = byte_len(to) / order.len();
        assert!(order.iter().all(|frame| (frame + 1) * len <= byte_len(from)));
        let piece = |(place, frame): (usize, &usize)| {
            [from.address() + (frame * len) as u64, to.address() + (place * len) as u64, len as u64]
        };
        pieces.extend(order.iter().enumerate().map(piece));
    }
    // SAFETY: each piece is inside both samples.
    unsafe { queue.copy_pieces(pieces) }
}
