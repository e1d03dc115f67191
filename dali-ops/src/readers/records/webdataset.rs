use std::io::{BufReader, Seek};
use std::path::{Path, PathBuf};

use dali_core::__internal::{Unread, read_text};
use dali_core::{
    DType, Dataset, Error, Layout, Node, Reader, Result, Sample, Sampling, Tensor, choices,
    declare, sampling_arguments,
};

use super::index::{Format, Records, Source, Span};
use super::{check_paths, damaged, required};

/// Stands for a missing file. No file starts at 0, where the first header is.
const MISSING: Span = Span { start: 0, len: 0 };

choices! {
    /// What becomes of a WebDataset sample that has no file for an output.
    pub enum MissingComponent {
        /// The output is empty.
        Empty = "empty",
        /// The sample is no part of the data set.
        Skip = "skip",
        /// The sample fails.
        Error = "error",
    }
}

declare! {
    /// Reads WebDataset shards: uncompressed tar archives. There is an output for each entry of
    /// `ext`, with the contents of that file of the sample.
    ///
    /// A sample is a run of files whose paths agree up to the first dot of the name; the rest is a
    /// file's extension. Hidden names, names without a dot, folders and links are ignored.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let shards = WebDatasetReader::new().paths("tests/records/webdataset/0.tar");
    /// for batch in shards.ext(["jpg;png", "cls"]).with_outputs::<2>().batches(3)? {
    ///     let [files, classes] = batch?;
    ///     assert_eq!(DecodeImage::new().run(&files)?[0].shape(), [4, 6, 3]);
    ///     assert_eq!(classes[2].bytes()?, b"2");
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct WebDatasetReader: Reader("readers.webdataset", inputs: 0..=0) -> Vec<Node> {
        /// The archives. Required.
        paths: Option<Vec<PathBuf>>,
        /// For each output, its extensions with `;` between them. It takes the first file that has
        /// one of them. Required.
        ext: Option<Vec<String>>,
        /// For each archive, the index that DALI's `wds2idx` wrote. If absent, the archives'
        /// headers are read when the pipeline is built.
        index_paths: Option<Vec<PathBuf>>,
        /// For each output, the type that its bytes are read as. If absent, all are `uint8`.
        dtypes: Option<Vec<DType>>,
        /// What becomes of a sample that has no file for an output.
        missing_component_behavior: MissingComponent = MissingComponent::Empty,
        /// Makes `ext` tell upper case from lower.
        case_sensitive_extensions: bool = true,
    } with sampling_arguments
}

impl Reader for WebDatasetReader {
    fn check(&self) -> Result<()> {
        check_paths(("paths", &self.paths), ("index_paths", &self.index_paths))?;
        let outputs = required("ext", &self.ext)?.len();
        match &self.dtypes {
            Some(dtypes) if dtypes.len() != outputs => Err(Error::argument(format!(
                "`dtypes` has {} values, but `ext` has {outputs}",
                dtypes.len()
            ))),
            _ => Ok(()),
        }
    }

    fn output_count(&self) -> usize {
        self.extensions().len()
    }

    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        Records::open(Box::new(self.clone()), required("paths", &self.paths)?)
    }
}

impl WebDatasetReader {
    fn extensions(&self) -> &[String] {
        self.ext.as_deref().unwrap_or_default()
    }

    fn start_sample(&self, spans: &mut Vec<Span>) {
        spans.resize(spans.len() + self.output_count(), MISSING);
    }

    /// Gives a file of the last sample to the outputs that want it.
    fn assign(&self, extension: &[u8], file: Span, spans: &mut [Span]) {
        let matches = |wanted: &str| match self.case_sensitive_extensions {
            true => wanted.as_bytes() == extension,
            false => wanted.as_bytes().eq_ignore_ascii_case(extension),
        };
        for (span, wanted) in spans.iter_mut().rev().zip(self.extensions().iter().rev()) {
            if span.start == MISSING.start && wanted.split(';').any(matches) {
                *span = file;
            }
        }
    }

