//! A data set of files with labels, stored compactly enough for tens of millions.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use dali_core::__internal::{Budget, Key, Piece, Unread, warn};
use dali_core::{DType, Dataset, Error, Result, Sample, Tensor};
use unicode_normalization::UnicodeNormalization;

use crate::storage::{Source, Span, Storage, address, missing};

/// Each file's labels, as the elements of its tensor.
pub(crate) struct Labels {
    pub dtype: DType,
    pub per_file: usize,
    pub bytes: Vec<u8>,
}

pub(crate) struct Files {
    pub storage: Storage,
    is_remote: bool,
    root: PathBuf,
    /// The paths from `root`, end to end.
    paths: String,
    ends: Vec<usize>,
    /// The few paths that are not Unicode, by their index. They are empty in `paths`.
    odd_paths: Vec<(usize, PathBuf)>,
    pub labels: Labels,
    pub class_names: Vec<String>,
}

impl Labels {
    /// Adds a whole number, unless the type cannot hold it.
    pub fn push_integer(&mut self, label: i64) -> bool {
        match self.dtype {
            DType::I64 => self.bytes.extend(label.to_ne_bytes()),
            DType::I32 if i32::try_from(label).is_ok() => {
                self.bytes.extend((label as i32).to_ne_bytes())
            }
            _ => return self.push_float(label as f64),
        }
        true
    }

    /// Adds a number, unless the type is no float or cannot hold it.
    pub fn push_float(&mut self, label: f64) -> bool {
        match self.dtype {
            DType::F32 if (label as f32).is_finite() => {
                self.bytes.extend((label as f32).to_ne_bytes())
            }
            DType::F64 if label.is_finite() => self.bytes.extend(label.to_ne_bytes()),
            _ => return false,
        }
        true
    }

    fn of(&self, index: usize) -> &[u8] {
        let len = self.per_file * self.dtype.size();
        &self.bytes[index * len..][..len]
    }
}

