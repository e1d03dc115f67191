//! GPUs, and what the process keeps for each.

use std::fmt;
use std::sync::{LazyLock, Mutex, OnceLock};

use super::driver::{self, Context, Event, Properties, Stream};
use super::nvrtc::Nvrtc;
use super::{device_error, kernel};
use crate::memory::{Retiring, WeakPool};
use crate::{MemoryKind, MemoryPool, Result, lock};

/// A CUDA GPU.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Device(usize);

#[derive(Default)]
pub(crate) struct State {
    properties: Properties,
    context: Mutex<Option<Context>>,
    pools: OnceLock<[MemoryPool; 2]>,
    /// Streams with no work, each with the event that marks the end of its next.
    pub(super) idle_streams: Mutex<Vec<(Stream, Event)>>,
    pub(super) compiler: Mutex<Option<&'static Nvrtc>>,
    pub(super) functions: kernel::Loaded,
    /// Physical blocks that growable buffers have given up.
    pub idle_blocks: Mutex<Vec<u64>>,
    pub retiring: Retiring,
    pub growing_pools: Mutex<Vec<WeakPool>>,
}

static STATES: LazyLock<Result<Vec<State>>> = LazyLock::new(|| {
    let state =
        |ordinal| Ok(State { properties: driver::properties(ordinal)?, ..State::default() });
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

    /// The GPU of this thread's CUDA context, which `cudaSetDevice` and PyTorch's `set_device` choose,
    /// or GPU 0 if it has none.
    pub fn current() -> Result<Self> {
        let (all, handle) = (Self::all()?, driver::current_device()?);
        let is_current = |device: &Self| Some(device.state().properties.handle) == handle;
        all.into_iter().find(is_current).map_or_else(|| Self::new(0), Ok)
    }

    /// Every GPU, or why CUDA cannot be used.
    pub fn all() -> Result<Vec<Self>> {
        driver::check_process()?;
        Ok((0..STATES.as_ref().map_err(Clone::clone)?.len()).map(Self).collect())
    }

    /// Every GPU, if we have started CUDA in this process.
    #[doc(hidden)]
    pub fn started() -> Vec<Self> {
        driver::is_started().then(Self::all).and_then(Result::ok).unwrap_or_default()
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

    /// [Trims](MemoryPool::trim) all of its growing pools.
    pub fn trim(self) {
        if driver::check_process().is_ok() {
            let pools = lock(&self.state().growing_pools).clone();
            pools.iter().filter_map(WeakPool::upgrade).for_each(|pool| pool.trim());
        }
    }

    fn pools(self) -> &'static [MemoryPool; 2] {
        let pool = |kind| MemoryPool::growing(self, kind, usize::MAX);
        self.state().pools.get_or_init(|| [MemoryKind::Device, MemoryKind::Pinned].map(pool))
    }

    /// A context takes memory on the card, so it is made on first use. That may fail and later work.
    pub(crate) fn context(self) -> Result<Context> {
        driver::check_process()?;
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
