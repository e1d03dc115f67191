//! Pools with a byte budget.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use super::arena::{Arena, GRANULE};
use super::{Buffer, DeviceRegion, MemoryKind, RegionMut};
use crate::cuda::driver::{check_process, mark_uninitialised};
use crate::{Device, Error, ErrorKind, Result, lock};

const SMALLEST_CHUNK: usize = 2 << 20;

/// Device or pinned memory with a byte budget. Clones are the same pool.
///
/// A [`Buffer`] goes back to its own pool when it is dropped, and keeps that pool alive until then.
/// There is no other way to free one, so it cannot go to the wrong pool or device.
#[derive(Clone)]
pub struct MemoryPool(Arc<Shared>);

/// A pool, for as long as something else keeps it.
#[derive(Clone)]
pub(crate) struct WeakPool(Weak<Shared>);

impl WeakPool {
    pub fn upgrade(&self) -> Option<MemoryPool> {
        self.0.upgrade().map(MemoryPool)
    }
}

struct Shared {
    device: Device,
    kind: MemoryKind,
    budget: usize,
    grows: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    arena: Arena,
    in_use: usize,
    peak: usize,
}

/// A pool's use of memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStatistics {
    /// What live buffers asked for.
    pub in_use: usize,
    /// The most that has been in use.
    pub peak: usize,
    /// What the pool holds from the driver.
    pub reserved: usize,
}

/// A piece of a pool, until it is dropped.
pub(super) struct Lease {
    pool: MemoryPool,
    address: u64,
    len: usize,
}

impl MemoryPool {
    /// Reserves `bytes` of [`Device`](MemoryKind::Device) or [`Pinned`](MemoryKind::Pinned) memory
    /// at once. Buffers take multiples of 256 bytes of it.
    pub fn reserve(device: Device, kind: MemoryKind, bytes: usize) -> Result<Self> {
        let pool = Self::with(device, kind, bytes, false);
        if bytes > 0 {
            let reserved = pool.0.add_chunk(&mut lock(&pool.0.state).arena, rounded(bytes));
            reserved.map_err(|error| {
                error.prefixed(format!("cannot reserve {bytes} bytes for {pool}"))
            })?;
        }
        Ok(pool)
    }

    /// A pool that starts empty, and takes memory from the driver as needed, up to `budget` bytes.
    pub fn growing(device: Device, kind: MemoryKind, budget: usize) -> Self {
        let pool = Self::with(device, kind, budget, true);
        let mut known = lock(&device.state().growing_pools);
        known.retain(|pool| pool.0.strong_count() > 0);
        known.push(WeakPool(Arc::downgrade(&pool.0)));
        pool
    }

    fn with(device: Device, kind: MemoryKind, budget: usize, grows: bool) -> Self {
        Self(Arc::new(Shared { device, kind, budget, grows, state: Mutex::default() }))
    }

    /// The GPU that holds the memory, or for which it is pinned.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// The kind of its memory.
    pub fn kind(&self) -> MemoryKind {
        self.0.kind
    }

    /// A buffer of unspecified content, or an error of kind [`Memory`](ErrorKind::Memory) if the pool
    /// is full.
    pub fn allocate(&self, len: usize) -> Result<Buffer> {
        match self.kind() {
            MemoryKind::Device => self.device_region(len).map(Buffer::on_device),
            _ => self.host_region(len).map(Buffer::on_host),
        }
    }

    /// Its use of memory now.
    pub fn statistics(&self) -> PoolStatistics {
        self.device().state().retiring.reclaim();
        let state = lock(&self.0.state);
        PoolStatistics { in_use: state.in_use, peak: state.peak, reserved: state.arena.reserved() }
    }

    /// Gives a growing pool's idle memory back to the driver, which waits for the whole GPU.
    pub fn trim(&self) {
        if self.0.grows && check_process().is_ok() {
            self.device().state().retiring.wait_for_all();
            self.0.free_idle_chunks(&mut lock(&self.0.state).arena);
        }
    }

    pub(crate) fn device_region(&self, len: usize) -> Result<DeviceRegion> {
        let lease = self.lease(len)?;
        Ok(DeviceRegion::new(self.device(), lease.address, len, lease))
    }

