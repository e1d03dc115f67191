//! The hashes that a cache goes by. Folders store them, so they must never change.

use std::fs::Metadata;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytemuck::{Pod, Zeroable};
use twox_hash::XxHash3_128;

/// A hash of 128 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Key(pub(super) [u64; 2]);

impl Key {
    /// The hash of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let hash = XxHash3_128::oneshot(bytes);
        Self([hash as u64, (hash >> 64) as u64])
    }

    /// Another key for each `detail`.
    #[must_use]
    pub fn and(self, detail: &[u8]) -> Self {
        Self::of(bytemuck::cast_slice(&[self, Self::of(detail)]))
    }

    /// The stamp of a `part` of a file: it is another after any change. A file has none while a
    /// further change could fall into the same tick of its file system's clock.
    pub fn stamp(path: &Path, metadata: &Metadata, part: Range<u64>) -> Option<Self> {
        let modified = metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        // Programs can set the time of modification, but not the time of the last change.
        #[cfg(unix)]
        let (changed, inode) = {
            use std::os::unix::fs::MetadataExt;
            (
                Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32),
                metadata.ino(),
            )
        };
        #[cfg(not(unix))]
        let (changed, inode) = (modified, 0);
        let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2000 } else { 20 });
        (SystemTime::UNIX_EPOCH.elapsed().ok()? > changed + tick).then_some(())?;
        let [modified, changed] = [modified, changed].map(|time| time.as_nanos() as u64);
        let facts = [metadata.len(), modified, changed, inode, part.start, part.end];
        Some(Self::of(path.as_os_str().as_encoded_bytes()).and(bytemuck::cast_slice(&facts)))
    }
}
