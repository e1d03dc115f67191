//! The files in a tar archive, as its headers or its index give them.

use std::io::{self, BufReader};
use std::path::Path;

use dali_core::{Error, Result};

use crate::readers::records::damaged;
use crate::readers::records::format::refuse_compressed;
use crate::storage::{Cursor, Source, Span};

pub const HEADER: u64 = 512;

/// A file that is part of a sample.
pub struct Member<'a> {
    /// Empty in an index of DALI's version 1.1.
    pub path: &'a [u8],
    pub extension: &'a [u8],
    pub span: Span,
    /// Whether a sample starts with it.
    pub is_first: bool,
}

/// The sample's key and the extension.
pub fn split_name(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let name = memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1);
    let dot = name + memchr::memchr(b'.', &path[name..]).filter(|&dot| dot > 0)?;
    Some((&path[..dot], &path[dot + 1..]))
}

/// Returns where the last file ends, which is beyond the end of an archive that is cut.
pub fn scan(source: &Source, visit: &mut dyn FnMut(Member<'_>)) -> Result<u64> {
    let (mut last_key, mut reached) = (Vec::new(), 0);
    let mut scan = || {
        let mut archive = tar::Archive::new(BufReader::with_capacity(1024, Cursor::new(source)));
        // A header wiped to zeros would otherwise pass for the end, and hide all after it.
        archive.set_ignore_zeros(true);
        for entry in archive.entries_with_seek()? {
            let entry = entry?;
            let span = Span { start: entry.raw_file_position(), len: entry.size() };
            reached = span.end();
            let (path, kind) = (entry.path_bytes(), entry.header().entry_type());
            if kind.is_gnu_sparse() {
                return Err(io::ErrorKind::Unsupported.into());
            }
            if let Some((key, extension)) = split_name(&path).filter(|_| kind.is_file()) {
                visit(Member { path: &path, extension, span, is_first: key != last_key });
                key.clone_into(&mut last_key);
            }
        }
        Ok::<_, io::Error>(())
    };
    match scan().map_err(io::Error::downcast) {
        Ok(()) => Ok(reached),
        Err(Ok(ours)) => Err(ours),
        Err(Err(error)) if error.kind() == io::ErrorKind::Unsupported => {
            Err(damaged("the archive holds a sparse file; write it without `--sparse`"))
        }
        Err(_) if reached == 0 => {
            refuse_compressed(source).and(Err(damaged("it is not a tar archive")))
        }
        Err(_) => Err(damaged(format!("the archive is damaged or cut after byte {reached}"))),
    }
}

pub fn truncated(source: &Source) -> Error {
    damaged(format!("the archive is truncated at byte {}", source.len))
}

/// An index has a line of version and count, and then a line for each sample. Ours has tabs between
/// the words, so that a name may have spaces.
pub fn parse_index(text: &str, path: &Path, visit: &mut dyn FnMut(Member<'_>)) -> Result<()> {
    let wrong = |line| damaged(format!("line {line} of {} is not valid", path.display()));
    let mut lines = text.trim_end().lines().map(|line| match line.contains('\t') {
        true => Vec::from_iter(line.split('\t')),
        false => Vec::from_iter(line.split_whitespace()),
    });
    let (words_per_file, count) = match lines.next().as_deref() {
        Some(&["v1.1", count]) => (3, count),
        Some(&["v1.2", count]) => (4, count),
        _ => return Err(wrong(1)),
    };
    if count.parse() != Ok(text.trim_end().lines().count() - 1) {
        return Err(damaged(format!("{} should list {count} samples", path.display())));
    }
    for (line, words) in (2..).zip(lines) {
        if words.is_empty() {
            return Err(wrong(line));
        }
        for (place, file) in words.chunks(words_per_file).enumerate() {
            let number = |place: usize| file.get(place)?.parse().ok();
            let (start, len) = number(1).zip(number(2)).ok_or_else(|| wrong(line))?;
            let path = file.get(3).map_or(&[][..], |path| path.as_bytes());
            visit(Member {
                path,
                extension: file[0].as_bytes(),
                span: Span { start, len },
                is_first: place == 0,
            });
        }
    }
    Ok(())
}

/// Fails unless the header before `span` is that of a file of its length.
pub fn check_header(source: &Source, span: Span) -> Result<()> {
    let mut header = [0; HEADER as usize];
    source.read_at(span.start.saturating_sub(HEADER), &mut header)?;
    // A length of 8 GiB or more is given elsewhere, and is too long for a sample.
    if tar::Header::from_byte_slice(&header).size().is_ok_and(|len| len == span.len) {
        return Ok(());
    }
    Err(damaged(format!(
        "the index has a file of {} bytes at byte {}, but the archive does not; is it the index of another shard?",
        span.len, span.start
    )))
}
