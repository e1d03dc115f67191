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
    maps: RwLock<HashMap<u64, Map>>,
    idle_segments: Mutex<Vec<Segment>>,
}

#[derive(Default)]
struct Known {
    /// Each with the `generation` of its map in which this process has checked its bytes.
    entries: HashMap<Key, (Place, Option<u64>)>,
    contents: HashMap<Key, Key>,
    used: u64,
}

#[derive(Clone)]
struct Map {
    bytes: Arc<MmapRaw>,
    /// The file's length and time when it was last looked at.
    seen: (u64, Option<SystemTime>),
    /// It goes up when the file changes without growing, which may be another program's doing.
    generation: u64,
}

/// A file that one thread appends to.
struct Segment {
    id: u64,
    file: File,
    len: u64,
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
        self.entries.insert(key, (place, None));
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

    /// The bytes at `place`, and the generation of their map.
    fn map(&self, place: Place) -> Option<(Mapped, u64)> {
        let (path, end) = (self.segment_path(place.segment), place.offset.checked_add(place.len)?);
        // Reading a map past the end of its file would kill the process.
        let metadata = path.metadata().ok().filter(|it| it.len() >= end)?;
        let seen = (metadata.len(), metadata.modified().ok());
        let known =
            self.maps.read().unwrap_or_else(PoisonError::into_inner).get(&place.segment).cloned();
        if let Some(map) = known.filter(|map| map.seen == seen && map.bytes.len() as u64 >= end) {
            return Some((Mapped(map.bytes, place), map.generation));
        }
        let mut maps = self.maps.write().unwrap_or_else(PoisonError::into_inner);
        let known = maps.get(&place.segment);
        let generation = known
            .map_or(0, |map| map.generation + u64::from(map.seen != seen && map.seen.0 >= seen.0));
        let bytes = match known.filter(|map| map.bytes.len() as u64 >= end) {
            Some(map) => map.bytes.clone(),
            None => {
                // Where a map may be longer than its file, one serves while the file grows.
                let len = seen.0.max(if cfg!(unix) { SEGMENT_BYTES } else { 0 }).try_into().ok()?;
                MmapOptions::new().len(len).map_raw_read_only(&File::open(path).ok()?).ok()?.into()
            }
        };
        maps.insert(place.segment, Map { bytes: bytes.clone(), seen, generation });
        Some((Mapped(bytes, place), generation))
    }

    fn write(&self, key: Key, note: Note, bytes: &[u8]) -> io::Result<()> {
        let (len, disk) = (bytes.len() as u64, fs4::statvfs(&self.path)?);
        if disk.available_space() < len + SPARED_BYTES.min(disk.total_space() / 20) {
            return Err(io::Error::other("its disk is nearly full"));
        }
        // Writing on in a file that something else has cut would turn its entries into zeros.
        let is_usable = |it: &Segment| {
            it.len + LINE + len <= SEGMENT_BYTES
                && it.file.metadata().is_ok_and(|file| file.len() == it.len)
        };
        let idle = lock(&self.idle_segments).pop();
        let mut segment = idle.filter(is_usable).map_or_else(|| self.new_segment(), Ok)?;
        let (offset, checksum) = (segment.len.next_multiple_of(LINE), XxHash3_64::oneshot(bytes));
        let place = Place { segment: segment.id, offset, len, checksum, note };
        let is_wanted = || self.has_room(bytes.len()) && !self.known().entries.contains_key(&key);
        let written =
            segment.file.seek(SeekFrom::Start(offset)).and_then(|_| segment.file.write_all(bytes));
        let entered = written.and_then(|()| {
            self.append(|| is_wanted().then(|| Record::new(key, Key::zeroed(), place)))
        });
        if let Ok(true) = entered {
            segment.len = offset + len;
            self.trust(key, place, self.map(place).map(|(_, generation)| generation));
        } else {
            _ = segment.file.set_len(segment.len);
        }
        entered.map(|_| lock(&self.idle_segments).push(segment))
    }

    fn trust(&self, key: Key, place: Place, generation: Option<u64>) {
        if let Some(entry) = self.known_mut().entries.get_mut(&key).filter(|it| it.0 == place) {
            entry.1 = generation;
        }
    }

    fn new_segment(&self) -> io::Result<Segment> {
        let id = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
        Ok(Segment { id, file: File::create_new(self.segment_path(id))?, len: 0 })
    }

    fn cannot_write(&self, error: io::Error) -> Error {
        Error::io("write to", &self.path, error)
    }
}

impl Store for Folder {
    fn get(&self, key: Key) -> Option<Entry> {
        let (place, checked) = self.look_up(|known| known.entries.get(&key).copied())?;
        let is_right = |(bytes, generation): &(Mapped, u64)| {
            checked == Some(*generation) || XxHash3_64::oneshot(bytes.as_ref()) == place.checksum
        };
        let Some((mapped, generation)) = self.map(place).filter(is_right) else {
            self.known_mut().forget(key);
            return None;
        };
        if checked != Some(generation) {
            self.trust(key, place, Some(generation));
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
