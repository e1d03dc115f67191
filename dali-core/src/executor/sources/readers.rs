//! The samples that this shard's readers take in each epoch.

use crate::operator::OpenReader;
use crate::order::{Dealing, EpochRest, Order, Places, Shard};
use crate::random::{Position, StreamKey};
use crate::{Error, Result};

/// The readers of a program, which pair up, and how they share epochs with other shards.
#[derive(Clone, Default)]
pub(in crate::executor) struct Readers {
    pub open: Vec<OpenReader>,
    pub dealing: Dealing,
    pub rest: Option<EpochRest>,
}

impl Readers {
    /// Returns the reader's place among the readers.
    pub fn add(&mut self, reader: OpenReader) -> Result<usize> {
        let describe = |reader: &OpenReader| match reader.shard.count {
            1 => format!("{} samples", reader.sampler.epoch_len),
            _ => format!("{} of {} samples", reader.shard, reader.sampler.epoch_len),
        };
        let own = describe(&reader);
        if let Some(other) = self.open.first().map(describe).filter(|other| *other != own) {
            return Err(Error::graph(format!(
                "this reader has {own}, but another has {other}; they must pair up"
            )));
        }
        self.open.push(reader);
        Ok(self.open.len() - 1)
    }

    pub fn shard(&self) -> Option<Shard> {
        self.open.first().map(|reader| reader.shard)
    }

    /// The samples in a whole epoch, over all shards.
    pub fn epoch_len(&self) -> Option<usize> {
        self.open.first().map(|reader| reader.sampler.epoch_len)
    }

    /// The key of each reader's order.
    pub fn keys(&self) -> Vec<StreamKey> {
        let first_paired = self.open.iter().find(|reader| reader.is_paired);
        let key = |reader: &OpenReader| match first_paired {
            Some(first) if reader.is_paired && self.dealing == Dealing::ByEpoch => first.key,
            _ => reader.key,
        };
        self.open.iter().map(key).collect()
    }

    pub fn rest_of(&self, epoch: u64) -> Option<&EpochRest> {
        self.rest.as_ref().filter(|rest| rest.epoch == epoch)
    }

    /// The places that the shards have between them in `epoch`.
    pub fn places(&self, epoch: u64) -> Places {
        let whole = || (0..self.epoch_len().unwrap_or(0)).into();
        self.rest_of(epoch).map_or_else(whole, |rest| rest.places.clone())
    }

    /// Where `shard` stands after `count` samples from the start of `epoch`.
    pub fn position_after(
        &self,
        shard: Shard,
        epoch: u64,
        count: u64,
        continuous: bool,
    ) -> Position {
        let [first, usual] =
            [epoch, epoch + 1].map(|epoch| shard.part_of(self.places(epoch).len()).len() as u64);
        if count <= first || !continuous || usual == 0 {
            return Position { epoch, index: count.min(first) };
        }
        let beyond = count - first - 1;
        Position { epoch: epoch + 1 + beyond / usual, index: beyond % usual + 1 }
    }

    pub fn order(&self, reader: usize, epoch: u64) -> Order {
        let OpenReader { sampler, shard, .. } = &self.open[reader];
        let Some(EpochRest { dealing, keys, .. }) = self.rest_of(epoch) else {
            return sampler.order(epoch, self.dealing, &[(*shard, self.keys()[reader])]);
        };
        let shards = Shard::all(keys.len()).zip(keys.iter().map(|keys| keys[reader]));
        sampler.order(epoch, *dealing, &shards.collect::<Vec<_>>())
    }
}
