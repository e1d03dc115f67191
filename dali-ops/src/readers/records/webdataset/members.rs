//! Which files of an archive go to which outputs.

use std::collections::BTreeSet;
use std::path::Path;

use dali_core::{DType, Error, Layout, Result, Sample, Tensor};

use super::MissingComponent;
use super::archive::{self, HEADER, Member};
use super::parse::Parse;
use crate::readers::records::format::{Format, Table};
use crate::readers::records::manifest::Listed;
use crate::readers::records::{make_valid, prefixed};
use crate::storage::{Source, Span};

pub(super) const KEY: &str = "__key__";
const MISSING: Span = archive::NOWHERE;
/// The extensions that an error lists.
const MOST_NAMED: usize = 12;

pub(super) struct Output {
    pub extensions: String,
    pub dtype: DType,
    pub parse: Parse,
}

pub(super) struct Members {
    pub outputs: Vec<Output>,
    pub missing: MissingComponent,
    pub is_case_sensitive: bool,
}

impl Output {
    fn is_key(&self) -> bool {
        self.extensions == KEY
    }
}

impl Members {
    fn takes(&self, output: &Output, extension: &[u8]) -> bool {
        output.extensions.split(';').any(|wanted| match self.is_case_sensitive {
            true => wanted.as_bytes() == extension,
            false => wanted.as_bytes().eq_ignore_ascii_case(extension),
        })
    }

    /// The first output that none of `extensions` serves.
    fn lacking<'a>(&self, extensions: impl Iterator<Item = &'a str> + Clone) -> Option<&Output> {
        let is_served = |output: &&Output| {
            output.is_key() || extensions.clone().any(|it| self.takes(output, it.as_bytes()))
        };
        self.outputs.iter().find(|output| !is_served(output))
    }

    /// Gives a file of the last sample to the outputs that want it.
    fn add(&self, member: &Member<'_>, table: &mut Table) {
        if member.is_first {
            table.spans.resize(table.spans.len() + self.outputs.len(), MISSING);
        }
        let mut is_wanted = false;
        for (span, output) in table.spans.iter_mut().rev().zip(self.outputs.iter().rev()) {
            if output.is_key() {
                if let Some((key, _)) = archive::split_name(member.path).filter(|_| member.is_first)
                {
                    // The 1 tells the first key from a missing one.
                    *span = Span { start: table.keys.len() as u64 + 1, len: key.len() as u64 };
                    table.keys.extend(key);
                }
            } else if span.start == MISSING.start && self.takes(output, member.extension) {
                (*span, is_wanted) = (member.span, true);
            }
        }
        let extension = String::from_utf8_lossy(member.extension);
        if (is_wanted || table.extensions.len() < MOST_NAMED)
            && !table.extensions.contains(&*extension)
        {
            table.extensions.insert(extension.into());
        }
    }

    /// Those of some samples' spans that are in the archive.
    fn stored<'a>(&'a self, spans: &'a [Span]) -> impl Iterator<Item = Span> + 'a {
        let files = spans.iter().zip(self.outputs.iter().cycle());
        files
            .filter(|(span, output)| span.start != MISSING.start && !output.is_key())
            .map(|(span, _)| *span)
    }

    fn without_skipped(&self, mut table: Table, source: &Source) -> Table {
        if self.missing == MissingComponent::Skip {
            // A sample at a cut stays, to report it.
            let stays = |files: &&[Span]| {
                files.iter().all(|file| file.start != MISSING.start)
                    || self.stored(files).any(|file| source.check(file).is_err())
            };
            table.spans =
                table.spans.chunks(self.outputs.len()).filter(stays).flatten().copied().collect();
        }
        table
    }

    fn read_one(
        &self,
        output: &Output,
        span: Span,
        (source, table): (&Source, &Table),
        sample: &Sample<'_>,
    ) -> Result<Tensor> {
        let Output { extensions, dtype, parse } = output;
        let is_missing = span.start == MISSING.start;
        if is_missing && self.missing == MissingComponent::Error {
            return Err(Error::input(format!("it has no file with the extension {extensions}")));
        }
        if output.is_key() {
            let key = &table.keys[span.start.saturating_sub(1) as usize..][..span.len as usize];
            return if matches!(parse, Parse::Numbers(..)) {
                parse.apply(key)
            } else {
                Tensor::new(&[key.len()], key)
            };
        }
        let len = source.check(span)?;
        if table.is_from_index && !is_missing {
            archive::check_header(source, span)?;
        }
        match parse {
            Parse::Bytes if *dtype == DType::U8 => source.output(span, sample),
            Parse::Bytes if len % dtype.size() != 0 => Err(Error::input(format!(
                "its {extensions} file has {len} bytes, which is no whole number of {dtype} values"
            ))),
            Parse::Bytes => {
                let mut tensor = sample.allocate(*dtype, &[len / dtype.size()], Layout::NONE)?;
                source.read_at(span.start, tensor.bytes_mut())?;
                make_valid(*dtype, tensor.bytes_mut());
                Ok(tensor.freeze())
            }
            _ if is_missing => parse.empty(),
            _ => parse
                .apply(source.load(span, sample)?.bytes_mut())
                .map_err(|error| prefixed(format_args!("its {extensions} file"), &error)),
        }
    }
}