impl Files {
    pub fn new(storage: &Storage, root: PathBuf, dtype: DType, per_file: usize) -> Self {
        let (paths, ends, odd_paths, class_names, bytes) = Default::default();
        Self {
            storage: storage.clone(),
            is_remote: address::is_remote(&root),
            root,
            paths,
            ends,
            odd_paths,
            labels: Labels { dtype, per_file, bytes },
            class_names,
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Warns of names that are likely one class, typed in two ways.
    pub fn name_classes(&mut self, names: Vec<String>) {
        let mut seen = HashMap::new();
        let mut twins = names.iter().filter_map(|name| {
            Some((seen.insert(name.nfc().collect::<String>().to_lowercase(), name)?, name))
        });
        if let Some((one, other)) = twins.next() {
            let count = 1 + twins.count();
            warn(format_args!(
                "classes whose names differ only in case or in the form of an accent are kept apart: {count}, such as {one:?} and {other:?}"
            ));
        }
        self.class_names = names;
    }

    /// Adds a file, whose labels the caller adds.
    pub fn push(&mut self, path: &Path) {
        self.is_remote |= address::is_remote(path);
        match path.to_str() {
            Some(text) => self.paths += text,
            None => self.odd_paths.push((self.ends.len(), path.into())),
        }
        self.ends.push(self.paths.len());
    }

    /// The file's path, with any secrets.
    pub fn address(&self, index: usize) -> PathBuf {
        address::join(&self.root, self.relative_path(index))
    }

    /// Fetches the remote ones among each of the `sides`' files at `index`.
    pub fn fetch_all(sides: &[Self], index: usize) -> Result<Piece> {
        let fetch = |files: &Self| {
            let path = Some(files.address(index)).filter(|path| address::is_remote(path));
            path.map(|path| files.storage.open_whole(&path)).transpose()
        };
        let sources: Vec<Option<Source>> = sides.iter().map(fetch).collect::<Result<_>>()?;
        Ok(Piece {
            bytes: sources.iter().flatten().map(|it| it.len).sum(),
            data: Box::new(sources),
        })
    }

    /// `side` is the place of these files among those that were fetched together.
    pub fn with_open<T>(
        &self,
        index: usize,
        side: usize,
        sample: &Sample<'_>,
        work: impl FnOnce(&Source) -> Result<T>,
    ) -> Result<T> {
        match sample.piece::<Vec<Option<Source>>>().and_then(|sources| sources[side].as_ref()) {
            Some(source) => work(source),
            None => work(&self.storage.open_whole(&self.address(index))?),
        }
    }

    pub fn read_file(&self, index: usize, side: usize, sample: &Sample<'_>) -> Result<Tensor> {
        let (relative, shown) = (self.relative_path(index), self.address(index));
        if address::is_remote(&shown) {
            return self.with_open(index, side, sample, |it| {
                it.output(Span { start: 0, len: it.len }, sample)
            });
        }
        let fail = move |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => missing(&shown),
            _ => Error::io("read", &shown, error),
        };
        // Opening a named pipe would wait for a writer, so look first.
        let (path, metadata) =
            locate(&self.storage.resolve(&self.root), relative).map_err(&fail)?;
        if !metadata.is_file() {
            return Err(fail(io::Error::other("it is not a regular file")));
        }
        let (len, same_path) = (metadata.len(), path.clone());
        let read = move |bytes: &mut [u8]| {
            File::open(&path).and_then(|mut file| file.read_exact(bytes)).map_err(&fail)
        };
        Unread::output(sample, len, || Key::stamp(&same_path, &metadata, 0..len), read)
    }

    pub fn relative_path(&self, index: usize) -> &Path {
        match self.odd_paths.binary_search_by_key(&index, |(index, _)| *index) {
            Ok(found) => &self.odd_paths[found].1,
            Err(_) => self.paths
                [index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
                .as_ref(),
        }
    }
}

impl Dataset for Files {
    fn sample_count(&self) -> usize {
        self.ends.len()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(address::shown(self.address(index)))
    }

    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let labels =
            Tensor::from_bytes(self.labels.dtype, &[self.labels.per_file], self.labels.of(index))?;
        Ok(vec![self.read_file(index, 0, sample)?, labels])
    }

    fn class(&self, index: usize) -> Option<i64> {
        let bytes = self.labels.of(index);
        match self.labels.dtype {
            DType::I32 => bytes.try_into().ok().map(|bytes| i32::from_ne_bytes(bytes).into()),
            DType::I64 => bytes.try_into().ok().map(i64::from_ne_bytes),
            _ => None,
        }
    }

    fn length(&self, index: usize) -> Option<f32> {
        // A file that cannot be opened fails when it is read.
        let size = || self.storage.open(&self.address(index)).map_or(0.0, |file| file.len as f32);
        (!self.is_remote).then(size)
    }

    fn class_names(&self) -> Vec<String> {
        self.class_names.clone()
    }

    fn identify(&self, index: usize, bytes: &mut Vec<u8>) {
        // An absolute path changes when the data moves, so only its end counts.
        let path = address::unsigned(self.relative_path(index));
        for part in path.iter().rev().take(if path.is_absolute() || address::is_remote(path) {
            2
        } else {
            usize::MAX
        }) {
            bytes.extend(part.as_encoded_bytes().iter().chain(b"/"));
        }
        bytes.extend(self.labels.of(index));
    }

    fn budget(&self) -> Option<Budget> {
        self.is_remote.then(|| self.storage.budget(true))
    }

    fn fetch(&self, indices: &[usize]) -> Result<Piece> {
        Self::fetch_all(std::slice::from_ref(self), indices[0])
    }
}

/// The file at `relative`. macOS decomposes accents in names and other systems do not, so a list
/// from one may not spell the files of another.
pub(super) fn locate(root: &Path, relative: &Path) -> io::Result<(PathBuf, std::fs::Metadata)> {
    let look = |relative: &Path| {
        let path = root.join(relative);
        path.metadata().map(|metadata| (path, metadata))
    };
    look(relative).or_else(|error| match relative.to_str().filter(|text| !text.is_ascii()) {
        Some(text) => look(text.nfc().collect::<String>().as_ref())
            .or_else(|_| look(text.nfd().collect::<String>().as_ref()))
            .or(Err(error)),
        None => Err(error),
    })
}
