//! A data set of the records in some files, in the order of the files.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};
use std::sync::{Arc, Mutex, PoisonError};

use dali_core::__internal::{Blocks, Budget, Extent, Piece, warn};
use dali_core::{Dataset, Error, Result, Sample, Tensor};

use super::format::Format;
use super::manifest::{self, Entry, is_beside_shards};
use super::prefixed;
use super::shard::{Loaded, Shard};
use crate::StorageOptions;
use crate::readers::arguments::Shuffling;
use crate::storage::{Source, Span, Storage, address, at_once};

/// The size of a block. The order of a shuffle, and so every checkpoint, rests on it.
const BLOCK_BYTES: u128 = 4 << 20;
/// The tables that are kept for each data set of a mix: those of a group of the shuffle.
const KEPT_TABLES: usize = 16;
/// The shards that are read through at a time, when there is no index.
const SCANNERS: usize = 16;
/// What so many records all lack is likely in none.
const SURVEYED: usize = 1000;
/// Reading more than this to find the records is worth a warning.
const LONG_SCAN: u64 = 1 << 30;

/// The arguments of a reader of shards. Paths come with their argument's name.
pub(super) struct Request<'a> {
    pub paths: (&'a str, &'a [PathBuf]),
    pub indices: (&'a str, Option<&'a [PathBuf]>),
    /// Whether a file in a folder is a shard.
    pub is_shard: fn(&str) -> bool,
    pub options: &'a StorageOptions,
    pub shuffling: Shuffling<'a>,
}

pub(super) struct Shards {
    storage: Storage,
    format: Box<dyn Format>,
    shards: Vec<Shard>,
    blocks: Arc<Blocks>,
    recent: Recent,
    budget: Option<Budget>,
    summary: Option<Vec<u8>>,
    records_read: AtomicUsize,
}

/// A shard with its entry in a manifest.
type Found = (Shard, Option<Entry>);

/// The last tables that were loaded.
struct Recent(Mutex<VecDeque<Arc<Loaded>>>, usize);

/// What has been fetched for some records of one shard.
struct Held(Arc<Loaded>, Option<Source>);

impl Recent {
    fn add(&self, loaded: &Arc<Loaded>) {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.push_front(loaded.clone());
        recent.truncate(self.1);
    }
}

impl Request<'_> {
    /// The shards, and the number in each entry of the paths.
    fn find(&self, storage: &Storage) -> Result<(Vec<Found>, Vec<usize>)> {
        let ((name, paths), (index_name, indices)) = (self.paths, self.indices);
        let is_wanted = |name: &str, in_folder: bool| {
            !is_beside_shards(name) && (!in_folder || (self.is_shard)(name))
        };
        let sets = storage.expand(name, paths, &is_wanted)?;
        let (set_lens, paths) = (sets.iter().map(Vec::len).collect(), sets.concat());
        let is_index = |name: &str, in_folder: bool| {
            !in_folder || name.ends_with(".idx") || name == manifest::NAME
        };
        let mut indices =
            storage.expand(index_name, indices.unwrap_or_default(), &is_index)?.concat();
        let manifests: Vec<_> =
            indices.extract_if(.., |it| address::file_name(it).ends_with(".json")).collect();
        let is_slow = |path: &PathBuf| address::is_remote(path) || is_named_gzip(path);
        let entries = match () {
            () if !manifests.is_empty() => manifest::look_up(storage, &paths, &manifests)?,
            () if indices.is_empty() && self.shuffling.window_bytes(false) > 0 => {
                manifest::discover(storage, &paths)?
            }
            () if indices.is_empty() && paths.iter().any(is_slow) => {
                manifest::discover(storage, &paths)?
            }
            () if indices.is_empty() || indices.len() == paths.len() => vec![None; paths.len()],
            () => {
                let (given, wanted) = (indices.len(), paths.len());
                return Err(Error::argument(format!(
                    "`{index_name}` has {given} files, but `{name}` has {wanted}"
                )));
            }
        };
        let mut indices = indices.into_iter().filter(|_| manifests.is_empty());
        let shard = |path: PathBuf| {
            let index = indices.next();
            Shard {
                is_gzip: index.is_some() && is_named_gzip(&path),
                path,
                index,
                ..Shard::default()
            }
        };
        Ok((paths.into_iter().map(shard).zip(entries).collect(), set_lens))
    }
}

