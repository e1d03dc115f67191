//! What a kind of file with many records must say about them.

use std::collections::BTreeSet;
use std::path::Path;

use dali_core::{Result, Sample, Tensor};

use super::damaged;
use super::manifest::Listed;
use crate::storage::{Source, Span};

/// Where the records of one file lie.
#[derive(Default)]
pub(super) struct Table {
    /// The same number for each record.
    pub spans: Vec<Span>,
    /// Text that some spans point into, in place of the file.
    pub keys: Vec<u8>,
    /// The extensions of a tar archive's files: all that are wanted, and some others.
    pub extensions: BTreeSet<String>,
    pub is_from_index: bool,
}

pub(super) trait Format: Send + Sync + 'static {
    /// The pieces of each record.
    fn spans_per_record(&self) -> usize {
        1
    }

    fn is_gzip(&self, start: &[u8; 12]) -> bool {
        starts_as_gzip(start)
    }

    fn scan(&self, source: &Source) -> Result<Table>;

    /// `text` is that of the index at `path`.
    fn parse_index(&self, _text: &str, path: &Path, _source: &Source) -> Result<Table> {
        Err(damaged(format!("{} is not an index of this format", path.display())))
    }

    /// The records of a listed file that belong to the data set.
    fn count(&self, listed: &Listed) -> usize {
        listed.samples
    }

    /// Fails if a data set with only these lacks what is asked for.
    fn check_extensions(&self, _extensions: &BTreeSet<String>) -> Result<()> {
        Ok(())
    }

    /// Warns of what is asked for, and none of the `count` records that have been read had.
    fn warn_of_absences(&self, _count: usize) {}

    /// Adds the ranges of the file that [`read`](Self::read) looks at.
    fn add_ranges(&self, _table: &Table, spans: &[Span], ranges: &mut Vec<Span>) {
        ranges.extend(spans);
    }

    fn read(
        &self,
        source: &Source,
        table: &Table,
        spans: &[Span],
        sample: &Sample<'_>,
    ) -> Result<Vec<Tensor>>;
}

pub(super) fn starts_as_gzip(start: &[u8]) -> bool {
    start.starts_with(&[0x1F, 0x8B, 8])
}

/// Fails if the file starts as those of zlib, bzip2, xz or Zstandard do.
pub(super) fn refuse_compressed(source: &Source) -> Result<()> {
    match source.start()? {
        [0x78, 0x01 | 0x9C | 0xDA, _]
        | [b'B', b'Z', b'h']
        | [0xFD, b'7', b'z']
        | [0x28, 0xB5, 0x2F] => Err(damaged("it is compressed, but not with gzip; decompress it")),
        _ => Ok(()),
    }
}
