//! Which sample of a data set stands at each place of an epoch.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::block_shuffle::BlockShuffle;
use super::lengths::Grouping;
use super::mix::Mix;
use super::{Blocks, Shard};
use crate::random::{Position, StreamKey};
use crate::{DType, Dataset, Error, Limits, Result, Sampling};

/// How a shuffled epoch is dealt to several shards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Dealing {
    /// By the epoch alone, so that shards with different seeds agree. Each then shuffles its own.
    #[default]
    ByEpoch,
    /// By each shard's seed, as for checkpoints of version 1.
    BySeed,
}

pub(crate) struct Sampler {
    /// The samples in an epoch, over all shards.
    pub epoch_len: usize,
    method: Method,
    blocks: Option<Arc<Blocks>>,
    grouping: Option<Grouping>,
}

/// The data set's index at each place of an epoch.
pub(crate) enum Order {
    Plain(Option<Arc<Blocks>>),
    Listed(Vec<usize>),
    InBlocks(Box<BlockShuffle>),
}

impl Order {
    /// The index at `place`, and within how many places the samples come that are best read with it.
    pub fn get(&self, place: usize) -> (usize, usize) {
        match self {
            Self::Plain(blocks) => {
                (place, blocks.as_ref().map_or(1, |it| it.block_of(place).end - place))
            }
            Self::Listed(order) => (order[place], 1),
            Self::InBlocks(shuffle) => shuffle.get(place),
        }
    }
}

enum Method {
    InOrder,
    Shuffled,
    ShuffledInShards,
    Weighted(Vec<f64>),
}

impl Sampler {
    pub fn new(sampling: &Sampling, dataset: &dyn Dataset, limits: &Limits) -> Result<Self> {
        let epoch_len = sampling.samples_per_epoch.unwrap_or(dataset.sample_count());
        let method = match (sampling.shuffle, sampling.stick_to_shard) {
            _ if sampling.weights.is_some() || sampling.balance_classes => {
                Method::Weighted(weights(sampling, dataset)?)
            }
            _ if sampling.is_mixed => Method::Shuffled,
            (false, _) => Method::InOrder,
            (true, false) => Method::Shuffled,
            (true, true) => Method::ShuffledInShards,
        };
        let sampler = Self {
            epoch_len,
            method,
            blocks: dataset.blocks(),
            grouping: Grouping::new(sampling, dataset)?,
        };
        // The entries in the longest list that an order holds.
        let listed = match (&sampler.method, sampler.shuffled_blocks()) {
            (Method::InOrder, _) => 0,
            (Method::Weighted(_), _) | (_, None) => epoch_len,
            (_, Some(blocks)) => {
                let mix = sampler.mix(blocks);
                let runs = blocks.mix.iter().enumerate().map(|(set, (extents, _))| {
                    let len = blocks.starts[extents.end] - blocks.starts[extents.start];
                    mix.quota(set).div_ceil(len.max(1)).saturating_mul(2 * extents.len())
                });
                runs.max().unwrap_or(0)
            }
        };
        limits
            .sample_bytes(DType::U64, &[listed])
            .map_err(|error| error.prefixed("the epoch is too long"))?;
        Ok(sampler)
    }

    fn shuffled_blocks(&self) -> Option<&Arc<Blocks>> {
        self.blocks.as_ref().filter(|blocks| self.is_random() && blocks.window_bytes > 0)
    }

    /// The size of a window, if the order is a block shuffle.
    pub fn window_bytes(&self) -> Option<u64> {
        self.shuffled_blocks().map(|blocks| blocks.window_bytes)
    }

    fn mix(&self, blocks: &Blocks) -> Mix {
        Mix::new(&Vec::from_iter(blocks.mix.iter().map(|(_, weight)| *weight)), self.epoch_len)
    }

    pub fn is_random(&self) -> bool {
        !matches!(self.method, Method::InOrder)
    }