impl Format for Members {
    fn spans_per_record(&self) -> usize {
        self.outputs.len()
    }

    fn scan(&self, source: &Source) -> Result<Table> {
        let mut table = Table::default();
        let reached = archive::scan(source, &mut |member| self.add(&member, &mut table))?;
        // A cut in a file that is wanted fails that sample. Any other must not go unseen.
        if reached > source.len && self.stored(&table.spans).all(|span| source.check(span).is_ok())
        {
            return Err(archive::truncated(source));
        }
        Ok(self.without_skipped(table, source))
    }

    fn parse_index(&self, text: &str, path: &Path, source: &Source) -> Result<Table> {
        let mut table = Table::default();
        archive::parse_index(text, path, source, &mut |member| self.add(&member, &mut table))?;
        if self.outputs.iter().any(Output::is_key)
            && table.keys.is_empty()
            && !table.spans.is_empty()
        {
            return Err(Error::input(format!(
                "{} has no names for {KEY}; write it with `dali index`",
                path.display()
            )));
        }
        Ok(self.without_skipped(table, source))
    }

    fn count(&self, listed: &Listed) -> usize {
        let is_skipped = |kind: &str| {
            self.missing == MissingComponent::Skip && self.lacking(kind.split('/')).is_some()
        };
        let skipped =
            listed.kinds.iter().filter(|(kind, _)| is_skipped(kind)).map(|(_, &count)| count);
        skipped.fold(listed.samples, usize::saturating_sub)
    }

    fn check_extensions(&self, found: &BTreeSet<String>) -> Result<()> {
        let Some(Output { extensions, .. }) = self.lacking(found.iter().map(String::as_str)) else {
            return Ok(());
        };
        let some = Vec::from_iter(found.iter().take(MOST_NAMED).map(String::as_str)).join(", ");
        Err(Error::argument(format!(
            "`ext` has {extensions:?}, but no sample has such a file; they have {some}"
        )))
    }

    fn add_ranges(&self, table: &Table, spans: &[Span], ranges: &mut Vec<Span>) {
        let lead = if table.is_from_index { HEADER } else { 0 };
        let with_header = |span: Span| Span {
            start: span.start.saturating_sub(lead),
            len: span.len.saturating_add(lead),
        };
        ranges.extend(self.stored(spans).map(with_header));
    }

    fn read(
        &self,
        source: &Source,
        table: &Table,
        spans: &[Span],
        sample: &Sample<'_>,
    ) -> Result<Vec<Tensor>> {
        self.outputs
            .iter()
            .zip(spans)
            .map(|(output, &span)| self.read_one(output, span, (source, table), sample))
            .collect()
    }
}
