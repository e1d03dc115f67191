//! Fetched bytes in a folder that the processes of a machine share.
//!
//! An entry is a file, named by its key, that ends in its checksum. A full cache keeps what it has,
//! since no part of a shuffled epoch is likelier to be wanted than another; only what has lain unused
//! for a day makes way. No failure in it fails a read.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use dali_core::__internal::{Key, warn};
use dali_core::{Error, Result};

/// Another layout gets another folder.
const FOLDER: &str = "remote-1";
const UNUSED_FOR: Duration = Duration::from_secs(24 * 3600);
/// File systems give out space in such units.
const PAGE: u64 = 4096;

pub(super) struct DiskCache {
    folder: PathBuf,
    most_bytes: u64,
    opened: SystemTime,
    has_swept: AtomicBool,
    has_failed: AtomicBool,
}

/// How old an entry may be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Age {
    Any,
    SinceOpening,
}

impl DiskCache {
    pub fn open(folder: &Path, most_bytes: u64) -> Result<Self> {
        let folder = folder.join(FOLDER);
        fs::create_dir_all(&folder)
            .map_err(|error| Error::io("make the `cache_dir`", &folder, error))?;
        let (has_swept, has_failed) = Default::default();
        Ok(Self { folder, most_bytes, opened: SystemTime::now(), has_swept, has_failed })
    }

    pub fn get(&self, key: Key, age: Age) -> Option<Bytes> {
        let (mut file, mut bytes) = (File::open(self.path(key)).ok()?, Vec::new());
        let written = file.metadata().and_then(|it| it.modified()).ok()?;
        (age == Age::Any || written >= self.opened).then_some(())?;
        file.read_to_end(&mut bytes).ok()?;
        let (data, sum) = bytes.split_last_chunk()?;
        let len = Some(data.len()).filter(|_| crc32c::crc32c(data).to_le_bytes() == *sum)?;
        if age == Age::Any && written.elapsed().is_ok_and(|age| age > UNUSED_FOR / 8) {
            _ = file.set_modified(SystemTime::now());
        }
        Some(Bytes::from(bytes).slice(..len))
    }

    pub fn has(&self, key: Key) -> bool {
        self.path(key).exists()
    }

    pub fn put(&self, key: Key, bytes: &[u8]) {
        if !self.has_failed.load(Ordering::Relaxed)
            && let Err(error) = self.write(&self.path(key), bytes)
            && !self.has_failed.swap(true, Ordering::Relaxed)
        {
            warn(format_args!("the cache in {} takes no more: {error}", self.folder.display()));
        }
    }

    fn path(&self, key: Key) -> PathBuf {
        let name = format!("{:032x}", bytemuck::cast::<_, u128>(key));
        self.folder.join(&name[..2]).join(name)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let size = (bytes.len() as u64 + 4).next_multiple_of(PAGE);
        let is_counted = path.exists();
        if !is_counted && !self.reserve(size)? {
            return Ok(());
        }
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.write_all(&crc32c::crc32c(bytes).to_le_bytes())?;
        // The file system's own clock may lag behind the one that `opened` goes by.
        file.as_file().set_modified(SystemTime::now())?;
        file.persist(path).map(drop).map_err(io::Error::from)
    }

    /// Counts `bytes` more as used, if there is room.
    fn reserve(&self, bytes: u64) -> io::Result<bool> {
        let mut usage = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.folder.join("usage"))?;
        usage.lock()?;
        let mut number = [0; 8];
        let mut used = usage.read_exact(&mut number).map_or(0, |()| u64::from_le_bytes(number));
        if used.saturating_add(bytes) > self.most_bytes
            && !self.has_swept.swap(true, Ordering::Relaxed)
        {
            used = used.saturating_sub(self.sweep());
        }
        let fits = used.saturating_add(bytes) <= self.most_bytes;
        usage.rewind()?;
        usage.write_all(&(used + if fits { bytes } else { 0 }).to_le_bytes()).map(|()| fits)
    }

    /// Removes what has long been unused, and returns its size.
    fn sweep(&self) -> u64 {
        let entries =
            walkdir::WalkDir::new(&self.folder).min_depth(2).max_depth(2).into_iter().flatten();
        let remove = |entry: walkdir::DirEntry| {
            let metadata = entry.metadata().ok()?;
            (metadata.modified().ok()?.elapsed().ok()? > UNUSED_FOR).then_some(())?;
            fs::remove_file(entry.path()).ok().map(|()| metadata.len().next_multiple_of(PAGE))
        };
        entries.filter_map(remove).sum()
    }
}
