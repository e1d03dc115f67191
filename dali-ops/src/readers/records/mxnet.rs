use std::borrow::Cow;
use std::path::{Path, PathBuf};

use dali_core::{
    Dataset, Layout, Node, Reader, Result, Sample, Sampling, Tensor, declare, sampling_arguments,
};

use super::format::{Format, Table};
use super::shards::{Request, Shards};
use super::{byte_tensor, damaged, required};
use crate::computed::list;
use crate::readers::arguments::{shard_arguments, storage_arguments};
use crate::storage::{Source, Span};

const MAGIC: [u8; 4] = 0xCED7_230Au32.to_le_bytes();
const PART_HEADER: usize = 8;
/// The number of labels, a lone label, and two ids.
const IMAGE_HEADER: usize = 24;

declare! {
    /// Reads MXNet's RecordIO files of images. The outputs are each image's bytes, and its `float32`
    /// labels.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// for batch in MxnetReader::new().path("tests/records/mxnet/train.rec").batches(4)? {
    ///     let [files, labels] = batch?;
    ///     assert_eq!(labels[2].as_slice::<f32>()?, [2.0, 0.5]);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct MxnetReader: Reader("readers.mxnet", inputs: 0..=0) -> [Node; 2] {
        /// The `.rec` files. Required.
        path: Option<Vec<PathBuf>>,
        /// The `.idx` file of each, which says which records are read. With none, or one for several files,
        /// all records are found when the pipeline is built.
        index_path: Option<Vec<PathBuf>>,
    } with sampling_arguments, shard_arguments, storage_arguments
}

impl Reader for MxnetReader {
    fn check(&self) -> Result<()> {
        self.shuffling().check("path", required("path", &self.path)?.len())
    }

    fn sampling(&self) -> Sampling {
        self.shard_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let paths = required("path", &self.path)?;
        let request = Request {
            paths: ("path", paths),
            indices: (
                "index_path",
                self.index_path.as_deref().filter(|it| it.len() > 1 || paths.len() == 1),
            ),
            is_shard: |name| name.to_ascii_lowercase().ends_with(".rec"),
            options: &self.storage_options,
            shuffling: self.shuffling(),
        };
        Shards::open(Box::new(RecordIo), &request)
    }
}

struct RecordIo;

/// The length of a part of a record, and whether another follows.
fn part(header: &[u8]) -> Option<(usize, bool)> {
    let word = u32::from_le_bytes(*header.strip_prefix(&MAGIC)?.first_chunk()?);
    Some(((word & ((1 << 29) - 1)) as usize, matches!(word >> 29, 1 | 2)))
}

/// The writer cuts a record wherever it has the magic number.
fn joined(mut parts: &[u8]) -> Option<Cow<'_, [u8]>> {
    let mut record = Cow::Borrowed(&[][..]);
    loop {
        let (len, goes_on) = part(parts)?;
        let data = parts[PART_HEADER..].get(..len)?;
        if record.is_empty() && !goes_on {
            return Some(data.into());
        }
        record.to_mut().extend(data);
        if !goes_on {
            return Some(record);
        }
        record.to_mut().extend(MAGIC);
        parts = parts.get(PART_HEADER + len.next_multiple_of(4)..)?;
    }
}

impl Format for RecordIo {
    fn scan(&self, source: &Source) -> Result<Table> {
        let (mut table, mut start, mut at) = (Table::default(), 0, 0);
        while at < source.len {
            let mut header = [0; PART_HEADER];
            source.read_at(at, &mut header)?;
            let lost = || damaged(format!("it is not RecordIO, or is damaged at byte {at}"));
            let (len, goes_on) = part(&header).ok_or_else(lost)?;
            at = source.len.min(at + (PART_HEADER + len.next_multiple_of(4)) as u64);
            if !goes_on || at == source.len {
                table.spans.push(Span { start, len: at - start });
                start = at;
            }
        }
        Ok(table)
    }

    fn parse_index(&self, text: &str, path: &Path, source: &Source) -> Result<Table> {
        let start = |(number, line): (usize, &str)| {
            let start = line.split_whitespace().nth(1).and_then(|it| it.parse().ok());
            start.filter(|&start| start < source.len).ok_or_else(|| {
                damaged(format!(
                    "line {} of {} is not a key and a place in this file",
                    number + 1,
                    path.display()
                ))
            })
        };
        let lines = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
        let mut starts = lines.map(start).collect::<Result<Vec<u64>>>()?;
        starts.sort_unstable();
        let end = |start: u64| {
            *starts.get(starts.partition_point(|&it| it <= start)).unwrap_or(&source.len)
        };
        let spans = starts.iter().map(|&start| Span { start, len: end(start) - start }).collect();
        Ok(Table { spans, ..Table::default() })
    }

    fn read(
        &self,
        source: &Source,
        _: &Table,
        spans: &[Span],
        sample: &Sample<'_>,
    ) -> Result<Vec<Tensor>> {
        let mut parts = source.load(spans[0], sample)?;
        let record = joined(parts.bytes_mut())
            .ok_or_else(|| damaged("it is cut or damaged, or the index is of another file"))?;
        let split = || {
            let (header, rest) = record.split_at_checked(IMAGE_HEADER)?;
            match u32::from_le_bytes(*header.first_chunk()?) {
                0 => Some((&header[4..8], rest)),
                count => rest.split_at_checked((count as usize).checked_mul(4)?),
            }
        };
        let (labels, image) =
            split().ok_or_else(|| damaged("it is too short for an image's header and labels"))?;
        let labels = Vec::from_iter(labels.as_chunks().0.iter().copied().map(f32::from_le_bytes));
        Ok(vec![byte_tensor(image, &[image.len()], Layout::NONE, sample)?, list(&labels)?])
    }
}