    fn scan_archive(&self, source: &Source<'_>, spans: &mut Vec<Span>) -> Result<()> {
        let (mut last_key, mut reached) = (Vec::new(), 0);
        let mut scan = || {
            (&source.file).rewind()?;
            let mut archive = tar::Archive::new(BufReader::with_capacity(1024, &source.file));
            // A header wiped to zeros would otherwise pass for the end, and hide all after it.
            archive.set_ignore_zeros(true);
            for entry in archive.entries_with_seek()? {
                let entry = entry?;
                let file = Span { start: entry.raw_file_position(), len: entry.size() };
                reached = file.start.saturating_add(file.len);
                let (path, kind) = (entry.path_bytes(), entry.header().entry_type());
                if kind.is_gnu_sparse() {
                    return Err(std::io::ErrorKind::Unsupported.into());
                }
                if let Some((key, extension)) = split_name(&path).filter(|_| kind.is_file()) {
                    if key != last_key {
                        key.clone_into(&mut last_key);
                        self.start_sample(spans);
                    }
                    self.assign(extension, file, spans);
                }
            }
            Ok::<_, std::io::Error>(())
        };
        match scan() {
            // A cut in a file that is wanted fails that sample. Any other must not go unseen.
            Ok(())
                if reached > source.len && spans.iter().all(|&span| source.check(span).is_ok()) =>
            {
                Err(damaged(format!("the archive is truncated at byte {}", source.len)))
            }
            Ok(()) => Ok(()),
            Err(error) if error.raw_os_error().is_some() => Err(error.into()),
            Err(error) if error.kind() == std::io::ErrorKind::Unsupported => {
                Err(damaged("the archive holds a sparse file; write it without `--sparse`"))
            }
            Err(_) if reached == 0 => {
                source.refuse_compressed().and(Err(damaged("it is not a tar archive")))
            }
            Err(_) => Err(damaged(format!("the archive is damaged or cut after byte {reached}"))),
        }
    }

    /// An index has a line of version and count, and then a line for each sample.
    fn read_index(&self, path: &Path, spans: &mut Vec<Span>) -> Result<()> {
        let text = read_text(path)?;
        let wrong = |line| damaged(format!("line {line} of {} is not valid", path.display()));
        let mut lines = text.trim_end().lines().map(|line| Vec::from_iter(line.split_whitespace()));
        let (words_per_file, count) = match lines.next().as_deref() {
            Some(&["v1.1", count]) => (3, count),
            Some(&["v1.2", count]) => (4, count),
            _ => return Err(wrong(1)),
        };
        if count.parse() != Ok(lines.clone().count()) {
            return Err(damaged(format!("{} should list {count} samples", path.display())));
        }
        for (line, words) in (2..).zip(lines) {
            self.start_sample(spans);
            for file in words.chunks(words_per_file) {
                let number = |place: usize| file.get(place)?.parse().ok();
                let (start, len) = number(1).zip(number(2)).ok_or_else(|| wrong(line))?;
                self.assign(file[0].as_bytes(), Span { start, len }, spans);
            }
        }
        Ok(())
    }
}

/// The sample's key and the extension.
fn split_name(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let name = memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1);
    let dot = name + memchr::memchr(b'.', &path[name..]).filter(|&dot| dot > 0)?;
    Some((&path[..dot], &path[dot + 1..]))
}

impl Format for WebDatasetReader {
    fn spans_per_record(&self) -> usize {
        self.output_count()
    }

    fn scan(&self, number: usize, source: &Source<'_>, spans: &mut Vec<Span>) -> Result<()> {
        let mut found = Vec::new();
        match &self.index_paths {
            Some(indices) => self.read_index(&indices[number], &mut found)?,
            None => self.scan_archive(source, &mut found)?,
        }
        let skips = self.missing_component_behavior == MissingComponent::Skip;
        // A sample at a cut stays, to report it.
        let stays = |files: &&[Span]| {
            !skips
                || files.iter().all(|file| file.start != MISSING.start)
                || files.iter().any(|&file| source.check(file).is_err())
        };
        spans.extend(found.chunks(self.output_count()).filter(stays).flatten());
        Ok(())
    }

    fn read(
        &self,
        source: &Source<'_>,
        spans: &[Span],
        sample: &Sample<'_>,
    ) -> Result<Vec<Tensor>> {
        let read = |(output, (&span, extension)): (usize, (&Span, &String))| {
            let dtype = self.dtypes.as_ref().map_or(DType::U8, |dtypes| dtypes[output]);
            let len = source.check(span)?;
            if span.start == MISSING.start
                && self.missing_component_behavior == MissingComponent::Error
            {
                return Err(Error::input(format!("it has no file with the extension {extension}")));
            }
            if len % dtype.size() != 0 {
                return Err(Error::input(format!(
                    "its {extension} file has {len} bytes, which is no whole number of {dtype} values"
                )));
            }
            if dtype == DType::U8 && len > 0 && Unread::is_allowed(sample) {
                return source.output(span, sample);
            }
            let mut tensor = sample.allocate(dtype, &[len / dtype.size()], Layout::NONE)?;
            source.read_at(span.start, tensor.bytes_mut())?;
            super::make_valid(dtype, tensor.bytes_mut());
            Ok(tensor.freeze())
        };
        spans.iter().zip(self.extensions()).enumerate().map(read).collect()
    }
}
