//! One column of one row group, decoded.

use std::io::{BufReader, Seek, SeekFrom};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use dali_core::{DType, Error, Layout, Result, Sample, Tensor};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::column::Column;
use crate::readers::records::{byte_tensor, damaged};
use crate::storage::{Cursor, Source, Span};

/// The rows that are decoded at one go. The reader makes room for them before it has seen any.
const ROWS_AT_ONCE: usize = 1 << 14;
const LEAST_PAGE_BYTES: u64 = 8;

/// Where a chunk ends at the latest.
#[derive(Clone, Copy)]
struct Ends {
    rows: usize,
    most_pages: u64,
}

#[derive(Default)]
pub(super) struct Chunk {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    /// Each row's first level and first value, unless each row has one value.
    starts: Vec<(usize, usize)>,
    /// The values that are not null: numbers end to end, or else strings of bytes.
    numbers: Vec<u8>,
    strings: Vec<ByteArray>,
}

pub(super) fn span_of(chunk: &ColumnChunkMetaData) -> Span {
    let (start, len) = chunk.byte_range();
    Span { start, len }
}

impl Chunk {
    pub fn decode(
        source: &Source,
        column: &Column,
        metadata: &ColumnChunkMetaData,
        rows: usize,
    ) -> Result<Self> {
        let (span, mut chunk) = (span_of(metadata), Self::default());
        let part = Arc::new(Part(span.start, source.bytes(span)?));
        let decode = || {
            let pages = SerializedPageReader::new(part, metadata, rows, None)?;
            let ends = Ends { rows, most_pages: span.len / LEAST_PAGE_BYTES };
            let size = column.dtype.map_or(0, DType::size);
            // An integer of 8 or 16 bits is stored in 32.
            let narrowed = |value: i32| {
                if size == 1 {
                    [value as u8, 0, 0, 0]
                } else if size == 2 {
                    bytemuck::cast([value as u16, 0])
                } else {
                    value.to_ne_bytes()
                }
            };
            match get_column_reader(column.descriptor.clone(), Box::new(pages)) {
                ColumnReader::BoolColumnReader(it) => {
                    chunk.fill(it, ends, |to, value| to.numbers.push(value.into()))
                }
                ColumnReader::Int32ColumnReader(it) => {
                    chunk.fill(it, ends, |to, value| to.numbers.extend(&narrowed(value)[..size]))
                }
                ColumnReader::Int64ColumnReader(it) => {
                    chunk.fill(it, ends, |to, value| to.numbers.extend(value.to_ne_bytes()))
                }
                ColumnReader::FloatColumnReader(it) => {
                    chunk.fill(it, ends, |to, value| to.numbers.extend(value.to_ne_bytes()))
                }
                ColumnReader::DoubleColumnReader(it) => {
                    chunk.fill(it, ends, |to, value| to.numbers.extend(value.to_ne_bytes()))
                }
                ColumnReader::FixedLenByteArrayColumnReader(it) if size > 0 => {
                    chunk.fill(it, ends, |to, value| to.numbers.extend(value.data()))
                }
                ColumnReader::FixedLenByteArrayColumnReader(it) => {
                    chunk.fill(it, ends, |to, value| to.strings.push(value.into()))
                }
                ColumnReader::ByteArrayColumnReader(it) => {
                    chunk.fill(it, ends, |to, value| to.strings.push(value))
                }
                ColumnReader::Int96ColumnReader(_) => Ok(0),
            }
        };
        match dali_core::__internal::catch_panic(|| {
            decode().map_err(|error| damaged(error.to_string()))
        }) {
            Ok(found) if found == rows => {}
            Ok(found) => {
                return Err(damaged(format!(
                    "`{}` has {found} rows in a group of {rows}",
                    column.name
                )));
            }
            Err(error) => {
                return Err(damaged(format!(
                    "`{}` is damaged in this row group: {}",
                    column.name,
                    error.message()
                )));
            }
        }
        let mut values = 0;
        for (at, &level) in chunk.definitions.iter().enumerate() {
            chunk.starts.extend(
                (chunk.repetitions.get(at).is_none_or(|&it| it == 0)).then_some((at, values)),
            );
            values += usize::from(level == column.descriptor.max_def_level());
        }
        Ok(chunk)
    }

    /// Returns the number of rows.
    fn fill<T: DataType>(
        &mut self,
        mut reader: ColumnReaderImpl<T>,
        mut ends: Ends,
        add: impl Fn(&mut Self, T::T),
    ) -> ParquetResult<usize> {
        let (mut rows, mut values) = (0, Vec::new());
        loop {
            match reader.read_records(
                ROWS_AT_ONCE,
                Some(&mut self.definitions),
                Some(&mut self.repetitions),
                &mut values,
            )? {
                // The reader also stops at an empty page, which pyarrow writes at times.
                (0, 0, 0) if rows < ends.rows && ends.most_pages > 0 => ends.most_pages -= 1,
                (0, 0, 0) => return Ok(rows),
                (more, ..) => rows += more,
            }
            values.drain(..).for_each(|value| add(self, value));
        }
    }

