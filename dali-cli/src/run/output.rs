//! The folder that `--out` fills.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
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
    /// The number of the next sample.
    samples: u64,
    /// The earlier samples that went elsewhere, before a run was resumed into this folder.
    absent: u64,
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
        let (origins, present) = open_origins(&root.join(ORIGINS), kept)
            .map_err(|error| Error::io("write", &root.join(ORIGINS), error))?;
        // The summary is written last, so a folder that has one is complete.
        _ = fs::remove_file(root.join(SUMMARY));
        Ok(Self {
            root: root.into(),
            outputs,
            origins,
            samples: kept,
            absent: kept.saturating_sub(present),
        })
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
            (
                name,
                json!({ "dtype": dtype, "layout": &*layout, "samples": self.samples - self.absent }),
            )
        };
        let summary = Value::Object(self.outputs.into_iter().map(describe).collect::<Map<_, _>>());
        let path = self.root.join(SUMMARY);
        fs::write(&path, format!("{summary:#}\n")).map_err(|error| Error::io("write", &path, error))
    }
}

/// The file, cut before the sample numbered `kept`, and the samples that it then lists.
fn open_origins(path: &Path, kept: u64) -> io::Result<(File, u64)> {
    let text = fs::read(path).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(Vec::new()),
        _ => Err(error),
    })?;
    let is_kept = |line: &&[u8]| {
        let number =
            serde_json::from_slice::<Value>(line).ok().and_then(|it| it["sample"].as_u64());
        number.is_some_and(|number| number < kept)
    };
    let lines = text.split_inclusive(|&byte| byte == b'\n').take_while(is_kept);
    let (count, len) =
        lines.fold((0, 0), |(count, len), line| (count + 1, len + line.len() as u64));
    // Windows cannot shorten a file that is open for appending.
    let mut file = File::options().create(true).write(true).truncate(false).open(path)?;
    file.set_len(len).and_then(|()| file.seek(io::SeekFrom::End(0)))?;
    Ok((file, count))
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
