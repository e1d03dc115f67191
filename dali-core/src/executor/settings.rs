//! A pipeline's settings.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::checkpoint::LARGEST_COUNT;
use crate::cuda::Resources;
use crate::graph::Callback;
use crate::order::Shard;
use crate::threads::MAX_THREADS;
use crate::warning::warn;
use crate::{
    Batch, Checkpoint, Dataset, Device, DeviceAllocator, Error, Limits, MemoryKind, MemoryPool,
    MemoryPools, Result,
};

const MAX_BATCH_SIZE: usize = 1 << 20;
const MAX_PREFETCH: usize = 1024;

/// What becomes of the last batch of an epoch when a reader or a sample-wise source cannot fill it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LastBatch {
    /// It is delivered short.
    #[default]
    Partial,
    /// It is left out. Every shard of a reader takes as many steps as the shortest can fill.
    Drop,
    /// Its last sample is repeated, and the repeats are marked in their [`Origin`](crate::Origin).
    /// Every shard of a reader takes as many steps as the longest needs.
    Pad,
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub batch_size: usize,
    pub seed: u64,
    pub threads: usize,
    pub prefetch: Option<usize>,
    pub last_batch: LastBatch,
    pub limits: Limits,
    pub max_bad_samples: u64,
    pub on_skip: Arc<dyn Fn(&Error) + Send + Sync>,
    pub start_epoch: u64,
    pub resume: Option<Checkpoint>,
    pub profile: bool,
    pub optimize: bool,
    pub continuous: bool,
    pub poison_buffers: bool,
    pub device: Option<Device>,
    pub pools: MemoryPools,
    pub allocator: Option<Arc<dyn DeviceAllocator>>,
    /// This process among those that run the same pipeline.
    pub rank: Option<Shard>,
    pub shards_readers: bool,
    pub rewinds_collections: bool,
    pub is_paused: bool,
    pub inherited: Option<Inherited>,
}

/// What a pipeline hands to the one that is built in its place.
#[derive(Clone)]
pub(crate) struct Inherited {
    pub datasets: Vec<Arc<dyn Dataset>>,
    pub callbacks: Vec<Callback>,
    pub caches: Vec<Arc<Cache>>,
    pub feeds: Vec<VecDeque<Batch>>,
    pub repeated: Vec<Option<Batch>>,
    /// Where it stood, if the new one is to go on from there.
    pub place: Option<Checkpoint>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            batch_size: 1,
            seed: 0,
            threads: std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS),
            prefetch: None,
            last_batch: LastBatch::default(),
            limits: Limits::default(),
            max_bad_samples: 0,
            on_skip: Arc::new(|error| warn(format_args!("skipped a bad sample: {error}"))),
            start_epoch: 0,
            resume: None,
            profile: false,
            optimize: true,
            continuous: false,
            poison_buffers: false,
            device: None,
            pools: MemoryPools::new(),
            allocator: None,
            rank: None,
            shards_readers: true,
            rewinds_collections: false,
            is_paused: false,
            inherited: None,
        }
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        check_batch_size(self.batch_size)?;
        check_count("threads", self.threads, MAX_THREADS)?;
        check_count("prefetch", self.prefetch(), MAX_PREFETCH)?;
        if let Some(Shard { id, count }) = self.rank.filter(|rank| rank.id >= rank.count) {
            let message =
                format!("the rank is {id}, but must be below the number of ranks, {count}");
            return Err(Error::argument(message));
        }
        check_epoch("start_epoch", self.start_epoch)
    }

    /// Those that bear on results, as checkpoints spell them.
    pub fn of_results(&self) -> [(&'static str, String); 4] {
        [
            ("batch_size", self.batch_size.to_string()),
            ("seed", self.seed.to_string()),
            ("last_batch", serde_json::json!(self.last_batch).to_string()),
            ("continuous", self.continuous.to_string()),
        ]
    }

    /// The finished batches to keep ready.
    pub fn prefetch(&self) -> usize {
        self.prefetch.unwrap_or(2)
    }

    /// The shard of a reader that has none of its own.
    pub fn shard_of_readers(&self) -> Option<Shard> {
        self.rank.filter(|_| self.shards_readers)
    }

    /// The checkpoint to go on from.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.resume.as_ref().or_else(|| self.inherited.as_ref()?.place.as_ref())
    }

    /// The GPU's pools. The device is the one given, or that of a pool, or the `usual` one.
    pub fn gpu_resources(&self, usual: impl FnOnce() -> Result<Device>) -> Result<Resources> {
        let MemoryPools { device: pool, pinned } = self.pools.clone();
        let of_pools = pool.as_ref().or(pinned.as_ref()).map(MemoryPool::device);
        let device = self.device.or(of_pools).map_or_else(usual, Ok)?;
        let bounded = |bytes: u64| {
            MemoryPool::growing(device, MemoryKind::Device, bytes.try_into().unwrap_or(usize::MAX))
        };
        let pool = pool.or_else(|| self.limits.max_gpu_bytes.map(bounded));
        let pool = pool.unwrap_or_else(|| device.default_pool());
        let pinned = pinned.unwrap_or_else(|| device.default_pinned_pool());
        if pool.device() != device || pinned.kind() != MemoryKind::Pinned {
            let misfit = if pool.device() != device { pool } else { pinned };
            return Err(Error::argument(format!("a pipeline on {device} cannot use {misfit}")));
        }
        Ok(Resources {
            pool,
            pinned,
            allocator: self.allocator.clone(),
            limits: self.limits,
            poison: self.poison_buffers,
        })
    }
}

pub(crate) fn check_batch_size(batch_size: usize) -> Result<()> {
    check_count("batch_size", batch_size, MAX_BATCH_SIZE)
}

pub(super) fn check_epoch(name: &str, epoch: u64) -> Result<()> {
    if epoch <= LARGEST_COUNT {
        return Ok(());
    }
    Err(Error::argument(format!("`{name}` must be at most {LARGEST_COUNT}")))
}

fn check_count(name: &str, value: usize, most: usize) -> Result<()> {
    if (1..=most).contains(&value) {
        return Ok(());
    }
    Err(Error::argument(format!("`{name}` must be from 1 to {most}, but is {value}")))
}
