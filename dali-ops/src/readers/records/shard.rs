//! One file of records, and what it takes to read it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use dali_core::Result;

use super::format::{Format, Table};
use super::prefixed;
use crate::storage::{Source, Storage, address, changed};

/// The process keeps so many shards open between reads, and opens the others anew.
const MOST_OPEN: usize = 64;
static OPEN: AtomicUsize = AtomicUsize::new(0);

/// A shard that is ready to be read.
pub(super) struct Loaded {
    pub table: Table,
    /// What is read in place of a shard that can only be read from start to end.
    pub copy: Option<Source>,
}

#[derive(Default)]
pub(super) struct Shard {
    pub path: PathBuf,
    pub index: Option<PathBuf>,
    pub len: u64,
    /// Known before its table, if a manifest lists it.
    pub samples: Option<usize>,
    pub is_gzip: bool,
    /// Its table, if that stays in memory.
    pub resident: Option<Arc<Loaded>>,
    pub in_use: Mutex<Weak<Loaded>>,
    pub kept_open: OnceLock<KeptOpen>,
}

pub(super) struct KeptOpen(Source);

impl Drop for KeptOpen {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Relaxed);
    }
}

impl Shard {
    pub fn is_remote(&self) -> bool {
        address::is_remote(&self.path)
    }

    pub fn open(&self, storage: &Storage) -> Result<Source> {
        match self.resident {
            Some(_) => storage.open(&self.path),
            None => storage.open_indexed(&self.path, self.len),
        }
    }

    pub fn with_open<T>(
        &self,
        storage: &Storage,
        work: impl FnOnce(&Source) -> Result<T>,
    ) -> Result<T> {
        if let Some(KeptOpen(source)) = self.kept_open.get() {
            return work(source);
        }
        let source = self.open(storage)?;
        let take_place = |open| (open < MOST_OPEN).then_some(open + 1);
        if self.is_remote() || OPEN.fetch_update(Relaxed, Relaxed, take_place).is_err() {
            return work(&source);
        }
        let own = KeptOpen(source);
        work(&self.kept_open.get_or_init(|| own).0)
    }

    /// Its table, and whether that is new. Other threads that want it meanwhile wait for this one.
    pub fn loaded(&self, storage: &Storage, format: &dyn Format) -> Result<(Arc<Loaded>, bool)> {
        if let Some(loaded) = &self.resident {
            return Ok((loaded.clone(), false));
        }
        let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(loaded) = in_use.upgrade() {
            return Ok((loaded, false));
        }
        // Without its table a whole shard is lost, which is no bad sample.
        let loaded = self.open(storage).and_then(|source| self.load(&source, storage, format));
        let loaded = Arc::new(loaded.map_err(|error| changed(error.message()))?);
        let count = loaded.table.spans.len() / format.spans_per_record();
        if let Some(listed) = self.samples.filter(|&listed| listed != count) {
            let path = self.path.display();
            return Err(changed(format_args!(
                "{path} has {count} samples, but is listed with {listed}; run `dali index`"
            )));
        }
        *in_use = Arc::downgrade(&loaded);
        Ok((loaded, true))
    }

    pub fn load(&self, source: &Source, storage: &Storage, format: &dyn Format) -> Result<Loaded> {
        let load = || {
            let is_gzip =
                self.is_gzip || (self.index.is_none() && format.is_gzip(&source.start()?));
            // Finding the records of a remote shard would fetch it, and reading them would again.
            let is_copied =
                is_gzip || (self.is_remote() && self.samples.is_some() && self.index.is_none());
            let copy = is_copied.then(|| source.spooled(is_gzip)).transpose()?;
            let source = copy.as_ref().unwrap_or(source);
            let table = match &self.index {
                Some(index) => Table {
                    is_from_index: true,
                    ..format.parse_index(&storage.read_text(index)?, index, source)?
                },
                None => format.scan(source)?,
            };
            Ok(Loaded { table, copy })
        };
        load().map_err(|error| prefixed(self.path.display(), &source.outage().unwrap_or(error)))
    }
}
