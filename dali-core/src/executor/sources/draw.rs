//! Gathering what the sources give for one batch into rows.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::ExternalSlot;
use super::walk::Record;
use crate::compiler::ValueId;
use crate::fetch::Ahead;
use crate::order::Cursor;
use crate::random::Position;
use crate::{Batch, Error, Result, Tensor};

/// One sample on its way through the program.
#[derive(Clone)]
pub(in crate::executor) struct Row {
    pub position: Position,
    pub padding: bool,
    /// Where the sources stand after it.
    pub after: Cursor,
    /// The sample's index in each reader's data set.
    pub records: SmallVec<[usize; 2]>,
    /// What the readers that fetch ahead have read, by their places among the readers.
    pub fetched: Vec<(usize, Result<Ahead>)>,
    pub values: Vec<Option<Tensor>>,
    /// Its values after the first stage, in case a bad neighbour makes its batch start again.
    pub memo: Option<Arc<OnceLock<Vec<Option<Tensor>>>>>,
}

impl Row {
    pub fn new(position: Position, value_count: usize) -> Self {
        let (after, records, fetched) = Default::default();
        let values = vec![None; value_count];
        Self { position, padding: false, after, records, fetched, values, memo: None }
    }
}

/// What the sources gave at one go.
#[derive(Clone)]
pub(in crate::executor) struct Drawn {
    pub rows: Result<Vec<Row>>,
    /// The size of a full batch.
    pub wanted: usize,
    pub after: Cursor,
    /// Whether it has lost bad samples, and no later ones may take their places.
    pub is_sealed: bool,
}

/// What the sources have given for one batch so far.
#[derive(Default)]
pub(super) struct Draw {
    columns: Vec<(ValueId, Batch)>,
    pub records: Vec<Vec<Record>>,
    pub positions: Option<Vec<Position>>,
    /// For each sample-wise source, where it stood after each sample.
    pub after: Vec<Vec<Position>>,
    /// The size that a batch-wise source chose.
    pub chosen_size: Option<usize>,
    pub error: Option<Error>,
}

impl Draw {
    /// Returns the number of batches that it has added.
    pub fn add(
        &mut self,
        slot: &ExternalSlot,
        batches: Result<Vec<Batch>>,
        batch_size: usize,
    ) -> usize {
        let admit = |(output, batch)| slot.admit(output, batch, batch_size);
        let batches = batches.map_err(|error| error.at_site(&slot.site));
        match batches.and_then(|batches| {
            batches.into_iter().enumerate().map(admit).collect::<Result<Vec<_>>>()
        }) {
            Ok(batches) => {
                let count = batches.len();
                self.columns.extend(slot.writes.clone().zip(batches));
                count
            }
            Err(error) => {
                self.error.get_or_insert(error);
                0
            }
        }
    }

    pub fn add_whole(
        &mut self,
        slot: &ExternalSlot,
        batches: Result<Vec<Batch>>,
        batch_size: usize,
    ) {
        let added = self.add(slot, batches, batch_size);
        for (_, batch) in &self.columns[self.columns.len() - added..] {
            let size = *self.chosen_size.get_or_insert(batch.len());
            if batch.len() != size {
                let message = format!(
                    "the batch has {} samples, but another source or output gave {size}",
                    batch.len()
                );
                self.error.get_or_insert(Error::input(message).at_site(&slot.site));
            }
        }
    }

    /// With a `batch_end`, the sources cannot stop between the samples.
    pub fn into_rows(
        self,
        first: Position,
        size: usize,
        batch_end: Option<&Cursor>,
        value_count: usize,
    ) -> Result<Vec<Row>> {
        self.error.map_or(Ok(()), Err)?;
        let row = |sample: usize| {
            let own = Position { index: first.index + sample as u64, ..first };
            let after = batch_end.cloned().unwrap_or_else(|| {
                let sources = self.after.iter().map(|after| after[sample]);
                [Position { index: own.index + 1, ..own }].into_iter().chain(sources).collect()
            });
            let position = self.positions.as_ref().map_or(own, |positions| positions[sample]);
            Row { after, ..Row::new(position, value_count) }
        };
        let mut rows: Vec<Row> = (0..size).map(row).collect();
        for records in self.records {
            rows.iter_mut().zip(records).for_each(|(row, record)| record.add_to(row));
        }
        for (value, batch) in self.columns {
            for (row, mut tensor) in rows.iter_mut().zip(batch) {
                if tensor.origin.path.is_none() {
                    tensor.origin.index = row.position.index;
                }
                row.values[value] = Some(tensor);
            }
        }
        Ok(rows)
    }
}
