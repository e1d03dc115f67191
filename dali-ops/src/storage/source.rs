//! An open file, on this machine or not.

use std::borrow::Borrow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use dali_core::__internal::{Key, Unread};
use dali_core::{DType, Error, ErrorKind, Layout, Result, Sample, Tensor, TensorMut};

use super::{Storage, address};

/// Ranges that lie no further apart take one request, which costs more than the bytes between.
const MERGED_GAP: u64 = 32 << 10;
/// What a read outside the held parts fetches: the least after a jump, and more while reads follow near.
const LEAST_BUFFER: u64 = 256 << 10;
const NEAR: u64 = 1 << 20;
const MOST_BUFFER: u64 = 16 << 20;

/// A range of bytes in a file.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub start: u64,
    pub len: u64,
}

/// Bytes of a remote file, after their place in it.
type Part = (u64, Bytes);

pub(crate) struct Source {
    /// As it was given, but without secrets.
    pub path: PathBuf,
    pub len: u64,
    body: Body,
}

enum Body {
    Local(File, Storage),
    /// A file with no name, which goes when it is closed.
    Temporary(File),
    /// A sample of bytes on the host.
    Memory(Tensor),
    Remote {
        storage: Storage,
        url: Arc<str>,
        held: Vec<Part>,
        buffer: Mutex<Part>,
        outage: OnceLock<Error>,
    },
}

impl Span {
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.len)
    }
}

impl Source {
    pub(super) fn local(storage: &Storage, path: &Path) -> Result<Self> {
        let real = storage.resolve(path);
        // Opening a named pipe would wait for a writer, so look first.
        let open = || match real.metadata()? {
            metadata if metadata.is_file() => Ok((File::open(&real)?, metadata.len())),
            _ => Err(io::Error::other("it is not a regular file")),
        };
        let (file, len) = open().map_err(|error| Error::io("read", path, error))?;
        Ok(Self { path: path.into(), len, body: Body::Local(file, storage.clone()) })
    }