fn is_named_gzip(path: &std::path::Path) -> bool {
    let name = address::file_name(path).to_ascii_lowercase();
    name.ends_with(".gz") || name.ends_with(".tgz")
}

impl Shards {
    pub fn open(format: Box<dyn Format>, request: &Request<'_>) -> Result<Box<dyn Dataset>> {
        let storage = Storage::new(request.options)?;
        let (found, set_lens) = request.find(&storage)?;
        let is_remote = found.iter().any(|(shard, _)| shard.is_remote());
        let is_unindexed = |(shard, entry): &Found| shard.index.is_none() && entry.is_none();
        let threads = match found.iter().any(is_unindexed) {
            _ if !is_remote && !found.iter().any(|(shard, _)| is_named_gzip(&shard.path)) => 1,
            true => SCANNERS.min(storage.budget(is_remote).requests),
            false => storage.budget(is_remote).requests,
        };
        let kept = if request.shuffling.window == Some(0.0) {
            usize::MAX
        } else {
            KEPT_TABLES * request.shuffling.mix.map_or(1, <[_]>::len)
        };
        let (recent, extensions) = (Recent(Mutex::default(), kept), Mutex::new(BTreeSet::new()));
        let shards = at_once(found.len(), threads, |number| {
            let (shard, found) = measure(&found[number], &storage, &*format, &recent)?;
            extensions.lock().unwrap_or_else(PoisonError::into_inner).extend(found);
            Ok(shard)
        })?;
        let scanned = found
            .iter()
            .zip(&shards)
            .filter(|(found, shard)| is_unindexed(found) && (shard.is_remote() || shard.is_gzip));
        let scanned: u64 = scanned.map(|(_, shard)| shard.len).sum();
        if scanned > LONG_SCAN {
            warn(format_args!(
                "{} MiB of shards were read to find their samples; `dali index` saves that",
                scanned >> 20
            ));
        }

        let extent = |shard: &Shard| {
            let samples = shard.samples.unwrap_or(0);
            let block_len = (samples as u128 * BLOCK_BYTES / u128::from(shard.len.max(1)))
                .clamp(1, samples.max(1) as u128);
            Extent { samples, bytes: shard.len, block_len: block_len as usize }
        };
        let is_slow = is_remote || shards.iter().any(|shard| shard.is_gzip);
        let blocks = request
            .shuffling
            .blocks(shards.iter().map(extent).collect(), &set_lens, is_slow)?
            .into();
        let is_fetched = is_remote || shards.iter().any(|shard| shard.resident.is_none());
        let facts = |shard: &Shard| {
            format!("{} {} {:?}\n", address::file_name(&shard.path), shard.len, shard.samples)
        };
        let summary = (is_fetched || request.shuffling.window_bytes(is_slow) > 0).then(|| {
            let sets = request.shuffling.mix.map(|_| format!("{set_lens:?}"));
            shards.iter().map(facts).chain(sets).collect::<String>().into_bytes()
        });
        let budget = is_fetched.then(|| storage.budget(is_remote));
        let shards = Self {
            storage,
            format,
            shards,
            blocks,
            recent,
            budget,
            summary,
            records_read: 0.into(),
        };

        let mut extensions = extensions.into_inner().unwrap_or_else(PoisonError::into_inner);
        // A bare count says nothing of a shard's files, so shards are read until all have been seen.
        for (shard, _) in shards
            .shards
            .iter()
            .zip(&found)
            .filter(|(_, found)| matches!(found.1, Some(Entry::Count(_))))
        {
            if shards.format.check_extensions(&extensions).is_err() {
                extensions.extend(shards.loaded(shard)?.table.extensions.clone());
            }
        }
        if !extensions.is_empty() {
            shards.format.check_extensions(&extensions)?;
        }
        Ok(Box::new(shards))
    }

    fn loaded(&self, shard: &Shard) -> Result<Arc<Loaded>> {
        let (loaded, is_new) = shard.loaded(&self.storage, &*self.format)?;
        if is_new {
            self.recent.add(&loaded);
        }
        Ok(loaded)
    }

    fn spans<'a>(&self, loaded: &'a Loaded, place: usize) -> &'a [Span] {
        let count = self.format.spans_per_record();
        &loaded.table.spans[place * count..][..count]
    }
}

