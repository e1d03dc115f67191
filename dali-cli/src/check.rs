//! `dali check`: reads and decodes a whole data set.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::mpsc::channel;

use clap::{Args, value_parser};
use dali_ops::__internal::{is_folder, printable};
use dali_ops::prelude::*;

use crate::progress::Progress;
use crate::storage::Storage;

/// Longer lists are cut, unless `--all` is given.
const SHOWN: usize = 20;

#[derive(Args)]
pub struct Options {
    /// A folder of images, or a list of them, here or in a store
    folder_or_list: PathBuf,
    /// The folder that the list's paths are relative to [default: the list's own]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// The type of the list's labels
    #[arg(long, value_name = "TYPE", default_value = "int32")]
    label_dtype: DType,
    /// The number of labels on each line of the list
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(i64).range(1..))]
    labels_per_file: i64,
    /// List every class and ignored file, however many
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    storage: Storage,
}

#[derive(Default)]
struct Survey {
    /// Good files by label, if labels are classes.
    classes: BTreeMap<i64, usize>,
    /// Width and height.
    sizes: Vec<[u32; 2]>,
    path_hashes: HashSet<u64>,
    repeated: Vec<String>,
}

pub fn main(options: &Options) -> Result<String> {
    let storage = options.storage.options()?;
    let reader = match (&options.folder_or_list, &options.root) {
        (folder, None) if is_folder(folder, &storage)? => FileReader::new().file_root(folder),
        (list, None) => FileReader::new().file_list(list),
        (list, Some(root)) => FileReader::new().file_list(list).file_root(root),
    };
    let reader = reader
        .storage_options(storage)
        .label_dtype(options.label_dtype)
        .labels_per_file(options.labels_per_file);
    let graph = Graph::new();
    let [file, label] = graph.source(reader.clone());
    let size = file.apply(DecodeImage::new()).apply(map_samples("size", |sample| {
        let shape = sample.input(0).shape();
        Tensor::new(&[2], &[shape[1] as u32, shape[0] as u32])
    }));
    let (report_bad, bad) = channel();
    let builder = graph.pipeline([size, label]).batch_size(256).max_bad_samples(u64::MAX);
    let mut pipeline =
        builder.on_skip(move |error| _ = report_bad.send(describe(error))).build()?;

    let total = pipeline.epoch_size().unwrap_or(0);
    let (progress, mut survey, mut bad_files) =
        (Progress::start(Some(total as u64)), Survey::default(), Vec::new());
    for step in pipeline.epoch() {
        let ([sizes, labels], known_bad) = (step?, bad_files.len());
        sizes.iter().zip(&labels).try_for_each(|(size, label)| survey.add(size, label))?;
        bad_files.extend(bad.try_iter());
        progress.add(sizes.len() + bad_files.len() - known_bad);
    }
    bad_files.extend(bad.try_iter());
    drop(progress.finish("files"));

    let most = if options.all { usize::MAX } else { SHOWN };
    let ignored: Vec<String> =
        reader.ignored_files()?.iter().map(|path| path.display().to_string()).collect();
    let mut report = format!("files: {total}, of which {} are good\n", survey.sizes.len());
    survey.write_sizes(&mut report);
    write_list(&mut report, "classes", &survey.class_lines(&pipeline.class_names()), most);
    write_list(&mut report, "listed more than once", &survey.repeated, most);
    write_list(&mut report, "ignored files", &ignored, most);
    write_list(&mut report, "bad files", &bad_files, usize::MAX);
    if bad_files.is_empty() {
        return Ok(report);
    }
    crate::print(&report)?;
    Err(Error::input(format!("{} of {total} files are bad", bad_files.len())))
}

fn describe(error: &Error) -> String {
    format!("{}: {}", error.path().unwrap_or("?".as_ref()).display(), error.message())
}

fn write_list(report: &mut String, title: &str, lines: &[String], most: usize) {
    _ = writeln!(report, "{title}: {}", lines.len());
    lines.iter().take(most).for_each(|line| _ = writeln!(report, "  {}", printable(line, &[])));
    if lines.len() > most {
        _ = writeln!(report, "  and {} more; --all lists them", lines.len() - most);
    }
}

impl Survey {
    fn add(&mut self, size: &Tensor, label: &Tensor) -> Result<()> {
        self.sizes.extend(size.as_slice()?.as_chunks().0);
        if let Ok(class) = label.item::<i32>().map(i64::from).or_else(|_| label.item()) {
            *self.classes.entry(class).or_default() += 1;
        }
        let path = label.origin().path();
        if !self.path_hashes.insert(self.path_hashes.hasher().hash_one(path)) {
            self.repeated.extend(path.map(|path| path.display().to_string()));
        }
        Ok(())
    }

    fn write_sizes(&mut self, report: &mut String) {
        self.sizes
            .sort_unstable_by_key(|&[width, height]| (u64::from(width) * u64::from(height), width));
        if let Some(last) = self.sizes.len().checked_sub(1) {
            let [least, median, most] = [0, last / 2, last]
                .map(|at| format!("{}x{}", self.sizes[at][0], self.sizes[at][1]));
            _ = writeln!(report, "sizes: smallest {least}, median {median}, largest {most}");
        }
    }

    /// A named class with no good file is listed too.
    fn class_lines(&mut self, names: &[String]) -> Vec<String> {
        (0..names.len() as i64).for_each(|label| _ = self.classes.entry(label).or_default());
        let line = |(&label, count): (&i64, &usize)| match names.get(label as usize) {
            Some(name) => format!("{label} {name}: {count}"),
            None => format!("{label}: {count}"),
        };
        self.classes.iter().map(line).collect()
    }
}
