//! Draws the next samples from the readers and from the user's sources.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::builder::Settings;
use super::program::ValueId;
use crate::error::{Site, catch_panic};
use crate::graph::{Callback, Expectations, External};
use crate::operator::{OpenReader, Shard};
use crate::random::Position;
use crate::{Batch, BatchInfo, Error, ErrorKind, LastBatch, Result, SampleInfo, Tensor};

/// What comes next in the pipeline as a whole, in each reader, and in each callback. A later cursor
/// compares as greater.
pub(super) type Cursor = SmallVec<[Position; 2]>;

/// One sample on its way through the program.
#[derive(Clone)]
pub(super) struct Row {
    pub position: Position,
    pub padding: bool,
    /// Where the sources stand after it.
    pub after: Cursor,
    /// The sample's index in each reader's data set.
    pub records: SmallVec<[usize; 2]>,
    pub values: Vec<Option<Tensor>>,
    /// Its values after the first stage, in case a bad neighbour makes its batch start again.
    pub memo: Option<Arc<OnceLock<Vec<Option<Tensor>>>>>,
}

impl Row {
    pub fn new(position: Position, value_count: usize) -> Self {
        let (after, records) = Default::default();
        Self {
            position,
            padding: false,
            after,
            records,
            values: vec![None; value_count],
            memo: None,
        }
    }
}

/// What the sources gave at one go.
#[derive(Clone)]
pub(super) struct Drawn {
    pub rows: Result<Vec<Row>>,
    /// The size of a full batch.
    pub wanted: usize,
    pub after: Cursor,
}

/// An external source's place in the program.
#[derive(Clone)]
pub(super) struct Inlet {
    pub site: Site,
    pub name: String,
    expected: Expectations,
    pub writes: Range<ValueId>,
}

impl Inlet {
    /// Checks one output's batch against what the user declared.
    pub fn admit(&self, output: usize, batch: Batch, batch_size: usize) -> Result<Batch> {
        if batch.len() > batch_size {
            let message =
                format!("the batch has {} samples, but `batch_size` is {batch_size}", batch.len());
            return Err(Error::input(message).at_site(&self.site));
        }
        self.expected.apply(output, batch).map_err(|error| error.at_site(&self.site))
    }
}

struct CallbackSource {
    inlet: Inlet,
    callback: Callback,
    next: Position,
}

struct ReaderCursor {
    reader: OpenReader,
    /// The data set's indices in the order of one epoch, over all shards.
    order: Vec<usize>,
    order_epoch: Option<u64>,
    /// Counts from the start of the shard.
    next: Position,
}

/// Everything that feeds a program.
pub(super) struct Sources {
    pub fed: Vec<Inlet>,
    /// External sources that no output needs. Feeding them is allowed, and does nothing.
    pub unused_names: Vec<String>,
    callbacks: Vec<CallbackSource>,
    readers: Vec<ReaderCursor>,
    settings: Settings,
    /// The next sample's position where no sample-wise source sets it.
    next: Position,
    exhausted: bool,
}

/// What the sources have given for one batch so far.
#[derive(Default)]
struct Draw {
    columns: Vec<(ValueId, Batch)>,
    records: Vec<Vec<usize>>,
    positions: Option<Vec<Position>>,
    /// For each sample-wise source, where it took each sample.
    taken: Vec<Vec<Position>>,
    /// The size that a batch-wise source chose.
    chosen_size: Option<usize>,
    error: Option<Error>,
}

impl Draw {
    fn add(
        &mut self,
        inlet: &Inlet,
        batches: Result<Vec<Batch>>,
        batch_size: usize,
    ) -> Option<usize> {
        let admit = |(output, batch)| inlet.admit(output, batch, batch_size);
        let batches = batches.map_err(|error| error.at_site(&inlet.site));
        match batches.and_then(|batches| {
            batches.into_iter().enumerate().map(admit).collect::<Result<Vec<_>>>()
        }) {
            Ok(batches) => {
                let count = batches.len();
                self.columns.extend(inlet.writes.clone().zip(batches));
                Some(count)
            }
            Err(error) => {
                self.error.get_or_insert(error);
                None
            }
        }
    }

