//! Making outputs safe to write to, for languages in which any array can be written.

use super::Data;
use crate::cuda::Queue;
use crate::memory::{Block, SHARED_POOL};
use crate::{Batch, Result, Tensor};

/// Marks device memory that another library owns.
pub(super) struct Foreign(
    #[expect(dead_code, reason = "it is only kept")] pub Box<dyn Send + Sync>,
);

/// One sample's part of a buffer.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    buffer: usize,
    start: u64,
    batch: usize,
    sample: usize,
    end: u64,
    /// The tensors that use the buffer, or 0 if it is another library's.
    holders: usize,
}

/// `batches`, with a copy in place of each sample whose memory anything else can see: a constant, an
/// input, or another sample.
pub fn owned(batches: Vec<Batch>) -> Result<Vec<Batch>> {
    if let [batch] = &batches[..]
        && let [Tensor { data: Data::Host(region), .. }] = &batch[..]
        && region.buffer_and_holders().1 == 1
    {
        return Ok(batches);
    }
    let mut claims = Vec::with_capacity(batches.iter().map(|batch| batch.len()).sum());
    for (batch, samples) in batches.iter().enumerate() {
        claims.extend(samples.iter().enumerate().filter_map(|(sample, tensor)| {
            let (buffer, holders) = match &tensor.data {
                Data::Host(region) => region.buffer_and_holders(),
                Data::Device(region) => region.buffer_and_holders::<Foreign>(),
                Data::Deferred(_) => return None,
            };
            let (start, len) = (tensor.address(), tensor.header.byte_len() as u64);
            Some(Claim { buffer, start, batch, sample, end: start + len, holders })
        }));
    }
    claims.sort();
    let mut shared = vec![Vec::new(); batches.len()];
    for claims in claims.chunk_by(|first, second| first.buffer == second.buffer) {
        let mut free_from = if claims[0].holders == claims.len() { 0 } else { u64::MAX };
        for claim in claims.iter().filter(|claim| claim.start < claim.end) {
            match claim.start < free_from {
                true => shared[claim.batch].push(claim.sample),
                false => free_from = claim.end,
            }
        }
    }
    batches.into_iter().zip(shared).map(|(batch, shared)| with_copies(batch, &shared)).collect()
}

fn with_copies(batch: Batch, shared: &[usize]) -> Result<Batch> {
    if shared.is_empty() {
        return Ok(batch);
    }
    if batch.device().is_some() || batch.uniform_shape().is_some() {
        return batch.copy();
    }
    let mut samples = batch.to_vec();
    for &sample in shared {
        samples[sample] =
            batch[sample].copied_into(SHARED_POOL.allocate(batch[sample].header.byte_len())?)?;
    }
    Batch::new(samples)
}

impl Batch {
    /// A copy in new memory on the same device, in one block if the samples have one shape.
    #[doc(hidden)]
    pub fn copy(&self) -> Result<Self> {
        if let Some(device) = self.device() {
            let mut queue = Queue::on(device)?;
            let copy = queue.gather(self.clone(), false)?;
            return queue.finish().map(|()| copy);
        }
        if self.uniform_shape().is_none() {
            return Self::new(self.iter().map(Tensor::copy).collect::<Result<Vec<_>>>()?);
        }
        let len = self[0].header.byte_len();
        SHARED_POOL.age();
        let block = Block::new(SHARED_POOL.allocate(len.saturating_mul(self.len()))?, self.len());
        let copy = |(slot, sample): (usize, &Tensor)| {
            sample.copied_into(block.take(slot, len).expect("a new block"))
        };
        Self::new(self.iter().enumerate().map(copy).collect::<Result<Vec<_>>>()?)
    }
}
