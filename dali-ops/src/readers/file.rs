use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use dali_core::{
    DType, Dataset, Error, ErrorKind, Layout, Node, Reader, Result, Rule, Sample, Seed, Tensor,
    declare,
};

use super::folders::{Filters, find_files, glob_set};

const MEDIA_FILES: [&str; 17] = [
    "*.jpg", "*.jpeg", "*.jfif", "*.png", "*.bmp", "*.gif", "*.tif", "*.tiff", "*.pnm", "*.ppm",
    "*.pgm", "*.pbm", "*.jp2", "*.webp", "*.flac", "*.ogg", "*.wav",
];

declare! {
    /// Reads files. The outputs are each file's bytes, and its `int32` label with shape `[1]`.
    ///
    /// With `file_root` alone, each folder in it is a class, numbered in the order of their names,
    /// and holds its files at any depth. Files beside those folders are left out, unless the folders
    /// hold none: a flat folder is one class. Hidden names and system clutter such as `__MACOSX` are
    /// ignored. Every file comes exactly once in every epoch.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let reader = FileReader::new().files(["Cargo.toml", "src/lib.rs"]).labels([7, 9]);
    /// for batch in reader.batches(2)? {
    ///     let [files, labels] = batch?;
    ///     assert!(files[0].bytes()?.starts_with(b"[package]"));
    ///     assert_eq!(labels.to_scalars::<i32>()?, [7, 9]);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct FileReader: Reader("readers.file", inputs: 0..=0) -> [Node; 2] {
        /// The folder of class folders, or the folder that `files` are relative to.
        file_root: Option<PathBuf>,
        /// The files to read, in place of a search.
        files: Option<Vec<PathBuf>>,
        /// The label of each of `files`. If absent, it is the file's place in the list.
        labels: Option<Vec<i64>> => Rule::new("within int32", |label| f64::from(label as i32) == label),
        /// Glob patterns for the names of the files to take in a search.
        file_filters: Vec<String> = MEDIA_FILES,
        /// Glob patterns for the names of the class folders to take in a search.
        dir_filters: Option<Vec<String>>,
        /// Makes the patterns tell upper case from lower.
        case_sensitive_filter: bool = false,
        /// Reads each epoch in a new order: a full permutation, fixed by the seed and the epoch.
        random_shuffle: bool = false,
        /// The same as `random_shuffle`.
        shuffle_after_epoch: bool = false,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl FileReader {
    fn filters(&self) -> Result<Filters> {
        let set = |name, patterns: &[String]| glob_set(name, patterns, self.case_sensitive_filter);
        let classes =
            self.dir_filters.as_deref().map(|patterns| set("dir_filters", patterns)).transpose()?;
        Ok(Filters { files: set("file_filters", &self.file_filters)?, classes })
    }
}

impl Reader for FileReader {
    fn check(&self) -> Result<()> {
        match (&self.files, &self.labels) {
            (None, _) if self.file_root.is_none() => {
                Err(Error::argument("`file_root` or `files` is required"))
            }
            (None, Some(_)) => Err(Error::argument("`labels` needs `files`")),
            (Some(files), _) if files.is_empty() => Err(Error::argument("`files` is empty")),
            (Some(files), Some(labels)) if files.len() != labels.len() => Err(Error::argument(
                format!("`labels` has {} values, but `files` has {}", labels.len(), files.len()),
            )),
            _ => self.filters().map(drop),
        }
    }

    fn shuffles(&self) -> bool {
        self.random_shuffle || self.shuffle_after_epoch
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let root = self.file_root.clone().unwrap_or_default();
        let label =
            |index: usize| self.labels.as_ref().map_or(index as i32, |labels| labels[index] as i32);
        let entries: Vec<_> = match &self.files {
            Some(files) => {
                files.iter().enumerate().map(|(index, file)| (file.clone(), label(index))).collect()
            }
            None => find_files(&root, &self.filters()?)?,
        };
        if entries.is_empty() {
            let (root, patterns) = (root.display(), self.file_filters.join(" "));
            let folders = if self.dir_filters.is_some() {
                " in a folder that matches `dir_filters`"
            } else {
                ""
            };
            return Err(Error::input(format!(
                "{root} has no file that matches `file_filters` ({patterns}){folders}"
            )));
        }
        Ok(Box::new(Files { root, entries }))
    }
}

struct Files {
    root: PathBuf,
    entries: Vec<(PathBuf, i32)>,
}

impl Dataset for Files {
    fn sample_count(&self) -> usize {
        self.entries.len()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(self.root.join(&self.entries[index].0))
    }

    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let (path, label) = &self.entries[index];
        Ok(vec![read_file(&self.root.join(path), sample)?, Tensor::new(&[1], &[*label])?])
    }
}

fn read_file(path: &Path, sample: &Sample<'_>) -> Result<Tensor> {
    let fail = |error| Error::io("read", path, error);
    // Opening a named pipe would wait for a writer, so look first.
    let metadata = path.metadata().map_err(fail)?;
    if !metadata.is_file() {
        return Err(Error::new(
            ErrorKind::Io,
            format!("cannot read {}: it is not a regular file", path.display()),
        ));
    }
    let mut bytes = sample.allocate(
        DType::U8,
        &[metadata.len().try_into().unwrap_or(usize::MAX)],
        Layout::NONE,
    )?;
    File::open(path).and_then(|mut file| file.read_exact(bytes.bytes_mut())).map_err(fail)?;
    Ok(bytes.freeze())
}
