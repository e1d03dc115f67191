//! Decides which samples make up each batch, and calls the user's sources.

use std::ops::Range;

use smallvec::SmallVec;

use super::builder::Settings;
use super::program::ValueId;
use crate::error::{Site, catch_panic};
use crate::graph::{Callback, Expectations, External};
use crate::operator::OpenReader;
use crate::random::Position;
use crate::{Batch, BatchInfo, Error, LastBatch, Result, SampleInfo, Tensor};

/// One sample on its way through the program.
#[derive(Clone)]
pub(super) struct Row {
    pub position: Position,
    pub padding: bool,
    /// The sample's index in each reader's data set.
    pub records: SmallVec<[usize; 2]>,
    pub values: Vec<Option<Tensor>>,
}

/// An external source's place in the program.
#[derive(Clone)]
pub(super) struct Inlet {
    pub site: Site,
    pub name: String,
    expected: Expectations,
    writes: Range<ValueId>,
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
    /// The data set's indices in the order of the current epoch; empty until it is needed.
    order: Vec<usize>,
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
        if let Some(other) = self.epoch_size().filter(|&other| other != reader.len()) {
            let message = format!(
                "this reader has {} samples, but another has {other}; they must pair up",
                reader.len()
            );
            return Err(Error::graph(message));
        }
        self.readers.push(ReaderCursor { reader, order: Vec::new(), next: Position::default() });
        Ok(self.readers.len() - 1)
    }

    pub fn epoch_size(&self) -> Option<usize> {
        self.readers.first().map(|cursor| cursor.reader.len())
    }

    pub fn start_epoch(&mut self, epoch: u64) {
        self.next = Position { epoch, index: 0 };
        self.exhausted = false;
        self.callbacks.iter_mut().for_each(|source| source.next = self.next);
        self.readers.iter_mut().for_each(|cursor| cursor.next = self.next);
    }

    /// The next batch, or `None` at the end of the epoch.
    ///
    /// Every source is advanced even when one fails, so that they stay in step for the next batch.
    pub fn draw(&mut self, fed: Vec<Batch>, value_count: usize) -> Option<Result<Vec<Row>>> {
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
            self.exhausted |= !continuous && cursor.next.index as usize == cursor.reader.len();
            draw.positions.get_or_insert(positions);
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
        if size == 0 || (size < wanted && last_batch == LastBatch::Drop && draw.error.is_none()) {
            return None;
        }
        let padded_size = if last_batch == LastBatch::Pad { wanted } else { size };
        Some(
            draw.error
                .take()
                .map_or_else(|| Ok(draw.into_rows(first, size, padded_size, value_count)), Err),
        )
    }
}

impl Draw {
    fn into_rows(
        self,
        first: Position,
        size: usize,
        padded_size: usize,
        value_count: usize,
    ) -> Vec<Row> {
        let row = |sample: usize| Row {
            position: match &self.positions {
                Some(positions) => positions[sample],
                None => Position { index: first.index + sample as u64, ..first },
            },
            padding: false,
            records: self.records.iter().map(|records| records[sample]).collect(),
            values: vec![None; value_count],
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
        if padded_size > size {
            let mut repeat = Row { padding: true, ..rows[size - 1].clone() };
            repeat.values.iter_mut().flatten().for_each(|tensor| tensor.origin.padding = true);
            rows.resize(padded_size, repeat);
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
        draw.positions.get_or_insert(positions);
        drawn
    }
}

impl ReaderCursor {
    fn next_record(&mut self, continuous: bool) -> Option<(Position, usize)> {
        let (position, record) = advance(&mut self.next, continuous, |at| {
            if at.index == 0 {
                self.order = self.reader.order(at.epoch);
            }
            Ok(self.order.get(at.index as usize).copied())
        })?;
        Some((position, record.ok()?))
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