/// The shard with its length and its number of samples, and the extensions that it is known to have.
fn measure(
    (found, entry): &Found,
    storage: &Storage,
    format: &dyn Format,
    recent: &Recent,
) -> Result<(Shard, BTreeSet<String>)> {
    let mut shard = Shard {
        path: found.path.clone(),
        index: found.index.clone(),
        is_gzip: found.is_gzip,
        ..Shard::default()
    };
    if let Some(Entry::Indexed(listed, index)) = entry {
        (shard.len, shard.is_gzip) =
            (storage.open_indexed(&shard.path, listed.bytes)?.len, listed.is_gzip);
        (shard.samples, shard.index) = (Some(format.count(listed)), index.clone());
        return Ok((shard, listed.extensions().map(String::from).collect()));
    }
    let source = storage.open(&shard.path)?;
    shard.len = source.len;
    if let Some(Entry::Count(samples)) = entry {
        (shard.samples, shard.is_gzip) = (Some(*samples), is_named_gzip(&shard.path));
        return Ok((shard, BTreeSet::new()));
    }
    let mut loaded = shard.load(&source, storage, format)?;
    loaded.table.spans.shrink_to_fit();
    let (extensions, loaded) = (std::mem::take(&mut loaded.table.extensions), Arc::new(loaded));
    (shard.samples, shard.is_gzip) =
        (Some(loaded.table.spans.len() / format.spans_per_record()), loaded.copy.is_some());
    if shard.is_gzip {
        recent.add(&loaded);
        shard.in_use = Arc::downgrade(&loaded).into();
    } else {
        shard.resident = Some(loaded);
    }
    Ok((shard, extensions))
}

impl Dataset for Shards {
    fn sample_count(&self) -> usize {
        self.blocks.sample_count()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(address::shown(self.shards[self.blocks.locate(index).0].path.clone()))
    }

    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let (number, place) = self.blocks.locate(index);
        let (shard, held) = (&self.shards[number], sample.piece::<Held>());
        let own;
        let loaded = match held.map(|held| &held.0).or(shard.resident.as_ref()) {
            Some(loaded) => loaded,
            None => {
                own = self.loaded(shard)?;
                &own
            }
        };
        let read = |source: &Source| {
            self.format.read(source, &loaded.table, self.spans(loaded, place), sample)
        };
        let source = loaded.copy.as_ref().or(held.and_then(|held| held.1.as_ref()));
        let outputs = source.map_or_else(|| shard.with_open(&self.storage, read), read);
        let surveyed = self.sample_count().min(SURVEYED);
        if outputs.is_ok() && self.records_read.fetch_add(1, AcqRel) + 1 == surveyed {
            self.format.warn_of_absences(surveyed);
        }
        outputs.map_err(|error| prefixed(format_args!("record {place}"), &error))
    }

    fn identify(&self, index: usize, bytes: &mut Vec<u8>) {
        let (number, place) = self.blocks.locate(index);
        let shard = &self.shards[number];
        bytes.extend(shard.path.file_name().unwrap_or_default().as_encoded_bytes());
        let spans = shard.resident.iter().flat_map(|loaded| self.spans(loaded, place));
        bytes.extend(spans.flat_map(|span| span.len.to_le_bytes()));
    }

    fn blocks(&self) -> Option<Arc<Blocks>> {
        Some(self.blocks.clone())
    }

    fn budget(&self) -> Option<Budget> {
        self.budget
    }

    fn fetch(&self, indices: &[usize]) -> Result<Piece> {
        let shard = &self.shards[self.blocks.locate(indices[0]).0];
        let loaded = self.loaded(shard)?;
        let (mut source, mut bytes) = (None, 0);
        if shard.is_remote() && loaded.copy.is_none() {
            let mut ranges = Vec::new();
            for &index in indices {
                self.format.add_ranges(
                    &loaded.table,
                    self.spans(&loaded, self.blocks.locate(index).1),
                    &mut ranges,
                );
            }
            bytes = source.insert(shard.open(&self.storage)?).hold(ranges)?;
        }
        Ok(Piece { bytes, data: Box::new(Held(loaded, source)) })
    }

    fn summary(&self) -> Option<Vec<u8>> {
        self.summary.clone()
    }
}