    /// The order of `epoch`. The places of a shard that is not among
    /// `shards` hold its samples, but in another order than its own.
    pub fn order(&self, epoch: u64, dealing: Dealing, shards: &[(Shard, StreamKey)]) -> Order {
        // No sample stands at these positions, so the streams are the shuffles' alone.
        let stream =
            |key: StreamKey, id: usize| key.stream(Position { epoch, index: u64::MAX - id as u64 });
        let (first, key) = shards[0];
        let is_dealt = first.count > 1 && dealing == Dealing::ByEpoch;
        let dealing = if is_dealt { StreamKey::OF_DEALING } else { key };
        let mut random = stream(dealing, 0);
        let mut drawn = match &self.method {
            Method::InOrder if self.grouping.is_none() => return Order::Plain(self.blocks.clone()),
            Method::Weighted(weights) => {
                let mut weighty: Vec<_> =
                    (0..weights.len()).filter(|&index| weights[index] > 0.0).collect();
                random.shuffle(&mut weighty);
                Some(draw_evenly(&weighty, weights, self.epoch_len, random.unit()))
            }
            _ => None,
        };
        let stays_in_shard = matches!(self.method, Method::ShuffledInShards);
        if let Some(blocks) = self.shuffled_blocks() {
            drawn.iter_mut().for_each(|drawn| drawn.sort_unstable());
            return Order::InBlocks(Box::new(BlockShuffle {
                blocks: blocks.clone(),
                mix: self.mix(blocks),
                epoch,
                dealing: (!stays_in_shard).then_some(dealing),
                ranks: shards.into(),
                drawn,
                shares: Default::default(),
            }));
        }
        let mut order = drawn.unwrap_or_else(|| (0..self.epoch_len).collect());
        if !stays_in_shard && self.is_random() {
            random.shuffle(&mut order);
        }
        let shuffles_each_shard = (stays_in_shard || is_dealt) && self.is_random();
        for &(shard, key) in shards.iter().filter(|_| shuffles_each_shard) {
            stream(key, shard.id).shuffle(&mut order[shard.part_of(self.epoch_len)]);
        }
        for (grouping, &(shard, key)) in self.grouping.iter().cycle().zip(shards) {
            let random = self.is_random().then(|| stream(key, shard.count + shard.id));
            grouping.apply(&mut order[shard.part_of(self.epoch_len)], random);
        }
        Order::Listed(order)
    }
}

/// Picks `count` evenly spaced points on a line of the weights. A sample then comes as often as it
/// should, rounded up or down, where independent draws would miss a third of an even data set.
fn draw_evenly(indices: &[usize], weights: &[f64], count: usize, phase: f64) -> Vec<usize> {
    let scale = count as f64 / indices.iter().map(|&index| weights[index]).sum::<f64>();
    let (mut drawn, mut sum) = (Vec::with_capacity(count), 0.0);
    for &index in indices {
        sum += weights[index];
        drawn.resize(((sum * scale + phase) as usize).min(count), index);
    }
    drawn.resize(count, indices[indices.len() - 1]);
    drawn
}

fn weights(sampling: &Sampling, dataset: &dyn Dataset) -> Result<Vec<f64>> {
    let len = dataset.sample_count();
    let mut weights: Vec<f64> = match &sampling.weights {
        Some(given) if given.len() != len => {
            return Err(Error::argument(format!(
                "`weights` has {} values, but the data set has {len} samples",
                given.len()
            )));
        }
        Some(given) => given.iter().map(|&weight| weight.into()).collect(),
        None => vec![1.0; len],
    };
    if !weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight))
        || weights.iter().all(|&weight| weight == 0.0)
    {
        return Err(Error::argument(
            "`weights` must be finite and not negative, and one must be above 0",
        ));
    }
    if sampling.balance_classes {
        let no_class =
            || Error::argument("`balance_classes` needs one integer label for each sample");
        let classes = (0..len)
            .map(|index| dataset.class(index).ok_or_else(no_class))
            .collect::<Result<Vec<_>>>()?;
        let mut totals = HashMap::<i64, f64>::new();
        classes
            .iter()
            .zip(&weights)
            .for_each(|(&class, weight)| *totals.entry(class).or_default() += weight);
        classes
            .iter()
            .zip(&mut weights)
            .for_each(|(class, weight)| *weight /= totals[class].max(f64::MIN_POSITIVE));
    }
    Ok(weights)
}
