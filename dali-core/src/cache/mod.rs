//! What an operator keeps from one epoch to the next.
//!
//! Entries go by the hash of the bytes that they were made from, so none can go stale. A second table
//! takes a file's *stamp* to that hash, which saves reading the file. Nothing is ever evicted: in a
//! shuffled epoch no entry is likelier to be wanted than another, so a fixed part does best.

mod folder;
mod in_memory;
mod key;
mod records;
mod unread;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use folder::Folder;
use in_memory::InMemory;
pub use key::Key;
pub use unread::Unread;

use crate::memory::Region;
use crate::warning::warn;
use crate::{Result, Sample, Statistics, lock};

/// What the tables take for an entry, which counts towards the budget.
const OVERHEAD: u64 = 192;
const HINT_SHARDS: usize = 64;
/// About 300 MB in all.
const MOST_HINTS: usize = 2 << 20;

/// What the operator says of an entry's bytes.
pub type Note = [u8; 24];
/// Something that makes work on the same input faster the next time.
pub type Hint = [u8; 80];

/// Bytes in a cache.
#[derive(Clone)]
pub struct Entry {
    /// What came with them.
    pub note: Note,
    bytes: Region,
}

impl Entry {
    /// They are aligned to a cache line.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.bytes()
    }
}

/// Writes all bytes of a new entry.
type Fill<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<()>;

trait Store: Send + Sync {
    fn get(&self, key: Key) -> Option<Entry>;

    fn content_of(&self, stamp: Key) -> Option<Key>;

    fn has_room(&self, len: usize) -> bool;

    /// `None` if `fill` fails, or the room has gone meanwhile.
    fn put(
        &self,
        key: Key,
        note: Note,
        len: usize,
        fill: Fill<'_>,
        sample: &Sample<'_>,
    ) -> Result<Option<Entry>>;

    fn remember(&self, stamp: Key, content: Key) -> Result<()>;

    fn used_bytes(&self) -> u64;
}

/// One operator's cache. No failure in it fails a sample.
pub struct Cache {
    store: Option<Box<dyn Store>>,
    /// The entries that a thread is making, or has failed to make.
    claimed: Mutex<HashSet<Key>>,
    hints: [Mutex<BTreeMap<Key, Hint>>; HINT_SHARDS],
    hits: AtomicU64,
    misses: AtomicU64,
    is_closed: AtomicBool,
    /// Why it takes no more, until that has been reported.
    problem: Mutex<Option<String>>,
}

impl Cache {
    /// With neither `megabytes` nor a `folder`, it keeps only hints.
    pub(crate) fn open(megabytes: f64, folder: Option<&Path>) -> Result<Self> {
        let budget = Some((megabytes * f64::from(1 << 20)) as u64).filter(|_| megabytes > 0.0);
        let store: Option<Box<dyn Store>> = match folder {
            Some(folder) => Some(Box::new(Folder::open(folder, budget.unwrap_or(u64::MAX))?)),
            None => budget.map(|budget| Box::new(InMemory::new(budget)) as _),
        };
        let (claimed, hits, misses, is_closed, problem) = Default::default();
        let hints = std::array::from_fn(|_| Mutex::default());
        Ok(Self { store, claimed, hints, hits, misses, is_closed, problem })
    }

    /// Whether it can have entries.
    pub fn has_store(&self) -> bool {
        self.store.is_some()
    }

    /// The entry at `key`.
    pub fn get(&self, key: Key) -> Option<Entry> {
        self.store.as_ref()?.get(key)
    }

    /// Makes an entry of `len` bytes, unless there is no room for it or `fill` fails.
    pub fn put(
        &self,
        key: Key,
        note: Note,
        len: usize,
        fill: Fill<'_>,
        sample: &Sample<'_>,
    ) -> Option<Entry> {
        let store = self.open_store().filter(|store| store.has_room(len))?;
        lock(&self.claimed).insert(key).then_some(())?;
        let entry =
            store.put(key, note, len, fill, sample).map_err(|error| self.close(&error)).ok()??;
        lock(&self.claimed).remove(&key);
        Some(entry)
    }

    /// The hash of the content of the file with this stamp.
    pub fn content_of(&self, stamp: Key) -> Option<Key> {
        self.store.as_ref()?.content_of(stamp)
    }

    /// Notes what [`content_of`](Self::content_of) is to give.
    pub fn remember(&self, stamp: Key, content: Key) {
        if let Some(Err(error)) = self.open_store().map(|store| store.remember(stamp, content)) {
            self.close(&error);
        }
    }

    /// Counts a sample for the hit rate.
    pub fn count(&self, is_hit: bool) {
        (if is_hit { &self.hits } else { &self.misses }).fetch_add(1, Ordering::Relaxed);
    }

    /// Runs `work` with the hint for `content`, which is all zeros at first, and keeps its changes.
    pub fn with_hint<T>(&self, content: Key, work: impl FnOnce(&mut Hint) -> T) -> T {
        let shard = &self.hints[content.0[0] as usize % HINT_SHARDS];
        let before = lock(shard).get(&content).copied();
        let mut hint = before.unwrap_or([0; _]);
        let result = work(&mut hint);
        if hint != before.unwrap_or([0; _]) {
            let mut hints = lock(shard);
            if before.is_some() || hints.len() < MOST_HINTS / HINT_SHARDS {
                hints.insert(content, hint);
            }
        }
        result
    }

    pub(crate) fn add_to(&self, statistics: &mut Statistics) {
        statistics.cache_hits += self.hits.load(Ordering::Relaxed);
        statistics.cache_misses += self.misses.load(Ordering::Relaxed);
        statistics.cache_bytes += self.store.as_ref().map_or(0, |store| store.used_bytes());
    }

    /// Warns on this thread, once, if the cache has had to stop growing.
    pub(crate) fn report(&self) {
        lock(&self.problem).take().into_iter().for_each(warn);
    }

    fn open_store(&self) -> Option<&dyn Store> {
        self.store.as_deref().filter(|_| !self.is_closed.load(Ordering::Relaxed))
    }

    fn close(&self, error: &crate::Error) {
        if !self.is_closed.swap(true, Ordering::Relaxed) {
            *lock(&self.problem) = Some(format!("the cache takes no more images: {error}"));
        }
    }
}
