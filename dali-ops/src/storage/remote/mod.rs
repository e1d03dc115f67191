//! Objects in S3, Google Cloud Storage and Azure, and behind web addresses.

mod clients;
mod connector;
mod disk_cache;
mod failure;
mod requests;
mod runtime;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use dali_core::__internal::Key;
use dali_core::Result;

use super::changed;
use super::options::{Pairs, Tuning};
use clients::Clients;
use disk_cache::{Age, DiskCache};
use failure::Failure;
use requests::{Stamp, Wanted};

/// The cache keeps an object in chunks of this size, so that it serves any order of reading.
const CHUNK: u64 = 1 << 20;

pub(super) struct Remote {
    clients: Clients,
    cache: Option<DiskCache>,
    /// Each object as it was first seen, by the hash of its address.
    seen: Mutex<HashMap<u64, Stamp>>,
    hasher: RandomState,
}

impl Remote {
    pub fn new(tuning: &Tuning, options: Pairs) -> Result<Self> {
        let cache = tuning
            .cache_dir
            .as_ref()
            .map(|dir| DiskCache::open(dir, tuning.cache_bytes))
            .transpose()?;
        let (seen, hasher) = Default::default();
        Ok(Self { clients: Clients::new(options, tuning.retry_time)?, cache, seen, hasher })
    }

    pub fn len(&self, url: &str) -> Result<u64> {
        self.seen(url).map_or_else(|| self.stamp(url), Ok).map(|stamp| stamp.len)
    }

    /// Takes the object to have `len` bytes, unless it has been seen. Returns what holds.
    pub fn expect_len(&self, url: &str, len: u64) -> u64 {
        self.all_seen()
            .entry(self.hasher.hash_one(url))
            .or_insert(Stamp { len, version: Stamp::UNSEEN })
            .len
    }

    /// `range` is within the object, and not empty.
    pub fn read(&self, url: &str, range: Range<u64>) -> Result<Bytes> {
        let Some(cache) = &self.cache else { return Ok(self.get(url, Wanted::Range(range))?.1) };
        let stamp = self.stamp(url)?;
        let numbers = range.start / CHUNK..range.end.div_ceil(CHUNK);
        let mut chunks: Vec<_> = numbers
            .clone()
            .map(|number| cache.get(self.chunk_key(url, stamp, number), stamp.age()))
            .collect();
        let mut number = numbers.start;
        for run in chunks.chunk_by_mut(|a, b| a.is_some() == b.is_some()) {
            let first = number;
            number += run.len() as u64;
            if run[0].is_none() {
                let (_, bytes) =
                    self.get(url, Wanted::Range(first * CHUNK..stamp.len.min(number * CHUNK)))?;
                self.keep(url, stamp, first, &bytes);
                run.iter_mut()
                    .zip(bytes.chunks(CHUNK as usize))
                    .for_each(|(chunk, part)| *chunk = Some(bytes.slice_ref(part)));
            }
        }
        let bytes = match &chunks[..] {
            [Some(lone)] => lone.clone(),
            _ => {
                chunks.iter().flatten().map(|chunk| &chunk[..]).collect::<Vec<_>>().concat().into()
            }
        };
        let part = bytes
            .slice((range.start % CHUNK) as usize..)
            .slice(..(range.end - range.start) as usize);
        // A small part must not keep its whole chunk in memory.
        Ok(if part.len() * 2 < bytes.len() { Bytes::copy_from_slice(&part) } else { part })
    }

    /// A store that may not be listed refuses what it lacks, so that too counts as absent.
    pub fn read_if_any(&self, url: &str) -> Result<Option<Bytes>> {
        match requests::get(&self.clients, url, Wanted::All) {
            Err(Failure::Missing | Failure::Refused(_)) => Ok(None),
            result => {
                result.map(|(_, bytes)| Some(bytes)).map_err(|failure| failure.of("read", url))
            }
        }
    }

    pub fn read_once(&self, url: &str) -> Result<Bytes> {
        let fetched = requests::get(&self.clients, url, Wanted::All);
        fetched.map(|(_, bytes)| bytes).map_err(|failure| failure.of("read", url))
    }

    pub fn write(&self, url: &str, bytes: Vec<u8>) -> Result<()> {
        requests::put(&self.clients, url, bytes).map_err(|failure| failure.of("write", url))
    }

