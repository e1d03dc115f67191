//! How the lines of a list divide into a path and labels.

use std::borrow::Cow;
use std::cell::RefCell;

use csv_core::{Reader, ReaderBuilder};
use smallvec::SmallVec;

use super::{Verdict, is_blank};

pub(super) const SEPARATORS: [char; 4] = ['\t', ';', ',', '|'];
/// A header that has one of these says which column to take.
const LABEL_NAMES: [&str; 6] = ["label", "labels", "target", "class", "class_id", "category"];
/// More words than this beside a path are not looked through.
const MOST_WORDS: usize = 20_000;

pub(super) type Fields<'a> = SmallVec<[Cow<'a, str>; 4]>;

pub(super) struct Record<'a> {
    pub path: Cow<'a, str>,
    pub labels: Fields<'a>,
}

pub(super) struct Columns {
    /// `None` for blanks, which a path may then contain.
    pub separator: Option<char>,
    count: usize,
    path: usize,
    labels: Vec<usize>,
}

impl Columns {
    /// The columns, with the path in them, if some part of `line` is a file.
    pub fn detect(line: &str, is_file: &dyn Fn(&str) -> bool) -> Option<(Self, String)> {
        let words = line.split(is_blank).filter(|word| !word.is_empty()).count().min(MOST_WORDS);
        let separated = SEPARATORS.into_iter().flat_map(|separator| {
            let count = split_at(line, separator).map_or(0, |fields| fields.len());
            (0..count.min(MOST_WORDS))
                .filter(move |_| count > 1)
                .map(move |path| (Some(separator), count, path))
        });
        let path_first = (2..=words).map(|count| (None, count, 0));
        let path_last = (2..=words.min(8)).map(|count| (None, count, count - 1));
        [(None, 1, 0)].into_iter().chain(separated).chain(path_first).chain(path_last).find_map(
            |(separator, count, path)| {
                let columns = Self { separator, count, path, labels: Vec::new() };
                let path = columns.split(line).ok()?.path.into_owned();
                is_file(&path).then_some((columns, path))
            },
        )
    }

    /// Picks the `wanted` columns that hold labels, by the header if there are more.
    pub fn choose_labels(&mut self, header: Option<&str>, wanted: usize) -> Verdict {
        let header =
            header.map_or("", |header| header.trim_start_matches(['#', ' '])).to_lowercase();
        // Empty fields at the end of the first record have not been counted as columns.
        let all = SEPARATORS.iter().filter_map(|&separator| split_at(&header, separator).ok());
        let is_label = |name: &Cow<'_, str>| LABEL_NAMES.contains(&&**name);
        if all
            .into_iter()
            .any(|names| names.iter().position(is_label).is_some_and(|at| at >= self.count))
        {
            return Err("its label is missing, though the header has a column for it".into());
        }
        let names = self.fields(&header).unwrap_or_default();
        let others: Vec<usize> = (0..self.count).filter(|&column| column != self.path).collect();
        let keep = |test: fn(&str) -> bool| {
            let passes = |column: &usize| names.get(*column).is_some_and(|name| test(name));
            others.iter().copied().filter(passes).collect()
        };
        // pandas writes its row numbers in a first column with no name.
        let has_row_numbers = self.path > 0 && names.first().is_some_and(|name| name.is_empty());
        let choices: [Vec<usize>; 4] = [
            others[usize::from(has_row_numbers)..].into(),
            keep(|name| name.starts_with("label")),
            keep(|name| name == "label"),
            keep(|name| LABEL_NAMES.contains(&name)),
        ];
        let count = choices[0].len();
        match choices.into_iter().find(|choice| choice.len() == wanted) {
            Some(choice) => self.labels = choice,
            None if count == 0 && wanted == 1 => {}
            None => {
                return Err(format!(
                    "it has {count} values beside the path, but `labels_per_file` is {wanted}; change that, or add a header that names the column `label`"
                ));
            }
        }
        Ok(())
    }

    pub fn describe(&self) -> String {
        let separator =
            self.separator.map_or("blanks".into(), |separator| format!("{separator:?}"));
        match self.count {
            1 => "a path alone, as the first file's has".into(),
            count => format!("the first file's {count} columns, separated by {separator}"),
        }
    }

