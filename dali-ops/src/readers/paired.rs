use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dali_core::__internal::{Budget, Piece};
use dali_core::{
    DType, Dataset, Error, Node, Reader, Result, Sample, Sampling, Tensor, declare,
    sampling_arguments,
};
use unicode_normalization::UnicodeNormalization;

use super::file::MEDIA_FILES;
use super::files::Files;
use super::folders::{Filters, Found, find_files, glob_set};
use crate::readers::arguments::storage_arguments;
use crate::storage::Storage;

declare! {
    /// Reads files that belong together, such as an image and its mask. There is one output of bytes
    /// for each of `file_roots`.
    ///
    /// Files are partners if their paths under the roots are the same, apart from the extension and
    /// the root's suffix. A file with no partner, or with two, is an error.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::fs::write(folder.path().join("7.jpg"), "image")?;
    /// # std::fs::write(folder.path().join("7_mask.png"), "mask")?;
    /// let reader = PairedFilesReader::new().file_roots([folder.path(); 2]).suffixes(["", "_mask"]);
    /// for batch in reader.batches(1)? {
    ///     let [images, masks] = batch?;
    ///     assert_eq!((images[0].bytes()?, masks[0].bytes()?), (&b"image"[..], &b"mask"[..]));
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct PairedFilesReader: Reader("readers.paired_files", inputs: 0..=0) -> [Node; 2] {
        /// Two or more folders, which are searched at any depth. One may be given twice, if
        /// `suffixes` tell its files apart.
        file_roots: Option<Vec<PathBuf>>,
        /// For each root, what its files' names end in before the extension, such as `_mask`, or after
        /// it too, such as `_mask.png`. Its other files are left out.
        suffixes: Option<Vec<String>>,
        /// Glob patterns for the names of the files to take, in any letter case.
        file_filters: Vec<String> = MEDIA_FILES,
    } with sampling_arguments, storage_arguments
}

impl PairedFilesReader {
    fn roots(&self) -> &[PathBuf] {
        self.file_roots.as_deref().unwrap_or_default()
    }

    fn suffix(&self, side: usize) -> &str {
        self.suffixes.as_ref().map_or("", |suffixes| &suffixes[side])
    }

    /// What partners have in common, if the file at `path` is one of this side's.
    fn shared_name(&self, side: usize, path: &Path) -> Option<String> {
        // macOS decomposes accents in names, and other systems do not.
        let [whole, stem] = [path, &path.with_extension("")]
            .map(|it| it.to_string_lossy().nfc().collect::<String>());
        let without = |side: usize| {
            let suffix = self.suffix(side);
            let of_whole = || whole.strip_suffix(suffix).filter(|_| suffix.contains('.'));
            stem.strip_suffix(suffix).or_else(of_whole)
        };
        let fits_better = |other: usize| {
            self.roots()[other] == self.roots()[side]
                && self.suffix(other).len() > self.suffix(side).len()
                && without(other).is_some()
        };
        without(side).filter(|_| !(0..self.roots().len()).any(fits_better)).map(Into::into)
    }

    /// One side's files by their shared names.
    fn search(&self, storage: &Storage, side: usize) -> Result<BTreeMap<String, PathBuf>> {
        let filters =
            Filters { files: glob_set("file_filters", &self.file_filters, false)?, classes: None };
        let (root, mut named, mut twins) = (&self.roots()[side], BTreeMap::new(), None);
        find_files(storage, root, &filters, &mut |path, found| {
            if !matches!(found, Found::Filtered)
                && let Some(name) = self.shared_name(side, path)
                && let Some(twin) = named.insert(name, path.to_owned())
            {
                twins.get_or_insert([root.join(twin), root.join(path)]);
            }
        })?;
        Err(Error::input(match twins {
            Some([first, second]) => format!(
                "{} and {} would have the same partner; tell them apart with `suffixes`",
                first.display(),
                second.display()
            ),
            None if named.is_empty() => {
                format!("{} has no file that matches `file_filters` and `suffixes`", root.display())
            }
            None => return Ok(named),
        }))
    }

    fn check_partners(&self, sides: &[BTreeMap<String, PathBuf>]) -> Result<()> {
        for (side, other) in (1..sides.len()).flat_map(|side| [(0, side), (side, 0)]) {
            let mut lone = sides[side].iter().filter(|(name, _)| !sides[other].contains_key(*name));
            let Some((name, path)) = lone.next() else { continue };
            let (suffix, more) = (self.suffix(other), lone.count());
            return Err(Error::input(format!(
                "{} has no partner: there is no {}{suffix}{}{}",
                self.roots()[side].join(path).display(),
                self.roots()[other].join(name).display(),
                if suffix.contains('.') { "" } else { ".*" },
                if more > 0 { format!("; {more} more files have none") } else { String::new() },
            )));
        }
        Ok(())
    }
}

impl Reader for PairedFilesReader {
    fn check(&self) -> Result<()> {
        let (roots, suffixes) = (self.roots().len(), self.suffixes.as_ref().map(Vec::len));
        Err(Error::argument(match suffixes {
            _ if roots < 2 => format!("`file_roots` must have 2 or more folders, but has {roots}"),
            Some(count) if count != roots => {
                format!("`suffixes` has {count} values, but `file_roots` has {roots}")
            }
            _ => return glob_set("file_filters", &self.file_filters, false).map(drop),
        }))
    }

    fn output_count(&self) -> usize {
        self.roots().len().max(2)
    }

    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let storage = Storage::new(&self.storage_options)?;
        let sides = (0..self.roots().len()).map(|side| self.search(&storage, side));
        let sides = sides.collect::<Result<Vec<_>>>()?;
        self.check_partners(&sides)?;
        let files = |(root, named): (&PathBuf, &BTreeMap<String, PathBuf>)| {
            let mut files = Files::new(&storage, root.clone(), DType::I32, 0);
            named.values().for_each(|path| files.push(path));
            files
        };
        Ok(Box::new(Partners(self.roots().iter().zip(&sides).map(files).collect())))
    }
}

struct Partners(Vec<Files>);

impl Dataset for Partners {
    fn sample_count(&self) -> usize {
        self.0[0].sample_count()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.0[0].path(index)
    }

    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let read = |(side, files): (usize, &Files)| {
            Ok(files
                .read_file(index, side, sample)?
                .with_path(files.path(index).unwrap_or_default()))
        };
        self.0.iter().enumerate().map(read).collect()
    }

    fn budget(&self) -> Option<Budget> {
        self.0.iter().find_map(Files::budget)
    }

    fn fetch(&self, indices: &[usize]) -> Result<Piece> {
        Files::fetch_all(&self.0, indices[0])
    }

    fn identify(&self, index: usize, bytes: &mut Vec<u8>) {
        self.0.iter().for_each(|files| files.identify(index, bytes));
    }
}
