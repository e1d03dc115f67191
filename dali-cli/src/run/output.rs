//! The folder that `--out` fills.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Component, Path, PathBuf};

use dali_ops::{Batch, DType, Error, Layout, Result};
use serde_json::{Map, Value, json};

use crate::npy;

const SUMMARY: &str = "outputs.json";
const ORIGINS: &str = "samples.jsonl";

pub struct OutputFolder {
    root: PathBuf,
    outputs: Vec<Output>,
    origins: File,
    samples: u64,
}

struct Output {
    name: String,
    /// Its place among the pipeline's outputs.
    place: usize,
    kind: Option<(DType, Layout)>,
}

impl OutputFolder {
    /// Makes a folder for each output, and clears what an earlier run wrote after its first `kept`
    /// samples.
    pub fn create(root: &Path, names: &[&str], kept: u64) -> Result<Self> {
        names.iter().try_for_each(|name| check_name(name))?;
        let earlier: Value = fs::read(root.join(SUMMARY))
            .ok()
            .and_then(|text| serde_json::from_slice(&text).ok())
            .unwrap_or_default();
        let mut outputs = Vec::new();
        for (place, &name) in
            names.iter().enumerate().filter(|&(place, name)| !names[..place].contains(name))
        {
            let folder = root.join(name);
            fs::create_dir_all(&folder)
                .and_then(|()| clear(&folder, kept))
                .map_err(|error| Error::io("prepare", &folder, error))?;
            // A resumed run may have nothing left to write.
            let text = |key| earlier[name][key].as_str().filter(|_| kept > 0);
            let kind = text("dtype")
                .and_then(|dtype| dtype.parse().ok())
                .zip(text("layout").and_then(|layout| Layout::new(layout).ok()));
            outputs.push(Output { name: name.into(), place, kind });
        }
        let origins = open_origins(&root.join(ORIGINS), kept)
            .map_err(|error| Error::io("write", &root.join(ORIGINS), error))?;
        // The summary is written last, so a folder that has one is complete.
        _ = fs::remove_file(root.join(SUMMARY));
        Ok(Self { root: root.into(), outputs, origins, samples: kept })
    }

    pub fn write(&mut self, batches: &[Batch]) -> Result<()> {
        for output in &mut self.outputs {
            let batch = batches[output.place].cpu()?;
            output.kind = Some((batch.dtype(), batch.layout()));
            for (number, sample) in (self.samples..).zip(&batch) {
                npy::save(&self.root.join(&output.name).join(format!("{number:06}.npy")), sample)?;
            }
        }
        let named =
            batches.iter().find(|batch| batch[0].origin().path().is_some()).unwrap_or(&batches[0]);
        let line = |(number, origin): (u64, &dali_ops::Origin)| {
            let path = origin.path().map(Path::to_string_lossy);
            format!(
                "{}\n",
                json!({"sample": number, "path": path, "index": origin.index(), "padding": origin.is_padding()})
            )
        };
        let lines: String =
            (self.samples..).zip(named.iter().map(|sample| sample.origin())).map(line).collect();
        self.samples += named.len() as u64;
        self.origins
            .write_all(lines.as_bytes())
            .map_err(|error| Error::io("write", &self.root.join(ORIGINS), error))
    }

    pub fn finish(self) -> Result<()> {
        let describe = |Output { name, kind, .. }| {
            let (dtype, layout) =
                kind.map_or_else(Default::default, |(dtype, layout)| (Some(dtype.name()), layout));
            (name, json!({ "dtype": dtype, "layout": &*layout, "samples": self.samples }))
        };
        let summary = Value::Object(self.outputs.into_iter().map(describe).collect::<Map<_, _>>());
        let path = self.root.join(SUMMARY);
        fs::write(&path, format!("{summary:#}\n")).map_err(|error| Error::io("write", &path, error))
    }
}

/// The file, cut after its first `kept` lines.
fn open_origins(path: &Path, kept: u64) -> io::Result<File> {
    let file = File::options().create(true).read(true).append(true).open(path)?;
    let lines = BufReader::new(&file).split(b'\n').take(kept.try_into().unwrap_or(usize::MAX));
    let len = lines.map(|line| Ok(line?.len() as u64 + 1)).sum::<io::Result<u64>>()?;
    file.set_len(len.min(file.metadata()?.len())).map(|()| file)
}

fn check_name(name: &str) -> Result<()> {
    let is_one_name = matches!(Path::new(name).components().next(), Some(Component::Normal(first)) if first == name);
    if is_one_name && !name.contains('\\') && ![SUMMARY, ORIGINS].contains(&name) {
        return Ok(());
    }
    Err(Error::argument(format!(
        "the output `{name}` cannot name a folder inside --out; rename it"
    )))
}

/// Removes the samples numbered `first` and up, which would pass for this run's.
fn clear(folder: &Path, first: u64) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let name = entry?.file_name();
        let stem = name.to_str().and_then(|name| name.strip_suffix(".npy"));
        let digits =
            stem.filter(|stem| stem.len() >= 6 && stem.bytes().all(|byte| byte.is_ascii_digit()));
        if digits.is_some_and(|digits| digits.parse().is_ok_and(|number: u64| number >= first)) {
            fs::remove_file(folder.join(name))?;
        }
    }
    Ok(())
}
