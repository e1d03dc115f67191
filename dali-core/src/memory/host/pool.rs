//! Reuse of host buffers.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use super::storage::Storage;
use crate::Result;
use crate::memory::RegionMut;

/// Eager calls share this pool. Nothing drops it, so it may keep only so much.
pub(crate) static SHARED_POOL: LazyLock<Arc<Pool>> = LazyLock::new(|| Pool::new(256 << 20, false));

/// Below this size the system allocator is faster than the pool's lock.
const SMALLEST_POOLED: usize = 4096;
/// A buffer that nobody wanted for this many batches is freed.
const IDLE_BATCHES: u64 = 64;
pub(crate) const POISON: u8 = 0xA5;

/// Idle buffers by size class. The last one in is the first one out, while it is still in cache.
pub(crate) struct Pool {
    shelves: Mutex<Shelves>,
    max_idle_bytes: usize,
    poison: bool,
}

#[derive(Default)]
struct Shelves {
    by_capacity: BTreeMap<usize, Vec<Idle>>,
    idle_bytes: usize,
    batch: u64,
}

struct Idle {
    storage: Storage,
    since: u64,
}

impl Pool {
    /// With `poison`, every buffer is filled with junk before it is handed out.
    pub fn new(max_idle_bytes: usize, poison: bool) -> Arc<Self> {
        Arc::new(Self { shelves: Mutex::default(), max_idle_bytes, poison })
    }

    /// `len` bytes of unspecified content.
    pub fn allocate(self: &Arc<Self>, len: usize) -> Result<RegionMut> {
        let region = if len < SMALLEST_POOLED {
            RegionMut::zeroed(len)?
        } else {
            let capacity = size_class(len);
            let storage = self.reuse(capacity).map_or_else(|| Storage::lasting(capacity), Ok)?;
            RegionMut::new(storage, len, Arc::downgrade(self))
        };
        Ok(self.poisoned(region))
    }

    /// `region`, filled with junk if this pool does that.
    pub fn poisoned(&self, mut region: RegionMut) -> RegionMut {
        if self.poison {
            region.bytes_mut().fill(POISON);
        }
        region
    }

    /// Counts a batch, and frees the buffers that have been idle too long.
    pub fn age(&self) {
        let Shelves { by_capacity, idle_bytes, batch } = &mut *self.lock();
        *batch += 1;
        for (capacity, shelf) in by_capacity {
            let stale = shelf.partition_point(|idle| idle.since + IDLE_BATCHES < *batch);
            shelf.drain(..stale);
            *idle_bytes -= stale * capacity;
        }
    }

    pub(crate) fn recycle(&self, storage: Storage) {
        let mut shelves = self.lock();
        if storage.capacity() <= self.max_idle_bytes - shelves.idle_bytes {
            shelves.idle_bytes += storage.capacity();
            let since = shelves.batch;
            shelves
                .by_capacity
                .entry(storage.capacity())
                .or_default()
                .push(Idle { storage, since });
        }
    }

    /// A somewhat larger buffer will do, so that rare sizes do not each keep their own.
    fn reuse(&self, capacity: usize) -> Option<Storage> {
        let mut shelves = self.lock();
        let sizes = capacity..=capacity.saturating_mul(2);
        let idle = shelves.by_capacity.range_mut(sizes).find_map(|(_, shelf)| shelf.pop())?;
        shelves.idle_bytes -= idle.storage.capacity();
        Some(idle.storage)
    }

    fn lock(&self) -> MutexGuard<'_, Shelves> {
        self.shelves.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Rounds up to one of four sizes per power of two.
fn size_class(len: usize) -> usize {
    len.checked_next_multiple_of(1 << (len.ilog2() - 2)).unwrap_or(len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_reused_until_they_go_stale() {
        let pool = Pool::new(usize::MAX, false);
        pool.allocate(10_000).unwrap().bytes_mut().fill(7);
        assert_eq!(pool.allocate(9_000).unwrap().bytes_mut()[0], 7);
        (0..=IDLE_BATCHES).for_each(|_| pool.age());
        assert_eq!(pool.lock().idle_bytes, 0);
        assert_eq!(pool.allocate(9_000).unwrap().bytes_mut()[0], 0);
    }

    #[test]
    fn a_buffer_of_up_to_twice_the_size_is_reused() {
        for len in [16 << 10, 1 << 20] {
            let pool = Pool::new(usize::MAX, false);
            pool.allocate(len).unwrap().bytes_mut().fill(7);
            assert_eq!(pool.allocate(len / 4).unwrap().bytes(), vec![0; len / 4]);
            assert_eq!(pool.allocate(len / 2).unwrap().bytes(), vec![7; len / 2]);
            assert_eq!(pool.lock().idle_bytes, len + len / 4);
        }
    }

    #[test]
    fn idle_memory_is_capped() {
        let pool = Pool::new(20_000, false);
        drop([(); 3].map(|()| pool.allocate(8192).unwrap()));
        assert_eq!(pool.lock().idle_bytes, 16_384);
    }
}
