//! A cache in the process's own memory.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError, RwLock};

use super::{Entry, Fill, Key, Note, OVERHEAD, Store};
use crate::memory::RegionMut;
use crate::{Result, Sample, lock};

/// Entries are cut from chunks, which can have huge pages.
const CHUNK: usize = 32 << 20;
const LINE: usize = 64;

#[derive(Default)]
pub(super) struct InMemory {
    budget: u64,
    used: AtomicU64,
    entries: RwLock<HashMap<Key, Entry>>,
    contents: RwLock<HashMap<Key, Key>>,
    rest_of_chunk: Mutex<Option<RegionMut>>,
}

impl InMemory {
    pub fn new(budget: u64) -> Self {
        Self { budget, ..Self::default() }
    }

    fn allocate(&self, len: usize) -> Result<RegionMut> {
        if len > CHUNK / 8 {
            return RegionMut::lasting(len);
        }
        let (mut rest, padded) = (lock(&self.rest_of_chunk), len.next_multiple_of(LINE));
        let mut chunk = match rest.take().filter(|rest| rest.bytes().len() >= padded) {
            Some(chunk) => chunk,
            None => RegionMut::lasting(CHUNK.min(self.budget as usize).max(padded))?,
        };
        let front = chunk.split_off_front(padded).split_off_front(len);
        *rest = Some(chunk);
        Ok(front)
    }
}

impl Store for InMemory {
    fn get(&self, key: Key) -> Option<Entry> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner).get(&key).cloned()
    }

    fn content_of(&self, stamp: Key) -> Option<Key> {
        self.contents.read().unwrap_or_else(PoisonError::into_inner).get(&stamp).copied()
    }

    fn has_room(&self, len: usize) -> bool {
        self.used_bytes() + len as u64 + OVERHEAD <= self.budget
    }

    fn put(
        &self,
        key: Key,
        note: Note,
        len: usize,
        fill: Fill<'_>,
        _: &Sample<'_>,
    ) -> Result<Option<Entry>> {
        let take =
            |used: u64| Some(used + len as u64 + OVERHEAD).filter(|&used| used <= self.budget);
        if let Some(entry) = self.get(key) {
            return Ok(Some(entry));
        }
        if self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_err() {
            return Ok(None);
        }
        let mut bytes = self.allocate(len)?;
        if fill(bytes.bytes_mut()).is_err() {
            return Ok(None);
        }
        let entry = Entry { note, bytes: bytes.freeze() };
        self.entries.write().unwrap_or_else(PoisonError::into_inner).insert(key, entry.clone());
        Ok(Some(entry))
    }

    fn remember(&self, stamp: Key, content: Key) -> Result<()> {
        self.contents.write().unwrap_or_else(PoisonError::into_inner).insert(stamp, content);
        Ok(())
    }

    fn used_bytes(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }
}
