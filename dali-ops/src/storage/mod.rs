//! Files wherever they live. Readers reach the disk and the network only through this.

pub(crate) mod address;
mod at_once;
mod options;
mod patterns;
#[cfg(feature = "remote")]
mod remote;
#[cfg(not(feature = "remote"))]
#[path = "no_remote.rs"]
mod remote;
mod source;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dali_core::__internal::{Budget, text_of};
use dali_core::{Error, ErrorKind, Result};

use address::url;
pub(crate) use at_once::at_once;
pub use options::StorageOptions;
use options::Tuning;
use remote::Remote;
pub(crate) use source::{Cursor, Source, Span};

/// Local files that need work before they can be read keep this many threads busy.
const LOCAL_LOADERS: usize = 4;

/// One reader's access to files.
#[derive(Clone)]
pub(crate) struct Storage(Arc<Inner>);

struct Inner {
    /// The working directory when it was made. Errors and origins keep relative paths as given.
    directory: PathBuf,
    tuning: Tuning,
    remote: Remote,
}

impl Storage {
    pub fn new(options: &StorageOptions) -> Result<Self> {
        let (tuning, for_clients) = options.split()?;
        let remote = Remote::new(&tuning, for_clients)?;
        let directory = std::env::current_dir().unwrap_or_default();
        Ok(Self(Arc::new(Inner { directory, tuning, remote })))
    }

    /// Where a local path leads.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.0.directory.join(path)
    }

    pub fn budget(&self, is_remote: bool) -> Budget {
        let Tuning { max_requests, read_ahead_bytes, .. } = self.0.tuning;
        let requests = if is_remote { max_requests } else { max_requests.min(LOCAL_LOADERS) };
        Budget { requests, bytes: read_ahead_bytes, is_remote }
    }

    /// Opens a file to read parts of it.
    pub fn open(&self, path: &Path) -> Result<Source> {
        match url(path) {
            Some(url) => Ok(Source::remote(self, url, self.0.remote.len(url)?)),
            None => Source::local(self, path),
        }
    }

    /// As [`open`](Self::open), for a file whose length an index gives. That costs no request.
    pub fn open_indexed(&self, path: &Path, len: u64) -> Result<Source> {
        let source = match url(path) {
            Some(url) => Source::remote(self, url, self.0.remote.expect_len(url, len)),
            None => Source::local(self, path)?,
        };
        if source.len == len {
            return Ok(source);
        }
        Err(changed(format_args!(
            "{} has {} bytes, but its index says {len}; run `dali index` again",
            path.display(),
            source.len
        )))
    }

    /// Opens a file to read all of it, which takes one request.
    pub fn open_whole(&self, path: &Path) -> Result<Source> {
        match url(path) {
            Some(url) => Ok(Source::fetched(self, url, self.0.remote.read_whole(url)?)),
            None => Source::local(self, path),
        }
    }

    /// An object as it is now. Nothing is kept of it, so it may change.
    pub fn fetch_once(&self, url: &str) -> Result<Source> {
        Ok(Source::fetched(self, url, self.0.remote.read_once(url)?))
    }

    /// A file from its start. A local one may be a pipe.
    pub fn stream(&self, path: &Path) -> Result<Box<dyn BufRead>> {
        Ok(match url(path) {
            Some(url) => Box::new(std::io::Cursor::new(self.0.remote.read_whole(url)?)),
            None => {
                let file = File::open(self.resolve(path))
                    .map_err(|error| Error::io("read", path, error))?;
                Box::new(BufReader::with_capacity(1 << 16, file))
            }
        })
    }

    pub fn read_text(&self, path: &Path) -> Result<String> {
        text_of(path, self.stream(path)?)
    }

    /// The text of a file that need not be there.
    pub fn read_text_if_any(&self, path: &Path) -> Result<Option<String>> {
        match url(path) {
            Some(url) => {
                self.0.remote.read_if_any(url)?.map(|it| text_of(path, &it[..])).transpose()
            }
            None => self.resolve(path).is_file().then(|| self.read_text(path)).transpose(),
        }
    }

    /// Replaces a file, and makes its folder.
    pub fn write(&self, path: &Path, bytes: Vec<u8>) -> Result<()> {
        let Some(url) = url(path) else {
            let folder = address::parent(path);
            std::fs::create_dir_all(self.resolve(&folder))
                .map_err(|error| Error::io("make", &folder, error))?;
            return dali_core::__internal::write_atomically(path, &bytes);
        };
        self.0.remote.write(url, bytes)
    }

    /// The objects at any depth under a remote folder, relative to it and sorted.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.0.remote.list(folder, true)
    }

    pub fn is_folder(&self, path: &Path) -> Result<bool> {
        match url(path) {
            Some(url) if address::is_web(url) => Ok(url.ends_with('/')),
            Some(url) => Ok(url.ends_with('/') || self.0.remote.has_any_under(url)?),
            None => Ok(self.resolve(path).is_dir()),
        }
    }
}

/// Whether `path` is a folder, here or in a store.
pub fn is_folder(path: &Path, options: &StorageOptions) -> Result<bool> {
    Storage::new(options)?.is_folder(path)
}

/// The data is not what it was, which no skipping of samples can mend.
pub(crate) fn changed(message: impl ToString) -> Error {
    Error::new(ErrorKind::Storage, message.to_string())
}

pub(crate) fn missing(path: &Path) -> Error {
    Error::new(ErrorKind::Io, format!("the file {} is missing", path.display()))
}
