//! Lists of files with labels, as people and spreadsheets save them.
//!
//! The first line that names a file shows the `columns`. Every other line must fit them or be
//! clearly no record, since a line dropped in silence is a lost sample.

mod columns;
mod labels;

use std::borrow::Cow;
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
    let mut list = List {
        storage: files.storage.clone(),
        root: files.root().into(),
        keeps_backslashes: false,
        extension: None,
    };
    let preamble: Vec<Line<'_>> = lines(&text).take(LONGEST_PREAMBLE).collect();
    let Some((first, mut columns)) = list.find_first_record(&preamble) else {
        let cause = preamble.first().map_or("it is empty".into(), |(number, line)| {
            format!("line {number} reads {:?}", shortened(line))
        });
        return Err(Error::input(format!(
            "{} names no file in {}: {cause}",
            path.display(),
            address::join(".".as_ref(), &list.root).display()
        )));
    };
    let header = preamble
        .iter()
        .rev()
        .filter(|(number, _)| *number < first)
        .map(|(_, line)| *line)
        .find(|line| !list.mentions_a_file(line));
    columns.choose_labels(header, files.labels.per_file).map_err(|cause| at_line(first, cause))?;

    let mut labels = LabelReader::new(&columns);
    for (number, line) in lines(&text) {
        let is_record = match line {
            _ if is_comment(line) => {
                columns.split(line).is_ok_and(|record| list.exists(&record.path))
            }
            _ if number < first => {
                list.mentions_a_file(line)
                    || columns.split(line).is_ok_and(|record| list.is_named_like_a_file(&record))
            }
            // Lists that were joined repeat their header.
            _ => Some(line) != header,
        };
        if is_record {
            let added = list.add(line, &columns, &mut labels, files);
            added.map_err(|cause| {
                at_line(if labels.doubts_the_first { first } else { number }, cause)
            })?;
        }
    }
    labels.finish(files);
    Ok(())
}

/// The records that have any content, trimmed. Lines may end in LF, CRLF or CR.
fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let place = |line: &str| line.as_ptr() as usize - text.as_ptr() as usize;
    let mut lines =
        (1..).zip(text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r')));
    let records = std::iter::from_fn(move || {
        let (number, mut line) = lines.next()?;
        // A quoted field may go on over several lines, and then ends before a separator.
        let is_odd = |line: &str| line.bytes().filter(|&byte| byte == b'"').count() % 2 == 1;
        let opens = |line: &str| line.split(SEPARATORS).any(|it| it.trim_start().starts_with('"'));
        let closes = |line: &str| line.split(SEPARATORS).any(|it| it.trim_end().ends_with('"'));
        let mut ahead = lines.clone();
        if is_odd(line)
            && opens(line)
            && !is_comment(line)
            && let Some((_, last)) =
                ahead.find(|(_, line)| is_odd(line)).filter(|(_, it)| closes(it))
        {
            (line, lines) = (&text[place(line)..place(last) + last.len()], ahead);
        }
        // A tab at the start is an empty column.
        Some((
            number,
            line.trim_start_matches(|c| is_blank(c) && c != '\t').trim_end_matches(is_blank),
        ))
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

    fn is_named_like_a_file(&self, record: &Record<'_>) -> bool {
        !record.labels.is_empty()
            && (extension(&record.path).is_some() || self.extension.is_none())
            && record.labels.iter().all(|label| labels::is_numeric(label))
    }

    /// Whether a line is more than a title or a header.
    fn mentions_a_file(&self, line: &str) -> bool {
        let is_ours = |end: &str| {
            is_media(end)
                || self.extension.as_ref().is_some_and(|ours| ours.eq_ignore_ascii_case(end))
        };
        line.split(|c| is_blank(c) || ",;|\"'".contains(c)).filter_map(extension).any(is_ours)
    }

    fn add(
        &self,
        line: &str,
        columns: &Columns,
        labels: &mut LabelReader,
        files: &mut Files,
    ) -> Verdict {
        let split = |line| {
            let record = columns.split(line)?;
            if self.extension.is_some()
                && extension(&record.path).is_none()
                && !address::is_remote(Path::new(&*record.path))
                && !self.exists(&record.path)
            {
                return Err(format!(
                    "{:?} is no file, so the line does not have {}",
                    shortened(&record.path),
                    columns.describe()
                ));
            }
            Ok(record)
        };
        // A `#` may be part of a name, so it starts a comment only if the line makes no sense with it.
        let uncommented = line.rfind(" #").or(line.rfind("\t#")).map(|end| line[..end].trim_end());
        let record = match (split(line), uncommented.map(split)) {
            (Ok(record), Some(Ok(shorter))) if shorter.path == record.path => shorter,
            (Err(_), Some(Ok(shorter))) => shorter,
            (whole, _) => whole?,
        };
        labels.read(&record.labels, files)?;
        let is_windows = !self.keeps_backslashes && record.path.contains('\\');
        let path = if is_windows { Cow::from(record.path.replace('\\', "/")) } else { record.path };
        files.push(Path::new(&*path));
        Ok(())
    }
}

fn is_media(extension: &str) -> bool {
    MEDIA_FILES.iter().any(|pattern| pattern[2..].eq_ignore_ascii_case(extension))
}
