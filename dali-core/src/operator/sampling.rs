//! Which samples of a data set make up an epoch, in what order, and which shard gets them.

use std::collections::HashMap;
use std::ops::Range;

use crate::random::{Position, StreamKey};
use crate::{DType, Dataset, Error, Limits, Result};

/// How a [`Reader`](crate::Reader) goes through its data set.
/// [`sampling_arguments!`](crate::sampling_arguments) declares an argument for each field.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sampling {
    /// Whether each epoch comes in a new random order.
    pub shuffle: bool,
    /// This reader's shard, from 0.
    pub shard_id: usize,
    /// The number of shards. 0 means 1.
    pub num_shards: usize,
    /// Whether shuffling keeps each sample in its shard.
    pub stick_to_shard: bool,
    /// Whether the pipeline pads, as with [`LastBatch::Pad`](crate::LastBatch::Pad).
    pub pad_last_batch: bool,
    /// How often each sample comes, relative to the others.
    pub weights: Option<Vec<f32>>,
    /// Whether every class comes equally often.
    pub balance_classes: bool,
    /// The length of a weighted epoch over all shards, if not that of the data set.
    pub samples_per_epoch: Option<usize>,
}

/// Adds the arguments of every reader to a declaration that ends in `with sampling_arguments`, and
/// a method `declared_sampling` that gathers them into a [`Sampling`].
#[macro_export]
macro_rules! sampling_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        $crate::declare!(@fields $rest $type $head {
            $($fields)*
            /// Reads each epoch in a new order: a full permutation, fixed by the seed and the epoch.
            random_shuffle: bool = false,
            /// The same as `random_shuffle`.
            shuffle_after_epoch: bool = false,
            /// Cuts each epoch into this many disjoint parts. All of them need the same seed.
            num_shards: i64 = 1 => $crate::Rule::POSITIVE,
            /// The part to read, from 0.
            shard_id: i64 = 0 => $crate::Rule::NON_NEGATIVE,
            /// Shuffles within each shard, so that it has the same samples in every epoch.
            stick_to_shard: bool = false,
            /// The same as the pipeline's `last_batch` `pad`.
            pad_last_batch: bool = false,
            /// One weight for each sample. An epoch is then drawn at random, and has each sample in
            /// proportion to its weight.
            weights: Option<Vec<f32>> => $crate::Rule::NON_NEGATIVE,
            /// Weights the samples so that every class comes equally often.
            balance_classes: bool = false,
            /// The length of a weighted epoch, over all shards. If absent, it is that of the data set.
            samples_per_epoch: Option<i64> => $crate::Rule::POSITIVE,
            /// Replaces the pipeline's seed.
            seed: $crate::Seed,
        });

        impl $type {
            fn declared_sampling(&self) -> $crate::Sampling {
                let mut sampling = $crate::Sampling::default();
                sampling.shuffle = self.random_shuffle || self.shuffle_after_epoch;
                (sampling.shard_id, sampling.num_shards) = (self.shard_id as usize, self.num_shards as usize);
                (sampling.stick_to_shard, sampling.pad_last_batch) = (self.stick_to_shard, self.pad_last_batch);
                (sampling.weights, sampling.balance_classes) = (self.weights.clone(), self.balance_classes);
                sampling.samples_per_epoch = self.samples_per_epoch.map(|count| count as usize);
                sampling
            }
        }
    };
}

impl Sampling {
    pub(super) fn check(&self) -> Result<()> {
        let (id, shards) = (self.shard_id, self.num_shards.max(1));
        let is_weighted = self.weights.is_some() || self.balance_classes;
        Err(Error::argument(match () {
            () if id >= shards => {
                format!("`shard_id` is {id}, but must be below `num_shards`, {shards}")
            }
            () if is_weighted && self.stick_to_shard => {
                "`stick_to_shard` cannot be used with weighted sampling".into()
            }
            () if !is_weighted && self.samples_per_epoch.is_some() => {
                "`samples_per_epoch` needs `weights` or `balance_classes`".into()
            }
            () => return Ok(()),
        }))
    }
}

/// One shard's share of each epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shard {
    pub id: usize,
    pub count: usize,
    /// The samples in an epoch, over all shards.
    pub epoch_len: usize,
}

impl Shard {
    /// Its places in the epoch. The lengths of shards differ by at most 1.
    pub fn places(self) -> Range<usize> {
        let start = |id: usize| (self.epoch_len as u128 * id as u128 / self.count as u128) as usize;
        start(self.id)..start(self.id + 1)
    }
}

/// Makes the order of any epoch from the seed alone, so every shard makes the same one.
pub(super) struct Sampler {
    pub shard: Shard,
    key: StreamKey,
    method: Method,
}

enum Method {
    InOrder,
    Shuffled,
    ShuffledInShards,
    Weighted(Vec<f64>),
}

impl Sampler {
    pub fn new(
        sampling: &Sampling,
        dataset: &dyn Dataset,
        key: StreamKey,
        limits: &Limits,
    ) -> Result<Self> {
        let epoch_len = sampling.samples_per_epoch.unwrap_or(dataset.sample_count());
        limits
            .sample_bytes(DType::U64, &[epoch_len])
            .map_err(|error| error.prefixed("the epoch is too long"))?;
        let method = match (sampling.shuffle, sampling.stick_to_shard) {
            _ if sampling.weights.is_some() || sampling.balance_classes => {
                Method::Weighted(weights(sampling, dataset)?)
            }
            (false, _) => Method::InOrder,
            (true, false) => Method::Shuffled,
            (true, true) => Method::ShuffledInShards,
        };
        Ok(Self {
            shard: Shard { id: sampling.shard_id, count: sampling.num_shards.max(1), epoch_len },
            key,
            method,
        })
    }

    /// The data set's indices in the order of `epoch`, over all shards.
    pub fn order(&self, epoch: u64) -> Vec<usize> {
        // No sample stands at this position, so the stream is the shuffle's alone.
        let mut random = self.key.stream(Position { epoch, index: u64::MAX });
        let len = if let Method::Weighted(weights) = &self.method {
            weights.len()
        } else {
            self.shard.epoch_len
        };
        let mut order: Vec<usize> = (0..len).collect();
        match &self.method {
            Method::InOrder => {}
            Method::Shuffled => random.shuffle(&mut order),
            // Other shards only ever see these places as padding, so they can stay in order.
            Method::ShuffledInShards => {
                let place = Position { epoch, index: u64::MAX - self.shard.id as u64 };
                self.key.stream(place).shuffle(&mut order[self.shard.places()]);
            }
            Method::Weighted(weights) => {
                order.retain(|&index| weights[index] > 0.0);
                random.shuffle(&mut order);
                order = draw_evenly(&order, weights, self.shard.epoch_len, random.unit());
                random.shuffle(&mut order);
            }
        }
        order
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