    pub fn split<'a>(&self, line: &'a str) -> Verdict<Record<'a>> {
        let mut fields = self.fields(line)?;
        let mut take = |column: usize| std::mem::take(&mut fields[column]);
        let record = Record {
            path: take(self.path),
            labels: self.labels.iter().map(|&column| take(column)).collect(),
        };
        if record.path.is_empty() { Err("it has no path".into()) } else { Ok(record) }
    }

    fn fields<'a>(&self, line: &'a str) -> Verdict<Fields<'a>> {
        let mut fields = match self.separator {
            // Lists made by hand mix tabs and spaces.
            Some(separator) if separator != '\t' || line.trim_start().contains('\t') => {
                split_at(line, separator)?
            }
            _ => self.split_at_blanks(line),
        };
        if self.separator == Some('\t') && fields.len() > self.count {
            fields.retain(|field| !field.is_empty());
        }
        // Columns that are not read may be empty, even at the end of the line.
        let needed = self.labels.iter().fold(self.path, |last, &column| last.max(column)) + 1;
        let least =
            if self.separator.is_some() && !self.labels.is_empty() { needed } else { self.count };
        match fields.len() {
            len if len > self.count => Err(format!(
                "it has {len} columns, and not {}; put a path with a separator in quotes",
                self.describe()
            )),
            len if len < least => {
                Err(format!("it does not have {}; is a label missing?", self.describe()))
            }
            _ => Ok(fields),
        }
    }

    /// The other columns are single words, and the path is what they leave.
    fn split_at_blanks<'a>(&self, line: &'a str) -> Fields<'a> {
        let (mut rest, mut fields) = (line.trim_matches(is_blank), Fields::new());
        while fields.len() < self.path
            && let Some((word, more)) = rest.split_once(is_blank)
        {
            fields.push(unquoted(word));
            rest = more.trim_start_matches(is_blank);
        }
        let path = fields.len();
        while fields.len() + 1 < self.count
            && let Some((more, word)) = rest.rsplit_once(is_blank)
        {
            fields.push(unquoted(word));
            rest = more.trim_end_matches(is_blank);
        }
        // A spreadsheet pads a single column with separators.
        fields.push(unquoted(if self.count == 1 {
            rest.trim_end_matches([',', ';'])
        } else {
            rest
        }));
        fields[path..].reverse();
        fields
    }
}

fn unquoted(field: &str) -> Cow<'_, str> {
    let inside = |quote| field.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(field).into()
}

/// The fields of a CSV record, without empty ones at its end.
fn split_at(line: &str, separator: char) -> Verdict<Fields<'_>> {
    let is_padding = |c| is_blank(c) && c != separator;
    let (mut fields, mut rest) = (Fields::new(), line);
    while !rest.is_empty() {
        let text = rest.trim_start_matches(is_padding);
        let (len, field) = match text.starts_with('"') {
            true => quoted_field(text, separator)?,
            false => {
                let field = text.split(separator).next().unwrap_or_default();
                (text.len().min(field.len() + 1), unquoted(field.trim_end_matches(is_padding)))
            }
        };
        fields.push(field);
        rest = &text[len..];
    }
    while fields.last().is_some_and(|field| field.is_empty()) {
        fields.pop();
    }
    Ok(fields)
}

/// The length of the field at the start of `text` with its separator, and its contents.
fn quoted_field(text: &str, separator: char) -> Verdict<(usize, Cow<'_, str>)> {
    thread_local!(static READERS: RefCell<[Reader; 4]> =
        SEPARATORS.map(|it| ReaderBuilder::new().delimiter(it as u8).build()).into());
    let place = SEPARATORS.iter().position(|&it| it == separator).unwrap_or(0);
    let mut field = vec![0; text.len()];
    let (_, len, written) = READERS.with_borrow_mut(|readers| {
        readers[place].reset();
        readers[place].read_field(text.as_bytes(), &mut field)
    });
    // The library accepts anything, and keeps what follows the closing quote.
    let raw = text[..len].strip_suffix(separator).unwrap_or(&text[..len]);
    let closed = raw.trim_end_matches(is_blank);
    if !closed.ends_with('"') || closed.matches('"').count() % 2 == 1 {
        return Err("a quote is not closed, or has text after it".into());
    }
    field.truncate(written.saturating_sub(raw.len() - closed.len()));
    Ok((len, String::from_utf8(field).unwrap_or_default().into()))
}
