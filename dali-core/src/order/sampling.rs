//! The arguments with which every reader says how it goes through its data set.

use crate::{Error, Result};

/// How a [`Reader`](crate::Reader) goes through its data set.
/// [`sampling_arguments!`](crate::sampling_arguments) declares an argument for each field.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sampling {
    /// Whether each epoch comes in a new random order.
    pub shuffle: bool,
    /// Whether it has the same order as the graph's other readers that say so.
    pub is_paired: bool,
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
    /// The size of the runs of samples that are to be about equally long.
    pub group_by_length: Option<usize>,
    /// Each sample's length, in place of [`Dataset::length`](crate::Dataset::length).
    pub lengths: Option<Vec<f32>>,
    /// Whether the data set is several, which are mixed by weight.
    #[doc(hidden)]
    pub is_mixed: bool,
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
            /// As `random_shuffle`, but all readers of a graph that have it keep one order.
            shuffle_after_epoch: bool = false,
            /// Cuts each epoch into this many disjoint parts, whatever seed each of them has.
            num_shards: i64 = 1 => $crate::Rule::POSITIVE,
            /// The part to read, from 0.
            shard_id: i64 = 0 => $crate::Rule::NON_NEGATIVE,
            /// Shuffles within each shard, so that it has the same samples in every epoch.
            stick_to_shard: bool = false,
            /// The same as the pipeline's `last_batch` `pad`, unless that is `drop`.
            pad_last_batch: bool = false,
            /// One weight for each sample. An epoch is then drawn at random, and has each sample in
            /// proportion to its weight.
            weights: Option<Vec<f32>> => $crate::Rule::NON_NEGATIVE,
            /// Weights the samples so that every class comes equally often.
            balance_classes: bool = false,
            /// The length of a weighted epoch, over all shards. If absent, it is that of the data set.
            samples_per_epoch: Option<i64> => $crate::Rule::POSITIVE,
            /// Set it to the batch size for batches of samples of similar length, which need less padding.
            group_by_length: Option<i64> => $crate::Rule::POSITIVE,
            /// Each sample's length for that, in any unit. If absent, it is a local file's size or a manifest's duration.
            lengths: Option<Vec<f32>> => $crate::Rule::NON_NEGATIVE,
            /// Replaces the pipeline's seed.
            seed: $crate::Seed,
        });

        impl $type {
            fn declared_sampling(&self) -> $crate::Sampling {
                let mut sampling = $crate::Sampling::default();
                sampling.shuffle = self.random_shuffle || self.shuffle_after_epoch;
                sampling.is_paired = self.shuffle_after_epoch;
                (sampling.shard_id, sampling.num_shards) = (self.shard_id as usize, self.num_shards as usize);
                (sampling.stick_to_shard, sampling.pad_last_batch) = (self.stick_to_shard, self.pad_last_batch);
                (sampling.weights, sampling.balance_classes) = (self.weights.clone(), self.balance_classes);
                sampling.samples_per_epoch = self.samples_per_epoch.map(|count| count as usize);
                sampling.group_by_length = self.group_by_length.map(|count| count as usize);
                sampling.lengths = self.lengths.clone();
                sampling
            }
        }
    };
}

impl Sampling {
    pub(crate) fn check(&self) -> Result<()> {
        let (id, shards) = (self.shard_id, self.num_shards.max(1));
        let is_weighted = self.weights.is_some() || self.balance_classes;
        Err(Error::argument(match () {
            () if id >= shards => {
                format!("`shard_id` is {id}, but must be below `num_shards`, {shards}")
            }
            () if is_weighted && self.is_mixed => {
                "`mix` cannot be used with `weights` or `balance_classes`".into()
            }
            () if (is_weighted || self.is_mixed) && self.stick_to_shard => {
                "`stick_to_shard` cannot be used with weighted sampling".into()
            }
            () if !is_weighted && !self.is_mixed && self.samples_per_epoch.is_some() => {
                "`samples_per_epoch` needs `weights` or `balance_classes`".into()
            }
            () if self.group_by_length == Some(0)
                || (self.lengths.is_some() && self.group_by_length.is_none()) =>
            {
                "`lengths` needs a `group_by_length` of 1 or more".into()
            }
            () => return Ok(()),
        }))
    }
}