    pub(crate) fn host_region(&self, len: usize) -> Result<RegionMut> {
        assert_ne!(self.kind(), MemoryKind::Device);
        let lease = self.lease(len)?;
        // SAFETY: pinned chunks start zeroed, and the lease makes this range ours alone.
        Ok(unsafe {
            RegionMut::pinned(
                std::ptr::with_exposed_provenance_mut(lease.address as usize),
                len,
                lease,
            )
        })
    }

    fn lease(&self, len: usize) -> Result<Lease> {
        check_process()?;
        if self.kind() != MemoryKind::Device {
            return self.lease_now(len, true);
        }
        let retiring = &self.device().state().retiring;
        retiring.reclaim();
        loop {
            let may_grow = !retiring.is_crowded(len);
            match self.lease_now(len, may_grow) {
                Err(_) if retiring.wait_for_oldest() || !may_grow => {}
                outcome => return outcome,
            }
        }
    }

    fn lease_now(&self, len: usize, may_grow: bool) -> Result<Lease> {
        let (shared, mut state) = (&*self.0, lock(&self.0.state));
        let mut address = None;
        if shared.budget > 0 && len <= shared.budget - state.in_use {
            address = state.arena.take(rounded(len));
            if address.is_none() && shared.grows && may_grow {
                let grown = shared.grow(&mut state.arena, rounded(len));
                grown.map_err(|error| {
                    error.prefixed(format!("{self} cannot grow by {len} bytes"))
                })?;
                address = state.arena.take(rounded(len));
            }
        }
        let Some(address) = address else {
            let (in_use, budget) = (state.in_use, shared.budget);
            return Err(Error::new(
                ErrorKind::Memory,
                format!("{self} has no room for {len} bytes: {in_use} of its {budget} are in use"),
            ));
        };
        state.in_use += len;
        state.peak = state.peak.max(state.in_use);
        if shared.kind == MemoryKind::Device {
            mark_uninitialised(address, len);
        }
        Ok(Lease { pool: self.clone(), address, len })
    }
}

impl Shared {
    /// Adds a chunk for `len` bytes, if the budget allows. It has room to spare, so that batches of
    /// varying size soon stop calling the driver.
    fn grow(&self, arena: &mut Arena, len: usize) -> Result<()> {
        let allowed = |arena: &Arena| rounded(self.budget).saturating_sub(arena.reserved());
        let generous =
            rounded(len.saturating_add(len / 4).max(arena.reserved() / 4).max(SMALLEST_CHUNK));
        let generous = generous.min(allowed(arena));
        if generous >= len && self.add_chunk(arena, generous).is_ok() {
            return Ok(());
        }
        self.free_idle_chunks(arena);
        if allowed(arena) >= len { self.add_chunk(arena, len) } else { Ok(()) }
    }

    fn add_chunk(&self, arena: &mut Arena, len: usize) -> Result<()> {
        let (context, total) = (self.device.context()?, self.device.total_memory());
        let address = match self.kind {
            MemoryKind::Device if len > total => {
                Err(Error::new(ErrorKind::Memory, format!("the card has only {total}")))
            }
            MemoryKind::Device => context.allocate(len),
            MemoryKind::Pinned => context.allocate_pinned(len),
            MemoryKind::Pageable => Err(Error::argument("a pool holds device or pinned memory")),
        };
        address.map(|address| arena.add_chunk(address, len))
    }

    fn free_idle_chunks(&self, arena: &mut Arena) {
        for address in arena.remove_idle_chunks() {
            // SAFETY: the chunk is ours, and no lease is in it. A failure leaves nothing to do.
            _ = self.device.context().and_then(|context| unsafe {
                context.free(address, self.kind == MemoryKind::Pinned)
            });
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.free_idle_chunks(&mut lock(&self.state).arena);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if check_process().is_ok() {
            let mut state = lock(&self.pool.0.state);
            state.arena.give_back(self.address, rounded(self.len));
            state.in_use -= self.len;
        }
    }
}

fn rounded(len: usize) -> usize {
    len.max(1).checked_next_multiple_of(GRANULE).unwrap_or(usize::MAX - GRANULE + 1)
}

impl fmt::Display for MemoryPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} pool of {}", self.kind(), self.device())
    }
}

impl fmt::Debug for MemoryPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}: {:?}", self.statistics())
    }
}
