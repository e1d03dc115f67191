//! Lists of files with labels, as people and spreadsheets save them.
//!
//! The first line that names a file shows the `columns`. Every other line must fit them or be
//! clearly no record, since a line dropped in silence is a lost sample.

mod columns;
mod labels;

use std::path::Path;

use dali_core::{Error, Result};

use super::file::MEDIA_FILES;
use super::files::{Files, locate};
use crate::storage::{Storage, address};
use columns::{Columns, Record, SEPARATORS};
use labels::LabelReader;

/// The first file is looked for in this many lines.
const LONGEST_PREAMBLE: usize = 200;

/// A line's number from 1, and its text.
type Line<'a> = (usize, &'a str);

/// Why a line is refused.
type Verdict<T = ()> = std::result::Result<T, String>;

pub(in crate::readers) fn read_list(path: &Path, files: &mut Files) -> Result<()> {
    let text = files.storage.read_text(path)?;
    let at_line = |number: usize, cause: String| {
        Error::input(format!("{}, line {number}: {cause}", path.display()))
    };
    let (storage, root) = (files.storage.clone(), files.root().into());
    let mut list = List { storage, root, keeps_backslashes: false, extension: None };
    let preamble: Vec<Line<'_>> = lines(&text).take(LONGEST_PREAMBLE).collect();
    let Some((first, mut columns)) = list.find_first_record(&preamble) else {
        let quote =
            |(number, line): &Line<'_>| format!("line {number} reads {:?}", shortened(line));
        let cause = preamble.first().map_or("it is empty".into(), quote);
        let (path, root) = (path.display(), address::join(".".as_ref(), &list.root));
        return Err(Error::input(format!("{path} names no file in {}: {cause}", root.display())));
    };
    let header = preamble.iter().rfind(|(at, line)| *at < first && !list.mentions_a_file(line));
    let header = header.map_or("", |(_, line)| line);
    columns.choose_labels(header, files.labels.per_file).map_err(|cause| at_line(first, cause))?;

    let mut labels = LabelReader::new(&columns);
    for (number, line) in lines(&text) {
        let is_record = match line {
            _ if is_comment(line) => columns.split(line).is_ok_and(|(path, _)| list.exists(&path)),
            // Lists that were joined repeat their header.
            _ if number >= first => line != header,
            _ => list.mentions_a_file(line) || list.is_named_like_a_file(line, &columns),
        };
        if is_record {
            let (path, fields) = list.record(line, &columns).map_err(|it| at_line(number, it))?;
            let read = labels.read(&fields, files);
            read.map_err(|it| at_line(if labels.doubts_the_first { first } else { number }, it))?;
            let is_windows = !list.keeps_backslashes && path.contains('\\');
            files.push(Path::new(&*if is_windows { path.replace('\\', "/").into() } else { path }));
        }
    }
    labels.finish(files);
    Ok(())
}

/// The records that have any content, trimmed. Lines may end in LF, CRLF or CR.
fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let place = |line: &str| line.as_ptr() as usize - text.as_ptr() as usize;
    let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    let mut lines = (1..).zip(lines);
    let is_odd = |line: &str| line.matches('"').count() % 2 == 1;
    let opens = |line: &str| line.split(SEPARATORS).any(|it| it.trim_start().starts_with('"'));
    let closes = |line: &str| line.split(SEPARATORS).any(|it| it.trim_end().ends_with('"'));
    let records = std::iter::from_fn(move || {
        let ((number, mut line), mut ahead) = (lines.next()?, lines.clone());
        // A quoted field may go on over several lines.
        let goes_on = is_odd(line) && opens(line) && !is_comment(line);
        let end = goes_on.then(|| ahead.find(|(_, line)| is_odd(line))).flatten();
        if let Some((_, last)) = end.filter(|(_, last)| closes(last)) {
            (line, lines) = (&text[place(line)..place(last) + last.len()], ahead);
        }
        // A tab at the start is an empty column.
        let line = line.trim_start_matches(|c| is_blank(c) && c != '\t');
        Some((number, line.trim_end_matches(is_blank)))
    });
    records.filter(|(_, line)| !line.chars().all(|c| is_blank(c) || ",;\"|".contains(c)))
}

