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
/// A path and its labels.
pub(super) type Record<'a> = (Cow<'a, str>, Fields<'a>);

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
        let mut forms = vec![(None, 1, 0)];
        for separator in SEPARATORS {
            let count = split_at(line, separator).map_or(0, |fields| fields.len());
            let paths = (0..count.min(MOST_WORDS)).filter(|_| count > 1);
            forms.extend(paths.map(|path| (Some(separator), count, path)));
        }
        forms.extend((2..=words).map(|count| (None, count, 0)));
        forms.extend((2..=words.min(8)).map(|count| (None, count, count - 1)));
        forms.into_iter().find_map(|(separator, count, path)| {
            let columns = Self { separator, count, path, labels: Vec::new() };
            let path = columns.split(line).ok()?.0.into_owned();
            is_file(&path).then_some((columns, path))
        })
    }

    /// Picks the `wanted` columns that hold labels, by the header if there are more.
    pub fn choose_labels(&mut self, header: &str, wanted: usize) -> Verdict {
        let header = header.trim_start_matches(['#', ' ']).to_lowercase();
        // Empty fields at the end of the first record have not been counted as columns.
        let label =
            header.split(SEPARATORS).position(|it| LABEL_NAMES.contains(&unquoted(it.trim())));
        if label.is_some_and(|column| column >= self.count) {
            return Err("its label is missing, though the header has a column for it".into());
        }
        let names = self.fields(&header).unwrap_or_default();
        let others = || (0..self.count).filter(|&column| column != self.path);
        let named = |test: fn(&str) -> bool| {
            Vec::from_iter(others().filter(|&at| names.get(at).is_some_and(|name| test(name))))
        };
        // pandas writes its row numbers in a first column with no name.
        let has_row_numbers = self.path > 0 && names.first().is_some_and(|name| name.is_empty());
        let choices = [
            others().skip(has_row_numbers.into()).collect(),
            named(|name| name.starts_with("label")),
            named(|name| name == "label"),
            named(|name| LABEL_NAMES.contains(&name)),
        ];
        let count = choices[0].len();
        let fits = |choice: &Vec<usize>| choice.len() == wanted || (count, wanted) == (0, 1);
        self.labels = choices.into_iter().find(fits).ok_or_else(|| format!(
            "it has {count} values beside the path, but `labels_per_file` is {wanted}; change that, or add a header that names the column `label`"
        ))?;
        Ok(())
    }

    pub fn describe(&self) -> String {
        match (self.count, self.separator) {
            (1, _) => "a path alone, as the first file's has".into(),
            (count, None) => format!("the first file's {count} columns, separated by blanks"),
            (count, Some(it)) => format!("the first file's {count} columns, separated by {it:?}"),
        }
    }

    pub fn split<'a>(&self, line: &'a str) -> Verdict<Record<'a>> {
        let mut fields = self.fields(line)?;
        let mut take = |&column: &usize| std::mem::take(&mut fields[column]);
        let (path, labels) = (take(&self.path), self.labels.iter().map(take).collect());
        if path.is_empty() { Err("it has no path".into()) } else { Ok((path, labels)) }
    }

    fn fields<'a>(&self, line: &'a str) -> Verdict<Fields<'a>> {
        // Lists made by hand mix tabs and spaces.
        let separator = self.separator.filter(|&it| it != '\t' || line.trim_start().contains(it));
        let mut fields = separator.map_or_else(|| Ok(self.words(line)), |it| split_at(line, it))?;
        if self.separator == Some('\t') && fields.len() > self.count {
            fields.retain(|field| !field.is_empty());
        }
        // Columns that are not read may be empty, even at the end of the line.
        let last = self.separator.and(self.labels.last()).map(|&label| label.max(self.path));
        match fields.len() {
            len if len > self.count => Err(format!(
                "it has {len} columns, and not {}; put a path with a separator in quotes",
                self.describe()
            )),
            len if len > last.unwrap_or(self.count - 1) => Ok(fields),
            _ => Err(format!("it does not have {}; is a label missing?", self.describe())),
        }
    }

    /// The other columns are single words, and the path is what they leave.
    fn words<'a>(&self, line: &'a str) -> Fields<'a> {
        let (mut rest, mut fields) = (line.trim_matches(is_blank), Fields::new());
        while let Some((word, more)) =
            rest.split_once(is_blank).filter(|_| fields.len() < self.path)
        {
            fields.push(unquoted(word).into());
            rest = more.trim_start_matches(is_blank);
        }
        let path = fields.len();
        while let Some((more, word)) =
            rest.rsplit_once(is_blank).filter(|_| fields.len() + 1 < self.count)
        {
            fields.push(unquoted(word).into());
            rest = more.trim_end_matches(is_blank);
        }
        // A spreadsheet pads a single column with separators.
        let is_padding = |c| self.count == 1 && matches!(c, ',' | ';');
        fields.push(unquoted(rest.trim_end_matches(is_padding)).into());
        fields[path..].reverse();
        fields
    }
}

fn unquoted(field: &str) -> &str {
    let inside = |quote| field.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(field)
}

/// The fields of a CSV record, without the blanks around them and without empty ones at its end.
fn split_at(mut line: &str, separator: char) -> Verdict<Fields<'_>> {
    thread_local!(static READERS: RefCell<[Reader; 4]> =
        SEPARATORS.map(|it| ReaderBuilder::new().delimiter(it as u8).build()).into());
    let kind = SEPARATORS.iter().position(|&it| it == separator).unwrap_or(0);
    let (mut fields, mut value) = (Fields::new(), SmallVec::<[u8; 256]>::from_elem(0, line.len()));
    while !line.is_empty() {
        line = line.trim_start_matches(|c| is_blank(c) && c != separator);
        let (_, read, len) = READERS.with_borrow_mut(|readers| {
            readers[kind].reset();
            readers[kind].read_field(line.as_bytes(), &mut value)
        });
        let padded = line[..read].strip_suffix(separator).unwrap_or(&line[..read]);
        let field = padded.trim_end_matches(is_blank);
        // The library accepts anything, and keeps what follows a closing quote.
        let value =
            String::from_utf8_lossy(&value[..len.saturating_sub(padded.len() - field.len())]);
        fields.push(match field.starts_with('"') {
            false => unquoted(field).into(),
            true if field.ends_with('"') && field.matches('"').count().is_multiple_of(2) => {
                value.into_owned().into()
            }
            true => return Err("a quote is not closed, or has text after it".into()),
        });
        line = &line[read..];
    }
    fields.truncate(fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1));
    Ok(fields)
}