    fn add_whole(&mut self, inlet: &Inlet, batches: Result<Vec<Batch>>, batch_size: usize) {
        let added = self.add(inlet, batches, batch_size).unwrap_or(0);
        for (_, batch) in &self.columns[self.columns.len() - added..] {
            let size = *self.chosen_size.get_or_insert(batch.len());
            if batch.len() != size {
                let message = format!(
                    "the batch has {} samples, but another source or output gave {size}",
                    batch.len()
                );
                self.error.get_or_insert(Error::input(message).at_site(&inlet.site));
            }
        }
    }
}

impl Sources {
    pub fn new(settings: &Settings) -> Self {
        let (fed, unused_names, callbacks, readers) = Default::default();
        Self {
            fed,
            unused_names,
            callbacks,
            readers,
            settings: settings.clone(),
            next: Position::default(),
            exhausted: false,
        }
    }

    pub fn add_external(
        &mut self,
        external: &External,
        site: &Site,
        name: String,
        writes: Range<ValueId>,
    ) -> Result<()> {
        external.expected.check(writes.len())?;
        let inlet = Inlet { site: site.clone(), name, expected: external.expected.clone(), writes };
        match catch_panic(|| external.take_callback())? {
            Some(callback) => {
                self.callbacks.push(CallbackSource { inlet, callback, next: Position::default() })
            }
            None => self.fed.push(inlet),
        }
        Ok(())
    }

    /// Returns the reader's place among the readers.
    pub fn add_reader(&mut self, reader: OpenReader) -> Result<usize> {
        let describe = |Shard { id, count, epoch_len }| match count {
            1 => format!("{epoch_len} samples"),
            _ => format!("shard {id} of {count} of {epoch_len} samples"),
        };
        if let Some(other) = self.shard().filter(|&other| other != reader.shard()) {
            let (own, other) = (describe(reader.shard()), describe(other));
            return Err(Error::graph(format!(
                "this reader has {own}, but another has {other}; they must pair up"
            )));
        }
        if reader.pads && self.settings.last_batch == LastBatch::Drop {
            return Err(Error::argument("`pad_last_batch` cannot be used with `last_batch` drop"));
        }
        if reader.pads {
            self.settings.last_batch = LastBatch::Pad;
        }
        self.readers.push(ReaderCursor {
            reader,
            order: Vec::new(),
            order_epoch: None,
            next: Position::default(),
        });
        Ok(self.readers.len() - 1)
    }

    pub fn readers(&self) -> impl Iterator<Item = &OpenReader> {
        self.readers.iter().map(|cursor| &cursor.reader)
    }

    pub fn shard(&self) -> Option<Shard> {
        self.readers().next().map(OpenReader::shard)
    }

    pub fn last_batch(&self) -> LastBatch {
        self.settings.last_batch
    }

    /// Whether a source decides which samples make up a batch.
    pub fn is_batchwise(&self) -> bool {
        !self.fed.is_empty()
            || self.callbacks.iter().any(|source| matches!(source.callback, Callback::Batches(_)))
    }

    /// Whether readers alone decide when the epoch ends.
    pub fn has_only_readers(&self) -> bool {
        self.fed.is_empty() && self.callbacks.is_empty()
    }

    pub fn has_only_fed(&self) -> bool {
        self.readers.is_empty() && self.callbacks.is_empty()
    }

    fn positions(&mut self) -> impl Iterator<Item = &mut Position> {
        let readers = self.readers.iter_mut().map(|cursor| &mut cursor.next);
        [&mut self.next]
            .into_iter()
            .chain(readers)
            .chain(self.callbacks.iter_mut().map(|source| &mut source.next))
    }

