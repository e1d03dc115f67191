//! A cache in mapped files, which processes share and later runs reuse.
//!
//! Each writing thread appends to a *segment* file of its own, and then enters the bytes in the index.
//! Bytes that the index names are never written again. Nothing is synced: a process believes an entry
//! only after it has found its checksum right, so a crash costs entries and never gives wrong ones.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::collections::hash_map::RandomState;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::SystemTime;

use bytemuck::Zeroable;
use memmap2::{MmapOptions, MmapRaw};
use twox_hash::XxHash3_64;

use super::records::{IndexFile, Place, Record};
use super::{Entry, Fill, Key, Note, OVERHEAD, Store};
use crate::memory::Region;
use crate::{DType, Error, Result, Sample, lock};

/// The format's version. Each has a folder of its own, so that releases can share a `cache_dir`.
const VERSION: &str = "v1";
const SEGMENT_BYTES: u64 = 1 << 30;
const LINE: u64 = 64;
/// The cache leaves this much of the disk free, or a twentieth if that is less.
const SPARED_BYTES: u64 = 1 << 30;

pub(super) struct Folder {
    path: PathBuf,
    budget: u64,
    /// It is locked before `known`.
    index: Mutex<IndexFile>,
    known: RwLock<Known>,
    maps: RwLock<HashMap<u64, Arc<MmapRaw>>>,
    idle_segments: Mutex<Vec<Segment>>,
}

#[derive(Default)]
struct Known {
    /// Each with whether this process has checked its bytes.
    entries: HashMap<Key, (Place, bool)>,
    contents: HashMap<Key, Key>,
    used: u64,
}

/// A file that one thread appends to.
struct Segment {
    id: u64,
    file: File,
    end: u64,
}

/// An entry's bytes in a map.
struct Mapped(Arc<MmapRaw>, Place);

impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: `Folder::map` has found the range in the map and in the file, and no writer touches
        // bytes that the index names.
        unsafe {
            std::slice::from_raw_parts(
                self.0.as_ptr().add(self.1.offset as usize),
                self.1.len as usize,
            )
        }
    }
}

impl Known {
    fn learn(&mut self, Record { key, content, place, .. }: Record) {
        if place.len == 0 {
            self.contents.insert(key, content);
            return;
        }
        self.forget(key);
        self.entries.insert(key, (place, false));
        self.used = self.used.saturating_add(place.len.saturating_add(OVERHEAD));
    }

    fn forget(&mut self, key: Key) {
        if let Some((place, _)) = self.entries.remove(&key) {
            self.used = self.used.saturating_sub(place.len.saturating_add(OVERHEAD));
        }
    }
}

impl Folder {
    pub fn open(folder: &Path, budget: u64) -> Result<Self> {
        let open = || {
            let path = std::path::absolute(folder)?.join(VERSION);
            fs::create_dir_all(&path)?;
            let index = IndexFile::open(&path.join("index"))?.into();
            let (known, maps, idle_segments) = Default::default();
            let folder = Self { path, budget, index, known, maps, idle_segments };
            folder.catch_up().map(|()| folder)
        };
        open().map_err(|error| Error::io("open `cache_dir`", folder, error))
    }

    fn known(&self) -> RwLockReadGuard<'_, Known> {
        self.known.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn known_mut(&self) -> RwLockWriteGuard<'_, Known> {
        self.known.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn catch_up(&self) -> io::Result<()> {
        lock(&self.index).catch_up(&mut |record| self.known_mut().learn(record))
    }

    /// What `find` gives, now or once the other processes' records have been read.
    fn look_up<T>(&self, find: impl Fn(&Known) -> Option<T>) -> Option<T> {
        let found = find(&self.known());
        found.or_else(|| self.catch_up().ok().and_then(|()| find(&self.known())))
    }

    fn append(&self, decide: impl FnOnce() -> Option<Record>) -> io::Result<bool> {
        lock(&self.index).append(&mut |record| self.known_mut().learn(record), decide)
    }

    fn segment_path(&self, id: u64) -> PathBuf {
        self.path.join(format!("{id:016x}"))
    }

