//! The folder that `--out` fills.

use std::fs;
use std::path::{Component, Path, PathBuf};

use dali_ops::{Batch, DType, Error, Layout, Result};
use serde_json::{Map, Value, json};

use crate::npy;

const SUMMARY: &str = "outputs.json";

pub struct OutputFolder {
    root: PathBuf,
    outputs: Vec<Output>,
}

struct Output {
    name: String,
    /// Its place among the pipeline's outputs.
    place: usize,
    kind: Option<(DType, Layout)>,
    samples: usize,
}

impl OutputFolder {
    /// Makes a folder for each output, and clears what an earlier run wrote there.
    pub fn create(root: &Path, names: &[&str]) -> Result<Self> {
        names.iter().try_for_each(|name| check_name(name))?;
        let mut outputs = Vec::new();
        for (place, &name) in
            names.iter().enumerate().filter(|&(place, name)| !names[..place].contains(name))
        {
            let folder = root.join(name);
            fs::create_dir_all(&folder)
                .and_then(|()| clear(&folder))
                .map_err(|error| Error::io("prepare", &folder, error))?;
            outputs.push(Output { name: name.into(), place, kind: None, samples: 0 });
        }
        // The summary is written last, so a folder that has one is complete.
        _ = fs::remove_file(root.join(SUMMARY));
        Ok(Self { root: root.into(), outputs })
    }

    pub fn write(&mut self, batches: &[Batch]) -> Result<()> {
        for output in &mut self.outputs {
            let batch = &batches[output.place].cpu()?;
            output.kind.get_or_insert((batch.dtype(), batch.layout()));
            for sample in batch {
                npy::save(
                    &self.root.join(&output.name).join(format!("{:06}.npy", output.samples)),
                    sample,
                )?;
                output.samples += 1;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let describe = |Output { name, kind, samples, .. }| {
            let (dtype, layout) =
                kind.map_or_else(Default::default, |(dtype, layout)| (Some(dtype.name()), layout));
            (name, json!({ "dtype": dtype, "layout": &*layout, "samples": samples }))
        };
        let summary = Value::Object(self.outputs.into_iter().map(describe).collect::<Map<_, _>>());
        let path = self.root.join(SUMMARY);
        fs::write(&path, format!("{summary:#}\n")).map_err(|error| Error::io("write", &path, error))
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_one_name = matches!(Path::new(name).components().next(), Some(Component::Normal(first)) if first == name);
    if is_one_name && !name.contains('\\') && name != SUMMARY {
        return Ok(());
    }
    Err(Error::argument(format!(
        "the output `{name}` cannot name a folder inside --out; rename it"
    )))
}

/// Removes numbered samples, which would pass for this run's.
fn clear(folder: &Path) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let name = entry?.file_name();
        let stem = name.to_str().and_then(|name| name.strip_suffix(".npy"));
        if stem
            .is_some_and(|stem| stem.len() >= 6 && stem.bytes().all(|byte| byte.is_ascii_digit()))
        {
            fs::remove_file(folder.join(name))?;
        }
    }
    Ok(())
}
