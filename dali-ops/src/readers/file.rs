use std::path::{Path, PathBuf};

use dali_core::__internal::warn;
use dali_core::{
    DType, Dataset, Error, Node, Reader, Result, Rule, Sampling, declare, sampling_arguments,
};

use super::files::Files;
use super::folders::{Filters, Found, find_files, glob_set};
use super::list::read_list;
use crate::readers::arguments::storage_arguments;
use crate::storage::{Storage, address};

pub(super) const MEDIA_FILES: [&str; 18] = [
    "*.jpg", "*.jpeg", "*.jfif", "*.png", "*.bmp", "*.gif", "*.tif", "*.tiff", "*.pnm", "*.ppm",
    "*.pgm", "*.pbm", "*.jp2", "*.webp", "*.flac", "*.mp3", "*.ogg", "*.wav",
];

/// These decode too. As defaults they would change the samples of existing programs and checkpoints.
const OTHER_MEDIA: [&str; 9] = ["avif", "j2k", "jpx", "opus", "m4a", "aif", "aiff", "sph", "rf64"];

declare! {
    /// Reads files. The outputs are each file's bytes, and its label with shape `[1]`.
    ///
    /// With `file_root` alone, each folder in it is a class, numbered in the order of their names,
    /// and holds its files at any depth. A flat folder is one class. Files beside class folders are
    /// left out with a warning. Hidden names and system clutter such as `__MACOSX` are ignored.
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
        /// The folder of class folders, or the folder that `files` and the paths in `file_list` are
        /// relative to.
        file_root: Option<PathBuf>,
        /// A text or CSV file with a path and its label on each line, in place of a search. Without
        /// `file_root`, the paths are relative to its folder.
        file_list: Option<PathBuf>,
        /// The files to read, in place of a search.
        files: Option<Vec<PathBuf>>,
        /// The labels of `files`. If absent, a file's label is its place in the list.
        labels: Option<Vec<i64>>,
        /// The labels' type: `int32`, `int64`, `float32` or `float64`.
        label_dtype: DType = DType::I32,
        /// The number of labels that each file has in `file_list` or `labels`.
        labels_per_file: i64 = 1 => Rule::POSITIVE,
        /// Glob patterns for the names of the files to take in a search.
        file_filters: Vec<String> = MEDIA_FILES,
        /// Glob patterns for the names of the class folders to take in a search.
        dir_filters: Option<Vec<String>>,
        /// Makes the patterns tell upper case from lower.
        case_sensitive_filter: bool = false,
    } with sampling_arguments, storage_arguments
}

impl FileReader {
    /// The files under `file_root` that a search leaves out, apart from hidden ones and clutter.
    /// With `files` or `file_list` there is no search, and so there are none.
    pub fn ignored_files(&self) -> Result<Vec<PathBuf>> {
        let mut ignored = Vec::new();
        if let (Some(root), None, None) = (&self.file_root, &self.files, &self.file_list) {
            find_files(
                &Storage::new(&self.storage_options)?,
                root,
                &self.filters()?,
                &mut |path, found| {
                    ignored.extend(
                        (!matches!(found, Found::InClass(_))).then(|| address::join(root, path)),
                    )
                },
            )?;
        }
        Ok(ignored)
    }

    pub(super) fn find(&self) -> Result<Files> {
        let beside_list = self.file_list.as_deref().map(address::parent);
        let root = self.file_root.clone().or(beside_list).unwrap_or_default();
        let storage = Storage::new(&self.storage_options)?;
        let mut files =
            Files::new(&storage, root.clone(), self.label_dtype, self.labels_per_file as usize);
        match (&self.files, &self.file_list) {
            (Some(paths), _) => self.take(paths, &mut files)?,
            (_, Some(list)) => read_list(list, &mut files)?,
            _ => self.search(&root, &mut files)?,
        }
        Ok(files)
    }

    fn filters(&self) -> Result<Filters> {
        let set = |name, patterns: &[String]| glob_set(name, patterns, self.case_sensitive_filter);
        let classes =
            self.dir_filters.as_deref().map(|patterns| set("dir_filters", patterns)).transpose()?;
        Ok(Filters { files: set("file_filters", &self.file_filters)?, classes })
    }

    fn take(&self, paths: &[PathBuf], files: &mut Files) -> Result<()> {
        paths.iter().for_each(|path| files.push(path));
        let labels = self.labels.clone().unwrap_or_else(|| (0..paths.len() as i64).collect());
        match labels.into_iter().find(|&label| !files.labels.push_integer(label)) {
            Some(label) => Err(Error::argument(format!(
                "`labels` has {label}, which does not fit `label_dtype` {}",
                self.label_dtype
            ))),
            None => Ok(()),
        }
    }

    fn search(&self, root: &Path, files: &mut Files) -> Result<()> {
        let (mut strays, mut others) = (0, 0);
        let is_media = |path: &Path| {
            path.extension()
                .is_some_and(|end| OTHER_MEDIA.iter().any(|it| end.eq_ignore_ascii_case(it)))
        };
        let classes =
            find_files(&files.storage.clone(), root, &self.filters()?, &mut |path, found| {
                match found {
                    Found::InClass(label) => {
                        files.push(path);
                        files.labels.push_integer(label.into());
                    }
                    Found::BesideClasses => strays += 1,
                    Found::Filtered => others += usize::from(is_media(path)),
                }
            })?;
        files.name_classes(classes);
        let root = root.display();
        if files.sample_count() == 0 {
            let patterns = self.file_filters.join(" ");
            let folders =
                self.dir_filters.as_ref().map_or("", |_| " in a folder that matches `dir_filters`");
            return Err(Error::input(format!(
                "{root} has no file that matches `file_filters` ({patterns}){folders}"
            )));
        }
        if others > 0 && self.file_filters == MEDIA_FILES && self.dir_filters.is_none() {
            warn(format_args!(
                "images or sounds in {root} that the default `file_filters` leave out: {others}; name their kinds there"
            ));
        }
        if strays > 0 && self.dir_filters.is_none() {
            warn(format_args!(
                "files in {root} that are in no class folder are left out: {strays}"
            ));
        }
        Ok(())
    }
}

impl Reader for FileReader {
    fn check(&self) -> Result<()> {
        let per_file = self.labels_per_file as usize;
        Err(Error::argument(match (&self.files, &self.labels, &self.file_list) {
            _ if ![DType::I32, DType::I64, DType::F32, DType::F64].contains(&self.label_dtype) => {
                format!(
                    "`label_dtype` must be int32, int64, float32 or float64, but is {}",
                    self.label_dtype
                )
            }
            (None, _, None) if self.file_root.is_none() => {
                "`file_root`, `file_list` or `files` is required".into()
            }
            (Some(_), _, Some(_)) => "`files` and `file_list` cannot be used together".into(),
            (None, Some(_), _) => "`labels` needs `files`".into(),
            (Some(files), ..) if files.is_empty() => "`files` is empty".into(),
            (Some(files), Some(labels), _)
                if files.len().checked_mul(per_file) != Some(labels.len()) =>
            {
                format!(
                    "`labels` has {} values, but `files` has {} and `labels_per_file` is {per_file}",
                    labels.len(),
                    files.len()
                )
            }
            (_, None, None) if per_file > 1 => {
                "`labels_per_file` needs `file_list` or `labels`".into()
            }
            _ => return self.filters().map(drop),
        }))
    }

    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        Ok(Box::new(self.find()?))
    }
}
