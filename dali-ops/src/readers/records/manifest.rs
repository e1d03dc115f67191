//! Files that list the shards of a folder, so that opening them takes no look at any.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use dali_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::damaged;
use crate::storage::{Storage, address, at_once};

pub(super) const NAME: &str = "dali-index.json";
/// OpenCLIP's file of the shards' names with their numbers of samples.
const COUNTS: &str = "sizes.json";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u64,
    pub shards: BTreeMap<String, Listed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Listed {
    pub bytes: u64,
    pub samples: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_gzip: bool,
    /// How many samples of a tar archive have each set of extensions, with `/` between those.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kinds: BTreeMap<String, usize>,
}

/// What is listed of a shard.
#[derive(Clone)]
pub(super) enum Entry {
    /// With its own index, unless it is compressed.
    Indexed(Listed, Option<PathBuf>),
    Count(usize),
}

type Entries = HashMap<String, Entry>;

impl Listed {
    pub fn extensions(&self) -> impl Iterator<Item = &str> {
        self.kinds.keys().flat_map(|kind| kind.split('/'))
    }
}

impl Manifest {
    pub fn empty() -> Self {
        Self { version: VERSION, shards: BTreeMap::new() }
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }
        let wrong = |error| {
            damaged(format!("{} is not an index that `dali index` wrote: {error}", path.display()))
        };
        match serde_json::from_str(text).map_err(wrong)? {
            Head { version: VERSION } => serde_json::from_str(text).map_err(wrong),
            Head { version } => Err(damaged(format!(
                "{} has version {version}, but this release reads version {VERSION}",
                path.display()
            ))),
        }
    }
}

/// Whether a file in a folder of shards is one of those that go with them.
pub(super) fn is_beside_shards(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with('_') && !name.contains('.')
        || [".idx", ".index", ".json", ".txt", ".md", ".csv", ".crc"]
            .iter()
            .any(|end| name.ends_with(end))
}

pub(super) fn index_beside(manifest: &Path, shard: &str) -> PathBuf {
    address::join(&address::parent(manifest), format!("{shard}.idx").as_ref())
}

fn entries(text: &str, path: &Path) -> Result<Entries> {
    if let Ok(counts) = serde_json::from_str::<HashMap<String, usize>>(text)
        && !counts.contains_key("version")
    {
        return Ok(counts.into_iter().map(|(name, count)| (name, Entry::Count(count))).collect());
    }
    let entry = |(name, listed): (String, Listed)| {
        let index = (!listed.is_gzip).then(|| index_beside(path, &name));
        (name, Entry::Indexed(listed, index))
    };
    Ok(Manifest::parse(text, path)?.shards.into_iter().map(entry).collect())
}

/// Each shard's entry in the manifest of its own folder, if there is one.
pub(super) fn discover(storage: &Storage, shards: &[PathBuf]) -> Result<Vec<Option<Entry>>> {
    // Shards that are signed one by one share a folder, but no signature.
    let folder = |shard: &Path| address::parent(address::unsigned(shard));
    let firsts =
        Vec::from_iter(HashMap::<_, _>::from_iter(shards.iter().rev().map(|it| (folder(it), it))));
    let read = |number: usize| {
        let [ours, counts] = [NAME, COUNTS]
            .map(|name| address::join(&address::parent(firsts[number].1), name.as_ref()));
        if let Some(text) =
            storage.read_text_if_any(&ours)?.filter(|text| !text.trim_start().starts_with('<'))
        {
            return entries(&text, &ours);
        }
        // Anybody may have a file of that name, for anything.
        Ok(storage
            .read_text_if_any(&counts)?
            .and_then(|text| entries(&text, &counts).ok())
            .unwrap_or_default())
    };
    let listed = at_once(
        firsts.len(),
        storage.budget(shards.iter().any(|it| address::is_remote(it))).requests,
        read,
    )?;
    let by_folder = HashMap::<_, _>::from_iter(firsts.iter().map(|(folder, _)| folder).zip(listed));
    Ok(shards
        .iter()
        .map(|shard| by_folder[&folder(shard)].get(&*address::file_name(shard)).cloned())
        .collect())
}

/// Each shard's entry in the one of `manifests` that has its name.
pub(super) fn look_up(
    storage: &Storage,
    shards: &[PathBuf],
    manifests: &[PathBuf],
) -> Result<Vec<Option<Entry>>> {
    let listed = manifests
        .iter()
        .map(|path| entries(&storage.read_text(path)?, path))
        .collect::<Result<Vec<_>>>()?;
    let find = |shard: &PathBuf| {
        let name = address::file_name(shard);
        let mut found = listed.iter().filter_map(|entries| entries.get(&*name));
        match (found.next(), found.next()) {
            (Some(entry), None) => Ok(Some(entry.clone())),
            (None, _) => {
                Err(Error::input(format!("{} does not list {name}", manifests[0].display())))
            }
            _ => Err(Error::input(format!(
                "several indexes list {name}; keep each in the folder of its shards, and name none"
            ))),
        }
    };
    shards.iter().map(find).collect()
}
