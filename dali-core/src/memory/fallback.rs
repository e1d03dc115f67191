//! Allocation that falls back to slower memory, on request.

use super::{Buffer, MemoryKind, MemoryPool, RegionMut};
use crate::{Device, Error, ErrorKind, Result};

/// A device pool and a pinned pool, either of which may be missing, with pageable memory behind them.
#[derive(Clone, Debug, Default)]
pub struct MemoryPools {
    pub(crate) device: Option<MemoryPool>,
    pub(crate) pinned: Option<MemoryPool>,
}

/// What is asked of [`MemoryPools`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct BufferRequest {
    len: usize,
    kind: MemoryKind,
    falls_back: bool,
    max_len: Option<usize>,
}

impl BufferRequest {
    /// Asks for `len` bytes of this kind of memory.
    pub fn new(len: usize, kind: MemoryKind) -> Self {
        Self { len, kind, falls_back: false, max_len: None }
    }

    /// If that kind has no room, goes on down the list: device, pinned, pageable.
    pub fn or_fall_back(self) -> Self {
        Self { falls_back: true, ..self }
    }

    /// Asks for a [growable](Buffer::growable) buffer. Only a GPU has those, so it is there whatever
    /// kind was named: on that of the pools, or else on GPU 0.
    pub fn growable_to(self, max_len: usize) -> Self {
        Self { max_len: Some(max_len), ..self }
    }
}

impl MemoryPools {
    /// No pools.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `pool`, in place of any other of its kind.
    #[must_use]
    pub fn with(self, pool: MemoryPool) -> Self {
        match pool.kind() {
            MemoryKind::Device => Self { device: Some(pool), ..self },
            _ => Self { pinned: Some(pool), ..self },
        }
    }

    /// A buffer, whose [`kind`](Buffer::kind) says where it landed.
    pub fn allocate(&self, request: BufferRequest) -> Result<Buffer> {
        let BufferRequest { len, kind, falls_back, max_len } = request;
        if let Some(max_len) = max_len {
            let device = self
                .device
                .as_ref()
                .or(self.pinned.as_ref())
                .map_or_else(Device::current, |pool| Ok(pool.device()));
            return Buffer::growable(device?, len, max_len);
        }
        let (pool, next) = match kind {
            MemoryKind::Device => (&self.device, MemoryKind::Pinned),
            MemoryKind::Pinned => (&self.pinned, MemoryKind::Pageable),
            MemoryKind::Pageable => return RegionMut::zeroed(len).map(Buffer::on_host),
        };
        let no_pool = || {
            Error::new(
                ErrorKind::Memory,
                format!("there is no {kind} pool to allocate {len} bytes from"),
            )
        };
        match pool.as_ref().ok_or_else(no_pool).and_then(|pool| pool.allocate(len)) {
            Err(full) if falls_back && full.kind() == ErrorKind::Memory => {
                self.allocate(BufferRequest { kind: next, ..request })
            }
            outcome => outcome,
        }
    }
}
