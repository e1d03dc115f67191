//! Where the records of a data set lie in its files. No file stays open between reads.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use dali_core::__internal::{Key, Unread};
use dali_core::{DType, Dataset, Error, Layout, Result, Sample, Tensor, TensorMut};

use super::damaged;
use crate::readers::anchor::Anchor;

/// A range of bytes in a file.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u64,
    pub len: u64,
}

/// An open file.
pub(super) struct Source<'a> {
    pub file: File,
    pub path: &'a Path,
    pub len: u64,
    anchor: &'a Anchor,
}

impl<'a> Source<'a> {
    pub fn open(anchor: &'a Anchor, path: &'a Path) -> Result<Self> {
        let real = anchor.resolve(path);
        // Opening a named pipe would wait for a writer, so look first.
        let open = || match real.metadata()? {
            metadata if metadata.is_file() => Ok((File::open(&real)?, metadata.len())),
            _ => Err(io::Error::other("it is not a regular file")),
        };
        let (file, len) = open().map_err(|error| Error::io("read", path, error))?;
        Ok(Self { file, path, len, anchor })
    }

    /// The span's length, if all of it is in the file.
    pub fn check(&self, span: Span) -> Result<usize> {
        match span.start.checked_add(span.len) {
            Some(end) if end <= self.len => Ok(span.len.try_into().unwrap_or(usize::MAX)),
            _ => Err(damaged(format!(
                "the file is truncated: it has {} bytes, but should have {} more from byte {}",
                self.len, span.len, span.start
            ))),
        }
    }

    pub fn read_at(&self, start: u64, bytes: &mut [u8]) -> Result<()> {
        self.check(Span { start, len: bytes.len() as u64 })?;
        let mut file = &self.file;
        file.seek(SeekFrom::Start(start))
            .and_then(|_| file.read_exact(bytes))
            .map_err(|error| Error::io("read", self.path, error))
    }

    /// The span's bytes, in memory that will be no output.
    pub fn load(&self, span: Span, sample: &Sample<'_>) -> Result<TensorMut> {
        let mut bytes = sample.scratch(DType::U8, &[self.check(span)?])?;
        self.read_at(span.start, bytes.bytes_mut())?;
        Ok(bytes)
    }

    /// The span's bytes as an output, which a cache may save reading.
    pub fn output(&self, span: Span, sample: &Sample<'_>) -> Result<Tensor> {
        let (anchor, path) = (self.anchor.clone(), self.path.to_owned());
        let part = span.start..span.start + self.check(span)? as u64;
        let stamp =
            || Key::stamp(&self.anchor.resolve(self.path), &self.file.metadata().ok()?, part);
        let read = move |bytes: &mut [u8]| Source::open(&anchor, &path)?.read_at(span.start, bytes);
        Unread::output(sample, span.len, stamp, read)
    }

    /// Fails if the file starts as those of gzip, zlib, bzip2, xz or Zstandard do.
    pub fn refuse_compressed(&self) -> Result<()> {
        let mut start = [0; 3];
        match self.read_at(0, &mut start).map(|()| start) {
            Ok([0x1F, 0x8B, 8] | [0x78, 0x01 | 0x9C | 0xDA, _] | [b'B', b'Z', b'h'])
            | Ok([0xFD, b'7', b'z'] | [0x28, 0xB5, 0x2F]) => {
                Err(damaged("it is compressed, and so cannot be read in any order; decompress it"))
            }
            _ => Ok(()),
        }
    }
}

/// A kind of file that holds many records.
pub(super) trait Format: Send + Sync + 'static {
    /// The pieces of each record.
    fn spans_per_record(&self) -> usize {
        1
    }

    /// Appends the pieces of each record in the data set's file `number`.
    fn scan(&self, number: usize, source: &Source<'_>, spans: &mut Vec<Span>) -> Result<()>;

    fn read(&self, source: &Source<'_>, spans: &[Span], sample: &Sample<'_>)
    -> Result<Vec<Tensor>>;
}

/// The records of some files, in the order of the files.
pub(super) struct Records {
    anchor: Anchor,
    format: Box<dyn Format>,
    /// Each file, after the index of its first record.
    files: Vec<(usize, PathBuf)>,
    spans: Vec<Span>,
}

impl Records {
    pub fn open(format: Box<dyn Format>, paths: &[PathBuf]) -> Result<Box<dyn Dataset>> {
        let mut records =
            Self { anchor: Anchor::here(), format, files: Vec::new(), spans: Vec::new() };
        for (number, path) in paths.iter().enumerate() {
            records.files.push((records.sample_count(), path.clone()));
            let scanned = records.format.scan(
                number,
                &Source::open(&records.anchor, path)?,
                &mut records.spans,
            );
            scanned.map_err(|error| prefixed(path.display(), &error))?;
        }
        records.spans.shrink_to_fit();
        Ok(Box::new(records))
    }

    /// The record's file, its place in that, and its pieces.
    fn locate(&self, index: usize) -> (&Path, usize, &[Span]) {
        let (first, path) = &self.files[self.files.partition_point(|file| file.0 <= index) - 1];
        let count = self.format.spans_per_record();
        (path, index - first, &self.spans[index * count..][..count])
    }
}

impl Dataset for Records {
    fn sample_count(&self) -> usize {
        self.spans.len() / self.format.spans_per_record()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(self.locate(index).0.into())
    }

    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let (path, place, spans) = self.locate(index);
        Source::open(&self.anchor, path)
            .and_then(|source| self.format.read(&source, spans, sample))
            .map_err(|error| prefixed(format_args!("record {place}"), &error))
    }

    fn identify(&self, index: usize, bytes: &mut Vec<u8>) {
        let (path, _, spans) = self.locate(index);
        bytes.extend(path.file_name().unwrap_or_default().as_encoded_bytes());
        bytes.extend(spans.iter().flat_map(|span| span.len.to_le_bytes()));
    }
}

fn prefixed(prefix: impl std::fmt::Display, error: &Error) -> Error {
    Error::new(error.kind(), format!("{prefix}: {}", error.message()))
}

/// A sample of bytes, in pooled memory.
pub(super) fn byte_tensor(
    bytes: &[u8],
    shape: &[usize],
    layout: Layout,
    sample: &Sample<'_>,
) -> Result<Tensor> {
    let mut tensor = sample.allocate(DType::U8, shape, layout)?;
    tensor.bytes_mut().copy_from_slice(bytes);
    Ok(tensor.freeze())
}

/// The little-endian number of `N` bytes at `at`, if `bytes` is long enough.
pub(super) fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    let bytes: &[u8; N] = bytes.get(at..)?.first_chunk()?;
    Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}