    pub fn list(&self, folder: &str, is_deep: bool) -> Result<Vec<String>> {
        let listed = requests::list(&self.clients, folder, is_deep, usize::MAX)
            .map_err(|it| it.of("list", folder))?;
        let see = |(name, stamp): (String, Stamp)| {
            self.see(&format!("{}/{name}", folder.trim_end_matches('/')), stamp).map(|()| name)
        };
        listed.into_iter().map(see).collect()
    }

    pub fn has_any_under(&self, folder: &str) -> Result<bool> {
        match requests::list(&self.clients, folder, true, 1) {
            Err(Failure::Refused(_)) => Ok(false),
            listed => Ok(!listed.map_err(|failure| failure.of("list", folder))?.is_empty()),
        }
    }

    pub fn read_whole(&self, url: &str) -> Result<Bytes> {
        if let Some(cache) = &self.cache
            && (self.seen(url).is_some() || cache.has(self.stamp_key(url)))
        {
            let stamp = self.stamp(url)?;
            let chunk = |number| cache.get(self.chunk_key(url, stamp, number), stamp.age());
            if let Some(chunks) =
                (0..stamp.len.div_ceil(CHUNK)).map(chunk).collect::<Option<Vec<_>>>()
            {
                return Ok(chunks.concat().into());
            }
        }
        let (stamp, bytes) = self.get(url, Wanted::All)?;
        self.keep_stamp(url, stamp);
        self.keep(url, stamp, 0, &bytes);
        Ok(bytes)
    }

    /// What the object is now. Another rank may have asked since this one was opened.
    fn stamp(&self, url: &str) -> Result<Stamp> {
        if let Some(stamp) = self.seen(url).filter(|stamp| stamp.version != Stamp::UNSEEN) {
            return Ok(stamp);
        }
        let kept =
            self.cache.as_ref().and_then(|cache| cache.get(self.stamp_key(url), Age::SinceOpening));
        if let Some(stamp) = kept.and_then(|bytes| bytemuck::try_pod_read_unaligned(&bytes).ok()) {
            return self.see(url, stamp).map(|()| stamp);
        }
        let (stamp, _) = self.get(url, Wanted::Stamp)?;
        self.keep_stamp(url, stamp);
        Ok(stamp)
    }

    fn get(&self, url: &str, wanted: Wanted) -> Result<(Stamp, Bytes)> {
        let is_part = matches!(wanted, Wanted::Range(_));
        let (stamp, bytes) =
            requests::get(&self.clients, url, wanted).map_err(|failure| match failure {
                Failure::Missing if is_part || self.seen(url).is_some() => {
                    changed(format_args!("{url} has gone since it was opened"))
                }
                Failure::BeyondTheEnd => has_changed(url),
                failure => failure.of("read", url),
            })?;
        self.see(url, stamp).map(|()| (stamp, bytes))
    }

    fn see(&self, url: &str, stamp: Stamp) -> Result<()> {
        let mut all = self.all_seen();
        let first = all.entry(self.hasher.hash_one(url)).or_insert(stamp);
        if first.version == Stamp::UNSEEN && first.len != stamp.len {
            return Err(changed(format_args!(
                "{url} has {} bytes, but its index says {}; run `dali index` again",
                stamp.len, first.len
            )));
        }
        if first.version == Stamp::UNSEEN {
            *first = stamp;
        }
        if *first == stamp { Ok(()) } else { Err(has_changed(url)) }
    }

    fn seen(&self, url: &str) -> Option<Stamp> {
        self.all_seen().get(&self.hasher.hash_one(url)).copied()
    }

    fn all_seen(&self) -> MutexGuard<'_, HashMap<u64, Stamp>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stamp_key(&self, url: &str) -> Key {
        Key::of(url.as_bytes()).and(self.clients.endpoints().as_bytes())
    }

    fn chunk_key(&self, url: &str, stamp: Stamp, number: u64) -> Key {
        self.stamp_key(url).and(bytemuck::cast_slice(&[stamp.len, stamp.version, number]))
    }

    fn keep(&self, url: &str, stamp: Stamp, first: u64, bytes: &[u8]) {
        let Some(cache) = &self.cache else { return };
        (first..)
            .zip(bytes.chunks(CHUNK as usize))
            .for_each(|(number, chunk)| cache.put(self.chunk_key(url, stamp, number), chunk));
    }

    fn keep_stamp(&self, url: &str, stamp: Stamp) {
        self.cache
            .iter()
            .for_each(|cache| cache.put(self.stamp_key(url), bytemuck::bytes_of(&stamp)));
    }
}

fn has_changed(url: &str) -> dali_core::Error {
    changed(format_args!("{url} has changed since it was opened"))
}
