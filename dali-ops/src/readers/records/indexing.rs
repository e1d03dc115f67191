//! Writing the indexes that let a data set open without being read.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use dali_core::{Error, Result};

use super::format::starts_as_gzip;
use super::manifest::{self, Listed, Manifest, index_beside, is_beside_shards};
use super::tfrecord::framing;
use super::webdataset::archive;
use super::{damaged, prefixed};
use crate::StorageOptions;
use crate::storage::{Source, Storage, address, at_once};

const SCANNERS: usize = 16;

/// Reads WebDataset shards or TFRecord files once, and writes what readers need to open them at
/// once: `dali-index.json`, and a `.idx` file for each. Returns the number of samples in each.
///
/// `paths` are as the readers take them. The indexes go beside the shards, where readers find them,
/// or else into `out`, which readers are then given as their index path.
pub fn index_shards(
    paths: &[impl AsRef<Path>],
    out: Option<&Path>,
    options: &StorageOptions,
) -> Result<Vec<usize>> {
    let (storage, paths) =
        (Storage::new(options)?, Vec::from_iter(paths.iter().map(|it| it.as_ref().to_owned())));
    let is_wanted = |name: &str, in_folder: bool| {
        !(is_beside_shards(name) || in_folder && name.ends_with(".parquet"))
    };
    let shards = storage.expand("paths", &paths, &is_wanted)?.concat();
    let mut manifests = BTreeMap::<PathBuf, BTreeMap<String, usize>>::new();
    let manifest_of = |shard: &Path| {
        address::join(
            &out.map_or_else(|| address::parent(shard), PathBuf::from),
            manifest::NAME.as_ref(),
        )
    };
    for (number, shard) in shards.iter().enumerate() {
        let (manifest, name) = (manifest_of(shard), address::file_name(shard));
        if address::url(&manifest).is_some_and(address::is_web) {
            return Err(Error::argument(format!(
                "{} can only be read, so give a folder for the index with `--out`",
                shard.display()
            )));
        }
        if let Some(twin) = manifests
            .entry(manifest)
            .or_default()
            .insert(name.to_string(), number)
            .filter(|&it| shards[it] != *shard)
        {
            return Err(Error::argument(format!(
                "{} and {} have one name, so they need indexes in different folders",
                shards[twin].display(),
                shard.display()
            )));
        }
    }
    let listed = at_once(shards.len(), SCANNERS, |number| {
        let (shard, source) = (&shards[number], storage.open(&shards[number])?);
        let (listed, text) = survey(&source)
            .map_err(|error| prefixed(shard.display(), &source.outage().unwrap_or(error)))?;
        if !listed.is_gzip {
            storage.write(
                &index_beside(&manifest_of(shard), &address::file_name(shard)),
                text.into(),
            )?;
        }
        Ok(listed)
    })?;
    for (path, own) in manifests {
        let earlier =
            storage.read_text_if_any(&path)?.and_then(|text| Manifest::parse(&text, &path).ok());
        let mut manifest = earlier.unwrap_or_else(Manifest::empty);
        manifest
            .shards
            .extend(own.into_iter().map(|(name, number)| (name, listed[number].clone())));
        storage.write(&path, serde_json::to_vec(&manifest).map_err(Error::user)?)?;
    }
    Ok(listed.iter().map(|listed| listed.samples).collect())
}

/// A shard's entry in the manifest, and its index in DALI's format.
fn survey(source: &Source) -> Result<(Listed, String)> {
    let is_gzip = !framing::is_start(&source.start()?) && starts_as_gzip(&source.start::<3>()?);
    let mut listed = Listed { bytes: source.len, samples: 0, is_gzip, kinds: BTreeMap::new() };
    let (copy, mut text) = (is_gzip.then(|| source.spooled(true)).transpose()?, String::new());
    let source = copy.as_ref().unwrap_or(source);
    if source.len == 0 || framing::is_start(&source.start()?) {
        let spans = framing::scan(source)?;
        spans.iter().for_each(|span| _ = writeln!(text, "{} {}", span.start, span.len));
        return Ok((Listed { samples: spans.len(), ..listed }, text));
    }
    let (mut kinds, mut odd_name) = (Vec::<String>::new(), None);
    let reached = archive::scan(source, &mut |member| {
        let [extension, path] = [member.extension, member.path].map(String::from_utf8_lossy);
        odd_name = odd_name
            .take()
            .or_else(|| (path.contains(['\t', '\n', '\r', '\u{fffd}'])).then(|| path.to_string()));
        match kinds.last_mut().filter(|_| !member.is_first) {
            Some(kind) => kind.extend(["/", &extension]),
            None => kinds.push(extension.to_string()),
        }
        let separator = if member.is_first { '\n' } else { '\t' };
        _ = write!(
            text,
            "{separator}{extension}\t{}\t{}\t{path}",
            member.span.start, member.span.len
        );
    })?;
    if reached > source.len {
        return Err(archive::truncated(source));
    }
    if let Some(name) = odd_name {
        return Err(damaged(format!("an index cannot hold the name {name:?}")));
    }
    listed.samples = kinds.len();
    kinds.into_iter().for_each(|kind| *listed.kinds.entry(kind).or_default() += 1);
    let text = format!("v1.2 {}{text}\n", listed.samples);
    Ok((listed, text))
}
