//! How the lines of a list divide into a path and labels.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{Verdict, is_blank};

const SEPARATORS: [char; 4] = ['\t', ';', ',', '|'];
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
        let names = header
            .and_then(|header| self.fields(header.trim_start_matches(['#', ' '])).ok())
            .unwrap_or_default();
        let name = |column: usize| names.get(column).map(|name| name.to_lowercase());
        let others: Vec<usize> = (0..self.count).filter(|&column| column != self.path).collect();
        let keep = |test: &dyn Fn(&str) -> bool| {
            others
                .iter()
                .copied()
                .filter(|&column| name(column).is_some_and(|name| test(&name)))
                .collect()
        };
        // pandas writes its row numbers in a first column with no name.
        let has_row_numbers = self.path > 0 && name(0).is_some_and(|name| name.is_empty());
        let choices: [Vec<usize>; 4] = [
            others[usize::from(has_row_numbers)..].into(),
            keep(&|name| name.starts_with("label")),
            keep(&|name| name == "label"),
            keep(&|name| LABEL_NAMES.contains(&name)),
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

/// The fields of a CSV line, without empty ones at its end.
fn split_at(line: &str, separator: char) -> Verdict<Fields<'_>> {
    let is_padding = |c| is_blank(c) && c != separator;
    let (mut fields, mut rest) = (Fields::new(), Some(line));
    while let Some(text) = rest.map(|text| text.trim_start_matches(is_padding)) {
        let Some(quoted) = text.strip_prefix('"') else {
            let (field, more) = text
                .split_once(separator)
                .map_or((text, None), |(field, more)| (field, Some(more)));
            fields.push(unquoted(field.trim_end_matches(is_padding)));
            rest = more;
            continue;
        };
        // Inside quotes, a quote is doubled.
        let mut end = 0;
        loop {
            end += quoted[end..].find('"').ok_or("a quote is not closed")?;
            if !quoted[end + 1..].starts_with('"') {
                break;
            }
            end += 2;
        }
        let (field, after) = (&quoted[..end], quoted[end + 1..].trim_start_matches(is_padding));
        fields.push(if field.contains('"') {
            field.replace("\"\"", "\"").into()
        } else {
            field.into()
        });
        rest = after.strip_prefix(separator);
        if rest.is_none() && !after.is_empty() {
            return Err("there is text after a closing quote".into());
        }
    }
    while fields.last().is_some_and(|field| field.is_empty()) {
        fields.pop();
    }
    Ok(fields)
}