    pub(super) fn remote(storage: &Storage, url: &str, len: u64) -> Self {
        let (held, buffer, outage) = Default::default();
        let body = Body::Remote { storage: storage.clone(), url: url.into(), held, buffer, outage };
        Self { path: address::shown(url.into()), len, body }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.body, Body::Remote { .. })
    }

    pub(super) fn fetched(storage: &Storage, url: &str, bytes: Bytes) -> Self {
        let mut source = Self::remote(storage, url, bytes.len() as u64);
        if let Body::Remote { held, .. } = &mut source.body {
            held.push((0, bytes));
        }
        source
    }

    pub fn in_memory(bytes: Tensor) -> Self {
        let path = bytes.origin().path().map(PathBuf::from).unwrap_or_default();
        Self { path, len: bytes.len() as u64, body: Body::Memory(bytes) }
    }

    /// A local copy to read in any order, unpacked if it `is_gzip`.
    pub fn spooled(&self, is_gzip: bool) -> Result<Self> {
        let no_room = |error: io::Error| {
            let folder = std::env::temp_dir();
            Error::new(
                ErrorKind::Storage,
                format!("cannot keep a copy in {}, which TMPDIR sets: {error}", folder.display()),
            )
        };
        let mut reader: Box<dyn Read> = match is_gzip {
            true => Box::new(flate2::read::MultiGzDecoder::new(Cursor::new(self))),
            false => Box::new(Cursor::new(self)),
        };
        let (mut file, mut chunk, mut len) =
            (tempfile::tempfile().map_err(no_room)?, vec![0; 1 << 18], 0);
        loop {
            dali_core::__internal::check_interrupt()?;
            let count = reader.read(&mut chunk).map_err(|error| {
                error.downcast().unwrap_or_else(|error| {
                    Error::new(
                        ErrorKind::Decode,
                        format!("its gzip data is damaged or cut: {error}"),
                    )
                })
            })?;
            if count == 0 {
                return Ok(Self { path: self.path.clone(), len, body: Body::Temporary(file) });
            }
            io::Write::write_all(&mut file, &chunk[..count]).map_err(no_room)?;
            len += count as u64;
        }
    }

    /// Fetches `spans` of a remote file and keeps them. Returns how many bytes that took.
    pub fn hold(&mut self, mut spans: Vec<Span>) -> Result<u64> {
        let Body::Remote { storage, url, held, .. } = &mut self.body else { return Ok(0) };
        // One that is out of the file fails when it is read.
        spans.retain(|span| span.len > 0 && span.end() <= self.len);
        spans.sort_unstable_by_key(|span| span.start);
        spans.dedup_by(|next, merged| {
            let is_near = next.start <= merged.end() + MERGED_GAP;
            merged.len =
                if is_near { merged.len.max(next.end() - merged.start) } else { merged.len };
            is_near
        });
        let fetch = |number: usize| {
            Ok((
                spans[number].start,
                storage.0.remote.read(url, spans[number].start..spans[number].end())?,
            ))
        };
        *held = super::at_once(spans.len(), 4, fetch)?;
        Ok(spans.iter().map(|span| span.len).sum())
    }

    /// The span's length, if all of it is in the file.
    pub fn check(&self, span: Span) -> Result<usize> {
        match span.start.checked_add(span.len) {
            Some(end) if end <= self.len => Ok(span.len.try_into().unwrap_or(usize::MAX)),
            _ => Err(Error::new(
                ErrorKind::Decode,
                format!(
                    "the file is truncated: it has {} bytes, but should have {} more from byte {}",
                    self.len, span.len, span.start
                ),
            )),
        }
    }

    pub fn read_at(&self, start: u64, bytes: &mut [u8]) -> Result<()> {
        let span = Span { start, len: bytes.len() as u64 };
        self.check(span)?;
        match &self.body {
            Body::Local(file, _) | Body::Temporary(file) => read_exact_at(file, start, bytes)
                .map_err(|error| {
                    // It may have shrunk since it was opened.
                    let len = file.metadata().map_or(self.len, |it| it.len());
                    match len < span.end() {
                        true => Error::new(
                            ErrorKind::Decode,
                            format!(
                                "the file is truncated: it has {len} bytes, but had {}",
                                self.len
                            ),
                        ),
                        false => Error::io("read", &self.path, error),
                    }
                }),
            Body::Memory(all) => {
                all.bytes().map(|all| bytes.copy_from_slice(&all[start as usize..][..bytes.len()]))
            }
            Body::Remote { .. } => self.bytes(span).map(|part| bytes.copy_from_slice(&part)),
        }
    }

    /// The span's bytes, which are not copied if they have been fetched.
    pub fn bytes(&self, span: Span) -> Result<Bytes> {
        let len = self.check(span)?;
        let Body::Remote { storage, url, held, buffer, outage } = &self.body else {
            let mut bytes = vec![0; len];
            return self.read_at(span.start, &mut bytes).map(|()| bytes.into());
        };
        let within = |(start, bytes): &Part| {
            let offset = usize::try_from(span.start.checked_sub(*start)?).ok()?;
            (offset.checked_add(len)? <= bytes.len()).then(|| bytes.slice(offset..offset + len))
        };
        let before = held[..held.partition_point(|part| part.0 <= span.start)].last();
        let mut buffer = buffer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bytes) =
            before.and_then(within).or_else(|| within(&buffer)).or((len == 0).then(Bytes::new))
        {
            return Ok(bytes);
        }
        let buffered = buffer.1.len() as u64;
        let follows = (buffer.0..buffer.0 + buffered + NEAR).contains(&span.start);
        let wanted = (if follows { 8 * buffered } else { 0 }).clamp(LEAST_BUFFER, MOST_BUFFER);
        let range = span.start..self.len.min(span.start + wanted.max(span.len));
        let bytes =
            outage.get().map_or_else(|| storage.0.remote.read(url, range), |it| Err(it.clone()));
        *buffer = (span.start, bytes.inspect_err(|error| _ = outage.set(error.clone()))?);
        Ok(buffer.1.slice(..len))
    }

    /// The span's bytes, in memory that will be no output.
    pub fn load(&self, span: Span, sample: &Sample<'_>) -> Result<TensorMut> {
        let mut bytes = sample.scratch(DType::U8, &[self.check(span)?])?;
        self.read_at(span.start, bytes.bytes_mut())?;
        Ok(bytes)
    }

    /// The span's bytes as an output, which a cache may save reading.
    pub fn output(&self, span: Span, sample: &Sample<'_>) -> Result<Tensor> {
        let len = self.check(span)?;
        if let Body::Local(file, storage) = &self.body
            && len > 0
            && Unread::is_allowed(sample)
        {
            let stamp = || {
                Key::stamp(
                    &storage.resolve(&self.path),
                    &file.metadata().ok()?,
                    span.start..span.end(),
                )
            };
            let (storage, path) = (storage.clone(), self.path.clone());
            let read =
                move |bytes: &mut [u8]| Self::local(&storage, &path)?.read_at(span.start, bytes);
            return Unread::output(sample, span.len, stamp, read);
        }
        let mut bytes = sample.allocate(DType::U8, &[len], Layout::NONE)?;
        self.read_at(span.start, bytes.bytes_mut()).map(|()| bytes.freeze())
    }

    /// Why the store has failed it, which a library that reads it may not pass on.
    pub fn outage(&self) -> Option<Error> {
        if let Body::Remote { outage, .. } = &self.body { outage.get().cloned() } else { None }
    }

    /// Its first bytes, with zeros for those that it lacks.
    pub fn start<const N: usize>(&self) -> Result<[u8; N]> {
        let mut start = [0; N];
        self.read_at(0, &mut start[..self.len.min(N as u64) as usize]).map(|()| start)
    }
}

#[cfg(unix)]
fn read_exact_at(file: &File, start: u64, bytes: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, start)
}

#[cfg(windows)]
fn read_exact_at(file: &File, start: u64, bytes: &mut [u8]) -> io::Result<()> {
    let mut done = 0;
    while done < bytes.len() {
        match std::os::windows::fs::FileExt::seek_read(
            file,
            &mut bytes[done..],
            start + done as u64,
        )? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}

/// A place in a source, for libraries that read streams. Its errors hold ours.
pub(crate) struct Cursor<S> {
    source: S,
    at: u64,
}

impl<S> Cursor<S> {
    pub fn new(source: S) -> Self {
        Self { source, at: 0 }
    }
}

impl<S: Borrow<Source>> Read for Cursor<S> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let source = self.source.borrow();
        let len = source.len.saturating_sub(self.at).min(bytes.len() as u64);
        source
            .read_at(self.at.min(source.len), &mut bytes[..len as usize])
            .map_err(io::Error::other)?;
        self.at += len;
        Ok(len as usize)
    }
}

impl<S: Borrow<Source>> Seek for Cursor<S> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.source.borrow().len.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}
