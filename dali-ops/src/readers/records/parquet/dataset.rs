//! A data set of the rows in Parquet files. A row group is a block, which is decoded at one go.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dali_core::__internal::{Blocks, Budget, Extent, Piece, catch_panic};
use dali_core::{Dataset, Error, ErrorKind, Result, Sample, Tensor};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};

use super::chunk::{Chunk, Whole, span_of};
use super::column::Column;
use crate::StorageOptions;
use crate::readers::arguments::Shuffling;
use crate::readers::records::{damaged, prefixed};
use crate::storage::{Span, Storage, address, at_once, changed};

/// The most that the wanted columns of a row group may have, since all of it is held.
const MOST_BYTES: u64 = 8 << 30;
const MOST_ROWS: usize = 1 << 27;
/// The end of a file that is fetched for its footer, which is seldom longer.
const TAIL: u64 = 64 << 10;

struct File {
    path: PathBuf,
    len: u64,
    columns: Vec<Column>,
}

struct Group {
    file: Arc<File>,
    first_row: usize,
    extent: Extent,
    chunks: Vec<ColumnChunkMetaData>,
}

pub(super) struct Rows {
    storage: Storage,
    groups: Vec<Group>,
    blocks: Arc<Blocks>,
    is_remote: bool,
    summary: String,
}

impl Rows {
    pub fn open(
        paths: &[PathBuf],
        columns: &[String],
        options: &StorageOptions,
        shuffling: Shuffling<'_>,
    ) -> Result<Self> {
        let storage = Storage::new(options)?;
        let is_wanted = |name: &str, in_folder: bool| {
            !in_folder
                || [".parquet", ".parq", ".pq"]
                    .iter()
                    .any(|end| name.to_ascii_lowercase().ends_with(end))
        };
        let sets = storage.expand("paths", paths, &is_wanted)?;
        let paths = sets.concat();
        let is_remote = paths.iter().any(|path| address::is_remote(path));
        let by_file = at_once(paths.len(), storage.budget(is_remote).requests, |number| {
            groups_of(&storage, &paths[number], columns)
        })?;
        let mut counts = by_file.iter().map(Vec::len);
        let set_lens: Vec<usize> =
            sets.iter().map(|set| counts.by_ref().take(set.len()).sum()).collect();
        let groups: Vec<Group> = by_file.into_iter().flatten().collect();
        for Group { file, .. } in groups.iter().filter(|group| group.first_row == 0) {
            let first = &groups[0].file;
            if let Some((own, other)) = file
                .columns
                .iter()
                .zip(&first.columns)
                .find(|(own, other)| own.kind() != other.kind())
            {
                let (path, first) = (file.path.display(), first.path.display());
                return Err(Error::input(format!(
                    "`{}` is {} in {path}, but {} in {first}",
                    own.name,
                    own.kind(),
                    other.kind()
                )));
            }
        }
        let facts = |Group { file, extent, .. }: &Group| {
            format!("{} {} {}\n", address::file_name(&file.path), extent.bytes, extent.samples)
        };
        let summary = groups
            .iter()
            .map(facts)
            .chain(shuffling.mix.map(|_| format!("{set_lens:?}")))
            .collect();
        let blocks = shuffling
            .blocks(groups.iter().map(|group| group.extent).collect(), &set_lens, true)?
            .into();
        Ok(Self { storage, groups, blocks, is_remote, summary })
    }

    fn decode(&self, Group { file, extent, chunks, .. }: &Group) -> Result<Vec<Chunk>> {
        let mut source = self.storage.open(&file.path).map_err(|error| changed(error.message()))?;
        if source.len != file.len {
            return Err(changed(format_args!(
                "{} has changed since it was opened",
                file.path.display()
            )));
        }
        source.hold(chunks.iter().map(span_of).collect())?;
        file.columns
            .iter()
            .zip(chunks)
            .map(|(column, chunk)| Chunk::decode(&source, column, chunk, extent.samples))
            .collect()
    }
}

fn groups_of(storage: &Storage, path: &Path, entries: &[String]) -> Result<Vec<Group>> {
    let mut source = storage.open(path)?;
    source
        .hold(vec![Span { start: source.len.saturating_sub(TAIL), len: source.len.min(TAIL) }])?;
    let whole = Whole(source.into());
    let read = || {
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&whole);
        let metadata = metadata.map_err(|error| {
            damaged(format!("it is not a Parquet file, or is cut or damaged ({error})"))
        })?;
        let columns = Column::find(metadata.file_metadata().schema_descr(), entries)?;
        let (file, mut groups, mut first_row) =
            (Arc::new(File { path: path.into(), len: whole.0.len, columns }), Vec::new(), 0);
        for group in metadata.row_groups().iter().filter(|group| group.num_rows() != 0) {
            let chunks: Vec<_> =
                file.columns.iter().map(|column| group.column(column.number).clone()).collect();
            chunks.iter().try_for_each(|chunk| whole.0.check(span_of(chunk)).map(drop))?;
            let (samples, bytes) = (
                group.num_rows() as usize,
                chunks.iter().map(|it| it.uncompressed_size() as u64).fold(0, u64::saturating_add),
            );
            if samples > MOST_ROWS || bytes > MOST_BYTES {
                let message = format!(
                    "a row group has {samples} rows in {bytes} bytes, but at most {MOST_ROWS} rows and 8 GiB are held; write smaller ones"
                );
                return Err(Error::new(ErrorKind::Limit, message));
            }
            groups.push(Group {
                file: file.clone(),
                first_row,
                extent: Extent { samples, bytes, block_len: samples },
                chunks,
            });
            first_row += samples;
        }
        Ok(groups)
    };
    catch_panic(read).map_err(|error| {
        let error =
            if error.kind() == ErrorKind::Panic { damaged("its footer is damaged") } else { error };
        prefixed(path.display(), &whole.0.outage().unwrap_or(error))
    })
}

impl Dataset for Rows {
    fn sample_count(&self) -> usize {
        self.blocks.sample_count()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(address::shown(self.groups[self.blocks.locate(index).0].file.path.clone()))
    }

    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let (number, row) = self.blocks.locate(index);
        let (group, fetched) = (&self.groups[number], sample.piece::<Vec<Chunk>>());
        let own = if fetched.is_some() { Vec::new() } else { self.decode(group)? };
        let chunks = fetched.unwrap_or(&own).iter().zip(&group.file.columns);
        let outputs: Result<_> =
            chunks.map(|(chunk, column)| chunk.row(column, row, sample)).collect();
        outputs.map_err(|error| prefixed(format_args!("row {}", group.first_row + row), &error))
    }

    fn blocks(&self) -> Option<Arc<Blocks>> {
        Some(self.blocks.clone())
    }

    fn budget(&self) -> Option<Budget> {
        Some(self.storage.budget(self.is_remote))
    }

    fn fetch(&self, indices: &[usize]) -> Result<Piece> {
        let group = &self.groups[self.blocks.locate(indices[0]).0];
        Ok(Piece { bytes: group.extent.bytes, data: Box::new(self.decode(group)?) })
    }

    fn summary(&self) -> Option<Vec<u8>> {
        Some(self.summary.clone().into())
    }
}
