//! Ordering samples so that those of a batch are about equally long.

use crate::{Dataset, Error, Random, Result, Sampling};

/// The batches whose samples are sorted together. More would pad less, but mix the data less too.
const POOLED_BATCHES: usize = 50;

pub(super) struct Grouping {
    size: usize,
    lengths: Vec<f32>,
}

impl Grouping {
    pub fn new(sampling: &Sampling, dataset: &dyn Dataset) -> Result<Option<Self>> {
        let (Some(size), count) = (sampling.group_by_length, dataset.sample_count()) else {
            return Ok(None);
        };
        if dataset.blocks().is_some() {
            return Err(Error::argument(
                "`group_by_length` cannot be used with shards that are read in blocks",
            ));
        }
        let own = || (0..count).map(|index| dataset.length(index)).collect();
        match sampling.lengths.clone().or_else(own) {
            Some(lengths) if lengths.len() == count => Ok(Some(Self { size, lengths })),
            Some(lengths) => Err(Error::argument(format!(
                "`lengths` has {} values, but the data set has {count} samples",
                lengths.len()
            ))),
            None => Err(Error::argument(
                "`group_by_length` needs `lengths`, since the data set does not tell them",
            )),
        }
    }

    /// Reorders one shard. With `random`, the whole batches are shuffled, and a short one stays last.
    pub fn apply(&self, order: &mut [usize], random: Option<Random>) {
        for pool in order.chunks_mut(self.size.saturating_mul(POOLED_BATCHES)) {
            pool.sort_by(|&a, &b| self.lengths[b].total_cmp(&self.lengths[a]));
        }
        let Some(mut random) = random else { return };
        let mut batches: Vec<&[usize]> = order.chunks_exact(self.size).collect();
        random.shuffle(&mut batches);
        let shuffled = batches.concat();
        order[..shuffled.len()].copy_from_slice(&shuffled);
    }
}