    fn map(&self, place: Place) -> Option<Mapped> {
        let (path, end) = (self.segment_path(place.segment), place.offset.checked_add(place.len)?);
        // Reading a map past the end of its file would kill the process.
        let len = path.metadata().ok().map(|it| it.len()).filter(|&len| len >= end)?;
        let map =
            self.maps.read().unwrap_or_else(PoisonError::into_inner).get(&place.segment).cloned();
        if let Some(map) = map.filter(|map| map.len() as u64 >= end) {
            return Some(Mapped(map, place));
        }
        // Where a map may be longer than its file, one serves while the file grows.
        let len = if cfg!(unix) { len.max(SEGMENT_BYTES) } else { len }.try_into().ok()?;
        let map =
            Arc::new(MmapOptions::new().len(len).map_raw_read_only(&File::open(path).ok()?).ok()?);
        self.maps
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(place.segment, map.clone());
        Some(Mapped(map, place))
    }

    fn write(&self, key: Key, note: Note, bytes: &[u8]) -> io::Result<()> {
        let (len, disk) = (bytes.len() as u64, fs4::statvfs(&self.path)?);
        if disk.available_space() < len + SPARED_BYTES.min(disk.total_space() / 20) {
            return Err(io::Error::other("its disk is nearly full"));
        }
        let idle = lock(&self.idle_segments).pop().filter(|it| it.end + len <= SEGMENT_BYTES);
        let mut segment = idle.map_or_else(|| self.new_segment(), Ok)?;
        let checksum = XxHash3_64::oneshot(bytes);
        let place = Place { segment: segment.id, offset: segment.end, len, checksum, note };
        let is_wanted = || self.has_room(bytes.len()) && !self.known().entries.contains_key(&key);
        let written = segment
            .file
            .seek(SeekFrom::Start(segment.end))
            .and_then(|_| segment.file.write_all(bytes));
        let entered = written.and_then(|()| {
            self.append(|| is_wanted().then(|| Record::new(key, Key::zeroed(), place)))
        });
        if let Ok(true) = entered {
            segment.end = (segment.end + len).next_multiple_of(LINE);
            self.trust(key, place);
        } else {
            _ = segment.file.set_len(segment.end);
        }
        entered.map(|_| lock(&self.idle_segments).push(segment))
    }

    fn trust(&self, key: Key, place: Place) {
        self.known_mut()
            .entries
            .entry(key)
            .and_modify(|(known, is_checked)| *is_checked |= *known == place);
    }

    fn new_segment(&self) -> io::Result<Segment> {
        let id = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
        Ok(Segment { id, file: File::create_new(self.segment_path(id))?, end: 0 })
    }

    fn cannot_write(&self, error: io::Error) -> Error {
        Error::io("write to", &self.path, error)
    }
}

impl Store for Folder {
    fn get(&self, key: Key) -> Option<Entry> {
        let (place, is_checked) = self.look_up(|known| known.entries.get(&key).copied())?;
        let is_right =
            |it: &Mapped| is_checked || XxHash3_64::oneshot(it.as_ref()) == place.checksum;
        let Some(mapped) = self.map(place).filter(is_right) else {
            self.known_mut().forget(key);
            return None;
        };
        if !is_checked {
            self.trust(key, place);
        }
        Some(Entry { note: place.note, bytes: Region::shared(mapped, false) })
    }

    fn content_of(&self, stamp: Key) -> Option<Key> {
        self.look_up(|known| known.contents.get(&stamp).copied())
    }

    fn has_room(&self, len: usize) -> bool {
        self.used_bytes().saturating_add(len as u64 + OVERHEAD) <= self.budget
    }

    fn put(
        &self,
        key: Key,
        note: Note,
        len: usize,
        fill: Fill<'_>,
        sample: &Sample<'_>,
    ) -> Result<Option<Entry>> {
        let mut bytes = sample.scratch(DType::U8, &[len])?;
        if fill(bytes.bytes_mut()).is_err() {
            return Ok(None);
        }
        self.write(key, note, bytes.bytes_mut()).map_err(|error| self.cannot_write(error))?;
        Ok(Some(Entry { note, bytes: bytes.freeze().data.host()?.clone() }))
    }

    fn remember(&self, stamp: Key, content: Key) -> Result<()> {
        let is_new = || !self.known().contents.contains_key(&stamp);
        let appended =
            self.append(|| is_new().then(|| Record::new(stamp, content, Place::zeroed())));
        appended.map(drop).map_err(|error| self.cannot_write(error))
    }

    fn used_bytes(&self) -> u64 {
        self.known().used
    }
}