    pub fn row(&self, column: &Column, row: usize, sample: &Sample<'_>) -> Result<Tensor> {
        let (first, mut value) = self.starts.get(row).copied().unwrap_or((row, row));
        let null = || {
            Error::input(format!(
                "`{0}` is null; `{0}=DEFAULT` in `columns` gives a value for that",
                column.name
            ))
        };
        let definition = |at: usize| self.definitions.get(at).copied().unwrap_or(0);
        let is_given = |at: usize| definition(at) == column.descriptor.max_def_level();
        let Some(dtype) = column.dtype else {
            let bytes = if is_given(first) {
                self.strings[value].data()
            } else {
                column.default.as_ref().ok_or_else(null)?
            };
            return byte_tensor(bytes, &[bytes.len()], Layout::NONE, sample);
        };
        let (end, size) = (
            self.starts.get(row + 1).map_or(self.definitions.len().max(first + 1), |next| next.0),
            dtype.size(),
        );
        let (mut bytes, mut lists) = (Vec::<u8>::new(), Lists::new(column.list_levels.len()));
        for at in first..end {
            let depth = column.list_levels.partition_point(|&level| level <= definition(at));
            lists.add(self.repetitions.get(at).map_or(0, |&it| it as usize), depth);
            match column.list_levels.get(depth) {
                Some(level) if definition(at) < level - 1 && column.default.is_none() => {
                    return Err(null());
                }
                Some(_) => {}
                None if is_given(at) => {
                    bytes.extend(&self.numbers[value * size..][..size]);
                    value += 1;
                }
                None => bytes
                    .extend(column.default.as_ref().filter(|it| !it.is_empty()).ok_or_else(null)?),
            }
        }
        let shape = lists.shape().ok_or_else(|| {
            Error::input(format!("the lists in `{}` differ in length", column.name))
        })?;
        Tensor::from_bytes(dtype, &shape, &bytes)
    }
}

/// The lengths of the nested lists in one row.
struct Lists {
    /// The length so far of the current list at each depth.
    open: Vec<usize>,
    closed: Vec<Option<usize>>,
    is_ragged: bool,
}

impl Lists {
    fn new(depth: usize) -> Self {
        Self { open: Vec::new(), closed: vec![None; depth], is_ragged: false }
    }

    /// An entry that goes on in the `kept` outer lists, and has elements down to `depth`.
    fn add(&mut self, kept: usize, depth: usize) {
        self.close(kept);
        self.open.last_mut().into_iter().for_each(|len| *len += 1);
        self.open.resize(depth.max(self.open.len()), 1);
        self.open.extend((self.open.len() < self.closed.len()).then_some(0));
    }

    fn close(&mut self, kept: usize) {
        let kept = kept.min(self.open.len());
        for (len, known) in self.open.drain(kept..).zip(&mut self.closed[kept..]) {
            self.is_ragged |= known.replace(len).is_some_and(|known| known != len);
        }
    }

    fn shape(mut self) -> Option<Vec<usize>> {
        self.close(0);
        let shape = self.closed.iter().map(|len| len.unwrap_or(0));
        (!self.is_ragged).then(|| if self.closed.is_empty() { vec![1] } else { shape.collect() })
    }
}

/// Bytes of a file, after their place in it.
struct Part(u64, Bytes);

impl Length for Part {
    fn len(&self) -> u64 {
        self.0 + self.1.len() as u64
    }
}

impl ChunkReader for Part {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        self.get_bytes(start, self.len().saturating_sub(start) as usize).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, len: usize) -> ParquetResult<Bytes> {
        let offset = start
            .checked_sub(self.0)
            .ok_or_else(|| ParquetError::EOF("a page lies outside its column".into()))?;
        self.1.get_bytes(offset, len)
    }
}

/// A whole file, to read its footer from.
pub(super) struct Whole(pub Arc<Source>);

impl Length for Whole {
    fn len(&self) -> u64 {
        self.0.len
    }
}

impl ChunkReader for Whole {
    type T = BufReader<Cursor<Arc<Source>>>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        let mut cursor = Cursor::new(self.0.clone());
        cursor.seek(SeekFrom::Start(start))?;
        Ok(BufReader::new(cursor))
    }

    fn get_bytes(&self, start: u64, len: usize) -> ParquetResult<Bytes> {
        self.0
            .bytes(Span { start, len: len as u64 })
            .map_err(|error| ParquetError::External(error.into()))
    }
}
