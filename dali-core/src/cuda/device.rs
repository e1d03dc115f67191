//! GPUs, and what the process keeps for each.

use std::fmt;
use std::sync::{LazyLock, Mutex, OnceLock};

use super::driver::{self, Context, Event, Properties, Stream};
use super::{device_error, kernel};
use crate::{MemoryKind, MemoryPool, Result, lock};

/// A CUDA GPU.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Device(usize);

pub(crate) struct State {
    properties: Properties,
    context: Mutex<Option<Context>>,
    pools: OnceLock<[MemoryPool; 2]>,
    /// Streams with no work, each with the event that marks the end of its next.
    pub(super) idle_streams: Mutex<Vec<(Stream, Event)>>,
    pub(super) functions: kernel::Loaded,
    /// Physical blocks that growable buffers have given up.
    pub idle_blocks: Mutex<Vec<u64>>,
}

static STATES: LazyLock<Result<Vec<State>>> = LazyLock::new(|| {
    let state = |ordinal| {
        let (context, pools, idle_streams, functions, idle_blocks) = Default::default();
        Ok(State {
            properties: driver::properties(ordinal)?,
            context,
            pools,
            idle_streams,
            functions,
            idle_blocks,
        })
    };
    (0..driver::device_count()?).map(state).collect()
});

impl Device {
    /// The GPU with this CUDA ordinal. The error says why there is none.
    pub fn new(ordinal: usize) -> Result<Self> {
        let all = Self::all()?;
        all.get(ordinal).copied().ok_or_else(|| {
            device_error(format!("there is no GPU {ordinal}; this machine has {}", all.len()))
        })
    }

    /// Every GPU, or why CUDA cannot be used.
    pub fn all() -> Result<Vec<Self>> {
        Ok((0..STATES.as_ref().map_err(Clone::clone)?.len()).map(Self).collect())
    }

    /// The GPUs whose compute capability is at least `major.minor`.
    pub fn with_capability(major: u32, minor: u32) -> Result<Vec<Self>> {
        Ok(Self::all()?
            .into_iter()
            .filter(|device| device.capability() >= (major, minor))
            .collect())
    }

    /// Its number in CUDA.
    pub fn ordinal(self) -> usize {
        self.0
    }

    /// Its product name.
    pub fn name(self) -> &'static str {
        &self.state().properties.name
    }

    /// Its compute capability, as major and minor.
    pub fn capability(self) -> (u32, u32) {
        self.state().properties.capability
    }

    /// The bytes of memory on the card.
    pub fn total_memory(self) -> usize {
        self.state().properties.memory
    }

    /// The device pool that eager calls use, and pipelines that were given none. It grows on demand.
    pub fn default_pool(self) -> MemoryPool {
        self.pools()[0].clone()
    }

    /// As [`default_pool`](Self::default_pool), for pinned memory.
    pub fn default_pinned_pool(self) -> MemoryPool {
        self.pools()[1].clone()
    }

    fn pools(self) -> &'static [MemoryPool; 2] {
        let pool = |kind| MemoryPool::growing(self, kind, usize::MAX);
        self.state().pools.get_or_init(|| [MemoryKind::Device, MemoryKind::Pinned].map(pool))
    }

    /// A context takes memory on the card, so it is made on first use. That may fail and later work.
    pub(crate) fn context(self) -> Result<Context> {
        let mut context = lock(&self.state().context);
        context.map_or_else(|| Ok(*context.insert(Context::primary(&self.state().properties)?)), Ok)
    }

    pub(crate) fn state(self) -> &'static State {
        &STATES.as_deref().unwrap_or_default()[self.0]
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {}", self.0)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.name())
    }
}
