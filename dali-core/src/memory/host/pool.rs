//! Reuse of host buffers.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use super::storage::Storage;
use crate::memory::RegionMut;
use crate::{Result, lock};

/// Eager calls share this pool. Nothing drops it, so it may keep only so much.
pub(crate) static SHARED_POOL: LazyLock<Arc<Pool>> = LazyLock::new(|| Pool::new(256 << 20, false));

/// Below this size the system allocator is faster than the pool's lock.
const SMALLEST_POOLED: usize = 4096;
/// A buffer that nobody wanted for this many batches is freed.
const IDLE_BATCHES: u64 = 64;
/// The batches between looks for those.
const SWEEP_BATCHES: u64 = 16;
pub(crate) const POISON: u8 = 0xA5;

/// A worker keeps this many idle buffers for itself, each of at most this size. Larger ones are mostly
/// whole batches, which any worker may want next.
const OWN_BUFFERS: usize = 8;
const LARGEST_OWN: usize = 2 << 20;
const OWN_LISTS: usize = 256;

/// Idle buffers by size class. The last one in is the first one out, while it is still in cache.
///
/// No lock is held while memory goes back to the system.
pub(crate) struct Pool {
    shelves: Mutex<Shelves>,
    own_lists: Box<[OwnList]>,
    lists_in_use: AtomicUsize,
    batch: AtomicU64,
    max_idle_bytes: usize,
    poison: bool,
}

/// One worker's idle buffers, the oldest first. It is on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct OwnList(Mutex<Vec<Idle>>);

#[derive(Default)]
struct Shelves {
    by_capacity: BTreeMap<usize, Vec<Idle>>,
    idle_bytes: usize,
}

struct Idle {
    storage: Storage,
    since: u64,
}

impl Pool {
    /// With `poison`, every buffer is filled with junk before it is handed out.
    pub fn new(max_idle_bytes: usize, poison: bool) -> Arc<Self> {
        let (shelves, lists_in_use, batch) = Default::default();
        let own_lists = (0..OWN_LISTS).map(|_| OwnList::default()).collect();
        Arc::new(Self { shelves, own_lists, lists_in_use, batch, max_idle_bytes, poison })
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
        let batch = self.batch.fetch_add(1, Ordering::Relaxed) + 1;
        let stale = |idle: &[Idle]| idle.partition_point(|idle| idle.since + IDLE_BATCHES < batch);
        if !batch.is_multiple_of(SWEEP_BATCHES) {
            return;
        }
        let mut freed = Vec::new();
        for list in &self.own_lists[..self.lists_in_use.load(Ordering::Relaxed)] {
            let list = &mut *lock(&list.0);
            freed.extend(list.drain(..stale(list)));
        }
        let mut shelves = self.lock();
        let Shelves { by_capacity, idle_bytes } = &mut *shelves;
        by_capacity.retain(|capacity, shelf| {
            *idle_bytes -= stale(shelf) * capacity;
            freed.extend(shelf.drain(..stale(shelf)));
            !shelf.is_empty()
        });
        drop(shelves);
    }

    pub(crate) fn recycle(&self, storage: Storage) {
        let since = self.batch.load(Ordering::Relaxed);
        let mut idle = Idle { storage, since };
        if let Some(mut own) = self.own_list(idle.storage.capacity()) {
            own.push(idle);
            if own.len() <= OWN_BUFFERS {
                return;
            }
            idle = Idle { since, ..own.remove(0) };
        }
        let (mut shelves, capacity) = (self.lock(), idle.storage.capacity());
        if capacity <= self.max_idle_bytes - shelves.idle_bytes {
            shelves.idle_bytes += capacity;
            shelves.by_capacity.entry(capacity).or_default().push(idle);
        }
    }

    /// A somewhat larger buffer will do, so that rare sizes do not each keep their own.
    fn reuse(&self, capacity: usize) -> Option<Storage> {
        let sizes = capacity..=capacity.saturating_mul(2);
        if let Some(mut own) = self.own_list(capacity)
            && let Some(place) =
                own.iter().rposition(|idle| sizes.contains(&idle.storage.capacity()))
        {
            return Some(own.remove(place).storage);
        }
        let mut shelves = self.lock();
        let idle = shelves.by_capacity.range_mut(sizes).find_map(|(_, shelf)| shelf.pop())?;
        shelves.idle_bytes -= idle.storage.capacity();
        Some(idle.storage)
    }

    /// This thread's list, if it is a worker and keeps buffers of this size.
    fn own_list(&self, capacity: usize) -> Option<MutexGuard<'_, Vec<Idle>>> {
        let worker = rayon::current_thread_index().filter(|_| capacity <= LARGEST_OWN)?;
        let place = worker % OWN_LISTS;
        if place >= self.lists_in_use.load(Ordering::Relaxed) {
            self.lists_in_use.fetch_max(place + 1, Ordering::Relaxed);
        }
        Some(lock(&self.own_lists[place].0))
    }

    fn lock(&self) -> MutexGuard<'_, Shelves> {
        lock(&self.shelves)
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
        (0..IDLE_BATCHES + SWEEP_BATCHES).for_each(|_| pool.age());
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
    fn a_worker_reuses_its_buffers_without_the_shared_lock_and_hands_on_the_surplus() {
        let (pool, worker) = (
            Pool::new(usize::MAX, false),
            rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap(),
        );
        worker.install(|| drop([(); OWN_BUFFERS + 2].map(|()| pool.allocate(8192).unwrap())));
        let shelves = pool.lock();
        assert_eq!(shelves.idle_bytes, 2 * 8192);
        worker.install(|| pool.allocate(8192).unwrap().bytes_mut().fill(7));
        assert_eq!(worker.install(|| pool.allocate(8000).unwrap().bytes()[0]), 7);
        drop(shelves);
        (0..=2 * IDLE_BATCHES).for_each(|_| pool.age());
        assert!(lock(&pool.own_lists[0].0).is_empty() && pool.lock().idle_bytes == 0);
    }

    #[test]
    fn idle_memory_is_capped() {
        let pool = Pool::new(20_000, false);
        drop([(); 3].map(|()| pool.allocate(8192).unwrap()));
        assert_eq!(pool.lock().idle_bytes, 16_384);
    }
}