    pub fn cursor(&mut self) -> Cursor {
        self.positions().map(|position| *position).collect()
    }

    pub fn start_epoch(&mut self, epoch: u64) {
        self.exhausted = false;
        self.positions().for_each(|position| *position = Position { epoch, index: 0 });
    }

    pub fn resume(&mut self, cursor: &Cursor) -> Result<()> {
        let shard_len = self.shard().map_or(0, |shard| shard.places().len() as u64);
        let mut in_readers = cursor.iter().skip(1).take(self.readers.len());
        if cursor.len() != self.cursor().len()
            || in_readers.any(|position| position.index > shard_len)
        {
            return Err(Error::new(
                ErrorKind::Checkpoint,
                "the checkpoint is damaged: its `cursor` does not fit the sources",
            ));
        }
        self.positions().zip(cursor).for_each(|(position, saved)| *position = *saved);
        Ok(())
    }

    /// The sample at `place` in the whole epoch, to fill a batch for which the shard has none left.
    pub fn filler(&mut self, place: usize, value_count: usize) -> Row {
        let position = Position { epoch: self.next.epoch, index: place as u64 };
        let records =
            self.readers.iter_mut().map(|cursor| cursor.order(position.epoch)[place]).collect();
        Row {
            position,
            padding: true,
            after: self.cursor(),
            records,
            values: vec![None; value_count],
            memo: None,
        }
    }

    /// A batch's worth of samples, or `None` at the end of the epoch.
    ///
    /// Every source is advanced even when one fails, so that they stay in step for the next batch.
    pub fn draw(&mut self, fed: Vec<Batch>, value_count: usize) -> Option<Drawn> {
        let Settings { batch_size, continuous, last_batch, .. } = self.settings;
        if self.exhausted {
            return None;
        }
        let mut draw = Draw::default();
        for (inlet, batch) in self.fed.iter().zip(fed) {
            draw.add_whole(inlet, Ok(vec![batch]), batch_size);
        }
        for source in &mut self.callbacks {
            if let Callback::Batches(pull) = &mut source.callback {
                let info = |at: Position| BatchInfo {
                    epoch: at.epoch,
                    index: at.index as usize,
                    batch_size,
                };
                let (_, batches) = advance(&mut source.next, continuous, |at| pull(info(at)))?;
                draw.add_whole(&source.inlet, batches, batch_size);
            }
        }

        let wanted = draw.chosen_size.unwrap_or(batch_size);
        let mut size = wanted;
        for cursor in &mut self.readers {
            let (positions, records): (Vec<_>, Vec<_>) =
                (0..size).map_while(|_| cursor.next_record(continuous)).unzip();
            size = records.len();
            let places = cursor.reader.shard().places();
            self.exhausted |= !continuous && cursor.next.index as usize == places.len();
            // Random values go by the place in the whole epoch, so no two shards have the same.
            let in_epoch =
                |at: &Position| Position { index: at.index + places.start as u64, ..*at };
            draw.positions.get_or_insert_with(|| positions.iter().map(in_epoch).collect());
            draw.taken.push(positions);
            draw.records.push(records);
        }
        for source in &mut self.callbacks {
            size = source.draw_samples(size, continuous, &mut draw);
        }
        self.exhausted |= size < wanted;
        if size < wanted && !self.fed.is_empty() && size > 0 {
            let message = format!(
                "{wanted} samples were fed, but another source has only {size} left in this epoch"
            );
            draw.error.get_or_insert(Error::input(message).at_site(&self.fed[0].site));
        }

        let first = self.next;
        self.next.index += size as u64;
        let is_dropped = self.is_batchwise() && size < wanted && last_batch == LastBatch::Drop;
        if size == 0 || (is_dropped && draw.error.is_none()) {
            return None;
        }
        let after = self.cursor();
        let batch_end = self.is_batchwise().then_some(&after);
        let rows = draw
            .error
            .take()
            .map_or_else(|| Ok(draw.into_rows(first, size, batch_end, value_count)), Err);
        Some(Drawn { rows, wanted, after })
    }
}