/// Spaces of any kind, byte order marks, and the end-of-file mark of DOS.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}')
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with('#') || line.starts_with("// ")
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(100).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]))
}

/// What follows the last dot, if it is short, has a letter, and has nothing but letters and digits.
fn extension(path: &str) -> Option<&str> {
    let (_, end) = address::split_query(path).0.rsplit_once('.')?;
    let is_plain = end.len() <= 8 && end.bytes().all(|byte| byte.is_ascii_alphanumeric());
    Some(end).filter(|end| is_plain && end.starts_with(|c: char| c.is_ascii_alphabetic()))
}

struct List {
    storage: Storage,
    root: std::path::PathBuf,
    /// Whether backslashes are part of the names, and do not separate folders.
    keeps_backslashes: bool,
    /// That of the first file, if it has one.
    extension: Option<String>,
}

impl List {
    fn find_first_record(&mut self, lines: &[Line<'_>]) -> Option<(usize, Columns)> {
        let lines = || lines.iter().filter(|(_, line)| !is_comment(line));
        let find = |is_file: &dyn Fn(&str) -> bool| {
            lines().find_map(|&(number, line)| Some((number, Columns::detect(line, is_file)?)))
        };
        // Files that are missing are reported when they are read, so their names must do.
        // Asking a store about every guess would be slow, so that comes last.
        let is_remote =
            |path: &str| address::is_remote(&self.root) || address::is_remote(path.as_ref());
        let (number, (columns, path)) = find(&|path| !is_remote(path) && self.exists(path))
            .or_else(|| find(&|path| extension(path).is_some_and(is_media)))
            .or_else(|| find(&|path| extension(path).is_some()))
            .or_else(|| find(&|path| is_remote(path) && self.exists(path)))?;
        self.keeps_backslashes = path.contains('\\') && self.root.join(&path).is_file();
        self.extension = extension(&path).map(String::from);
        Some((number, columns))
    }

    fn exists(&self, path: &str) -> bool {
        let is_file = |path: &str| match address::join(&self.root, path.as_ref()) {
            remote if address::is_remote(&remote) => self.storage.open(&remote).is_ok(),
            _ => locate(&self.root, path.as_ref()).is_ok_and(|(_, metadata)| metadata.is_file()),
        };
        is_file(path) || (path.contains('\\') && is_file(&path.replace('\\', "/")))
    }

    fn is_named_like_a_file(&self, line: &str, columns: &Columns) -> bool {
        let Ok((path, labels)) = columns.split(line) else { return false };
        let are_numbers = !labels.is_empty() && labels.iter().all(|it| labels::is_numeric(it));
        are_numbers && (extension(&path).is_some() || self.extension.is_none())
    }

    /// Whether a line is more than a title or a header.
    fn mentions_a_file(&self, line: &str) -> bool {
        let ours = self.extension.as_deref().unwrap_or_default();
        let words = line.split(|c| is_blank(c) || ",;|\"'".contains(c));
        words.filter_map(extension).any(|end| is_media(end) || ours.eq_ignore_ascii_case(end))
    }

    fn record<'a>(&self, line: &'a str, columns: &Columns) -> Verdict<Record<'a>> {
        let is_file = |path: &str| {
            let is_like_ours = self.extension.is_none() || extension(path).is_some();
            is_like_ours || address::is_remote(path.as_ref()) || self.exists(path)
        };
        let split = |line| match columns.split(line)? {
            (path, labels) if is_file(&path) => Ok((path, labels)),
            (path, _) => {
                let (path, form) = (shortened(&path), columns.describe());
                Err(format!("{path:?} is no file, so the line does not have {form}"))
            }
        };
        // A `#` may be part of a name, so it starts a comment only if the line makes no sense with it.
        let uncommented = line.rfind(" #").or(line.rfind("\t#")).map(|end| line[..end].trim_end());
        match (split(line), uncommented.map(split)) {
            (Ok(whole), Some(Ok(shorter))) if shorter.0 != whole.0 => Ok(whole),
            (_, Some(Ok(shorter))) => Ok(shorter),
            (whole, _) => whole,
        }
    }
}

fn is_media(extension: &str) -> bool {
    MEDIA_FILES.iter().any(|pattern| pattern[2..].eq_ignore_ascii_case(extension))
}
