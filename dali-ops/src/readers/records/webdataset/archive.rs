//! The files in a tar archive, as its headers or its index give them.

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::path::Path;

use dali_core::__internal::warn;
use dali_core::{Error, Result};

use crate::readers::records::damaged;
use crate::readers::records::format::refuse_compressed;
use crate::storage::{Cursor, Source, Span};

pub const HEADER: u64 = 512;
/// No file starts at 0, where the first header is.
pub const NOWHERE: Span = Span { start: 0, len: 0 };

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

struct Entry {
    path: Vec<u8>,
    span: Span,
}

/// Visits the files of `runs` sample by sample. A run joins an earlier sample of its key, as in an
/// archive that is not sorted, unless that already has one of its extensions.
fn visit_samples<'a>(
    runs: impl Iterator<Item = Vec<Member<'a>>>,
    visit: &mut dyn FnMut(Member<'_>),
) {
    let (mut samples, mut places) = (Vec::<Vec<Member<'_>>>::new(), HashMap::new());
    for run in runs {
        let key = split_name(run[0].path).map(|(key, _)| key);
        let completes = |&place: &usize| {
            samples[place].iter().all(|old| run.iter().all(|new| new.extension != old.extension))
        };
        match key.and_then(|key| places.get(key).copied()).filter(completes) {
            Some(place) => samples[place].extend(run),
            None => {
                places.extend(key.map(|key| (key, samples.len())));
                samples.push(run);
            }
        }
    }
    for (place, member) in samples.into_iter().flat_map(|sample| sample.into_iter().enumerate()) {
        visit(Member { is_first: place == 0, ..member });
    }
}

/// `path` with no `.` or `..`.
fn normalized(path: &[u8]) -> Vec<u8> {
    let mut parts = Vec::new();
    for part in path.split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." if parts.last().is_some_and(|last| *last != b"..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join(&b'/')
}

/// Gives each link, which is an entry's place and the path that it points to, that file's contents.
fn follow_links(entries: &mut Vec<Entry>, links: &[(usize, Vec<u8>)]) {
    let places: HashMap<_, _> =
        entries.iter().map(|entry| normalized(&entry.path)).zip(0..).collect();
    for (place, target) in links {
        entries[*place].span = places.get(target).map_or(NOWHERE, |&at: &usize| entries[at].span);
    }
    let is_lost = |entry: &mut Entry| entry.span.start == NOWHERE.start;
    let lost: Vec<_> =
        entries.extract_if(.., is_lost).filter(|it| split_name(&it.path).is_some()).collect();
    if let Some(first) = lost.first() {
        let (count, name) = (lost.len(), String::from_utf8_lossy(&first.path));
        warn(format_args!(
            "links to files outside their archive are left out: {count}, such as {name}; write it with `tar --dereference`"
        ));
    }
}

/// Returns where the archive's files and the first block of its end mark stop, which is beyond the
/// end of one that is cut.
pub fn scan(source: &Source, visit: &mut dyn FnMut(Member<'_>)) -> Result<u64> {
    let mut reached = 0;
    let mut scan = || {
        let mut archive = tar::Archive::new(BufReader::with_capacity(1024, Cursor::new(source)));
        // A header wiped to zeros would otherwise pass for the end, and hide all after it.
        archive.set_ignore_zeros(true);
        let (mut entries, mut links) = (Vec::new(), Vec::new());
        for entry in archive.entries_with_seek()? {
            let entry = entry?;
            let span = Span { start: entry.raw_file_position(), len: entry.size() };
            reached = span.end();
            let (path, kind) = (entry.path_bytes().into_owned(), entry.header().entry_type());
            if kind.is_gnu_sparse() {
                return Err(io::ErrorKind::Unsupported.into());
            }
            if kind.is_file() {
                entries.push(Entry { path, span });
            } else if let Some(target) = entry.link_name_bytes() {
                // A hard link names its file from the archive's root, and a symbolic one from its folder.
                let from =
                    if kind.is_symlink() { [&path[..], b"/../"].concat() } else { Vec::new() };
                links.push((entries.len(), normalized(&[&from[..], &target].concat())));
                entries.push(Entry { path, span: NOWHERE });
            }
        }
        if !links.is_empty() {
            follow_links(&mut entries, &links);
        }
        let files =
            entries.iter().filter_map(|it| Some((split_name(&it.path)?, it))).collect::<Vec<_>>();
        let runs = files.chunk_by(|a, b| a.0.0 == b.0.0).map(|run| {
            run.iter()
                .map(|file| Member {
                    path: &file.1.path,
                    extension: file.0.1,
                    span: file.1.span,
                    is_first: false,
                })
                .collect()
        });
        visit_samples(runs, visit);
        Ok::<_, io::Error>(())
    };
    match scan().map_err(io::Error::downcast) {
        Ok(()) if reached == 0 => Ok(0),
        Ok(()) => Ok(reached.div_ceil(HEADER).saturating_add(1).saturating_mul(HEADER)),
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
    damaged(format!(
        "the archive is truncated at byte {}, or its writer was not closed",
        source.len
    ))
}

/// An index has a line of version and count, and then a line for each sample. Ours has tabs between
/// the words, so that a name may have spaces.
pub fn parse_index(
    text: &str,
    path: &Path,
    source: &Source,
    visit: &mut dyn FnMut(Member<'_>),
) -> Result<()> {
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
    let mut runs = Vec::new();
    for (line, words) in (2..).zip(lines) {
        let run = words.chunks(words_per_file).map(|file| {
            let number = |place: usize| file.get(place)?.parse().ok();
            let span = Span { start: number(1)?, len: number(2)? };
            let path = file.get(3).map_or(&[][..], |path| path.as_bytes());
            Some(Member { path, extension: file[0].as_bytes(), span, is_first: false })
        });
        let run = run.collect::<Option<Vec<_>>>().filter(|run| !run.is_empty());
        runs.push(run.ok_or_else(|| wrong(line))?);
    }
    // `dali index` notes a shard's length, so its indexes need no requests to a store.
    if !(source.is_remote() && text.contains('\t')) {
        let mut spread = [0, runs.len() / 2, runs.len().saturating_sub(1)]
            .into_iter()
            .filter_map(|at| runs.get(at));
        spread.try_for_each(|run| check_name(source, run[0].span, &runs))?;
    }
    visit_samples(runs.into_iter(), visit);
    Ok(())
}

/// Fails if the file at `span` has none of the names that the index gives it. Shards of arrays have
/// their files in the same places, so lengths do not tell them apart.
fn check_name(source: &Source, span: Span, runs: &[Vec<Member<'_>>]) -> Result<()> {
    let mut block = [0; HEADER as usize];
    // A file that is cut off, or of another length, fails when it is read.
    if check_header(source, span).is_err()
        || source.read_at(span.start.saturating_sub(HEADER), &mut block).is_err()
    {
        return Ok(());
    }
    let stored = tar::Header::from_byte_slice(&block).path_bytes();
    // A name that the header cannot hold is given in an entry before it.
    let is_partial = |name: &[u8]| name.len() >= 100 || !name.is_ascii();
    let fits = |member: &Member<'_>| match member.path {
        [] => stored.ends_with(member.extension) || is_partial(&stored),
        path => normalized(path) == normalized(&stored) || is_partial(path),
    };
    if runs.iter().flatten().filter(|member| member.span.start == span.start).any(fits) {
        return Ok(());
    }
    Err(damaged(format!(
        "the archive has {} at byte {}, but the index has another name there; is it the index of another shard?",
        String::from_utf8_lossy(&stored),
        span.start
    )))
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
