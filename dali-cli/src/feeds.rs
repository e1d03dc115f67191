//! Folders of `.npy` files as external sources.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use dali_ops::{Error, ExternalSource, Node, Pipeline, PipelineBuilder, Result, Tensor};

use crate::npy;

type Builder = PipelineBuilder<Vec<Node>>;

#[derive(Clone)]
pub struct Feed {
    name: String,
    folder: PathBuf,
}

impl FromStr for Feed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts =
            text.split_once('=').filter(|(name, folder)| !name.is_empty() && !folder.is_empty());
        parts
            .map(|(name, folder)| Self { name: name.into(), folder: folder.into() })
            .ok_or("expected NAME=DIR")
    }
}

/// Loads the feeds into the builder's sources, and gives each one's name and number of samples.
pub fn attach(mut builder: Builder, feeds: &[Feed]) -> Result<(Builder, Vec<(String, usize)>)> {
    let mut sizes: Vec<(String, usize)> = Vec::new();
    for Feed { name, folder } in feeds {
        if sizes.iter().any(|(earlier, _)| earlier == name) {
            return Err(Error::argument(format!("--feed {name} is given twice")));
        }
        let samples = load(folder)?;
        sizes.push((name.clone(), samples.len()));
        builder = builder.attach(
            name,
            ExternalSource::from_sample_fn(move |at| Ok(samples.get(at.index).cloned())),
        );
    }
    Ok((builder, sizes))
}

/// Fails if a source has no feed.
pub fn check_all_fed(pipeline: &Pipeline) -> Result<()> {
    let unfed = |name| {
        Err(Error::argument(format!(
            "the external source `{name}` has no data; pass --feed {name}=DIR"
        )))
    };
    pipeline.input_names().first().map_or(Ok(()), unfed)
}

fn load(folder: &Path) -> Result<Vec<Tensor>> {
    let listing =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.map_err(|error| Error::io("list", folder, error))?;
    let is_hidden = |path: &Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
            && !is_hidden(path)
    });
    if paths.is_empty() {
        return Err(Error::argument(format!("{} has no .npy files to feed", folder.display())));
    }
    paths.sort();
    npy::load(&paths)
}