impl Draw {
    /// With a `batch_end`, the sources cannot stop between the samples.
    fn into_rows(
        self,
        first: Position,
        size: usize,
        batch_end: Option<&Cursor>,
        value_count: usize,
    ) -> Vec<Row> {
        let row = |sample: usize| {
            let own = Position { index: first.index + sample as u64, ..first };
            let taken = [own].into_iter().chain(self.taken.iter().map(|taken| taken[sample]));
            Row {
                position: self.positions.as_ref().map_or(own, |positions| positions[sample]),
                padding: false,
                after: batch_end.cloned().unwrap_or_else(|| {
                    taken.map(|at| Position { index: at.index + 1, ..at }).collect()
                }),
                records: self.records.iter().map(|records| records[sample]).collect(),
                values: vec![None; value_count],
                memo: None,
            }
        };
        let mut rows: Vec<Row> = (0..size).map(row).collect();
        for (value, batch) in self.columns {
            for (row, mut tensor) in rows.iter_mut().zip(batch) {
                if tensor.origin.path.is_none() {
                    tensor.origin.index = row.position.index;
                }
                row.values[value] = Some(tensor);
            }
        }
        rows
    }
}

impl CallbackSource {
    /// Adds up to `size` samples to `draw`, and returns how many. A batch-wise source adds none.
    fn draw_samples(&mut self, size: usize, continuous: bool, draw: &mut Draw) -> usize {
        let Callback::Samples(pull) = &mut self.callback else { return size };
        let mut columns = vec![Vec::with_capacity(size); self.inlet.writes.len()];
        let mut positions = Vec::with_capacity(size);
        let mut pull =
            |at: Position| pull(SampleInfo { epoch: at.epoch, index: at.index as usize });
        while positions.len() < size {
            let Some((position, tensors)) = advance(&mut self.next, continuous, &mut pull) else {
                break;
            };
            match tensors {
                Ok(tensors) => {
                    columns.iter_mut().zip(tensors).for_each(|(column, tensor)| column.push(tensor))
                }
                Err(error) => {
                    _ = draw
                        .error
                        .get_or_insert(error.at_site(&self.inlet.site).at_sample(positions.len()))
                }
            }
            positions.push(position);
        }
        let drawn = positions.len();
        if drawn > 0 {
            draw.add(&self.inlet, columns.into_iter().map(Batch::new).collect(), size);
        }
        draw.positions.get_or_insert_with(|| positions.clone());
        draw.taken.push(positions);
        drawn
    }
}

impl ReaderCursor {
    fn order(&mut self, epoch: u64) -> &[usize] {
        if self.order_epoch.replace(epoch) != Some(epoch) {
            // The old order goes first, so that two are never held.
            self.order = Vec::new();
            self.order = self.reader.order(epoch);
        }
        &self.order
    }

    fn next_record(&mut self, continuous: bool) -> Option<(Position, usize)> {
        let places = self.reader.shard().places();
        let (position, place) =
            advance(&mut self.next, continuous, |at| Ok(places.clone().nth(at.index as usize)))?;
        Some((position, self.order(position.epoch)[place.ok()?]))
    }
}

/// Takes the item at `next` from a source, or `None` at its end. A `continuous` source goes on
/// with its next epoch, unless this one was empty.
fn advance<T>(
    next: &mut Position,
    continuous: bool,
    mut pull: impl FnMut(Position) -> Result<Option<T>>,
) -> Option<(Position, Result<T>)> {
    loop {
        let position = *next;
        match catch_panic(|| pull(position)).transpose() {
            Some(item) => {
                next.index += 1;
                return Some((position, item));
            }
            None if continuous && position.index > 0 => {
                *next = Position { epoch: position.epoch + 1, index: 0 }
            }
            None => return None,
        }
    }
}
