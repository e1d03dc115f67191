//! Cuts drawn samples into batches: the end of an epoch, equal steps for shards, and refilling a
//! batch whose bad samples were dropped.

use std::collections::VecDeque;

use super::sources::{Drawn, End, Readers, Row};
use crate::LastBatch;
use crate::order::Cursor;

pub(super) struct Batcher {
    /// Samples that are drawn and in no batch yet, in their order.
    backlog: VecDeque<Drawn>,
    /// Where the sources stand.
    pub drawn_to: Cursor,
    /// Known once the sources have no more.
    pub end: Option<End>,
    /// The batches cut in this epoch.
    steps: usize,
    /// The place in the epoch of the sample that fills a batch of padding alone.
    filler: usize,
    filler_row: Option<Row>,
    planned_steps: Option<usize>,
    rules: Rules,
}

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub batch_size: usize,
    pub last_batch: LastBatch,
    pub continuous: bool,
    pub is_batchwise: bool,
    /// The length of the whole epoch, if any of its samples can be read as filler.
    pub fillers: usize,
}

impl Rules {
    /// The steps that every shard takes, from the number of their samples alone.
    pub fn planned_steps(&self, samples: usize, shards: usize) -> Option<usize> {
        match self.last_batch {
            _ if self.is_batchwise || self.continuous => None,
            LastBatch::Partial => None,
            LastBatch::Drop => Some(samples / shards / self.batch_size),
            LastBatch::Pad => Some(samples.div_ceil(shards).div_ceil(self.batch_size)),
        }
    }
}

pub(super) enum Next {
    /// The samples of a batch, which [`padded`](Batcher::padded) completes.
    Batch(Drawn),
    /// The sample at this place in the epoch is needed, for a batch of padding alone.
    Filler(usize),
    Draw,
    End,
}

impl Batcher {
    /// For `epoch`, of which `steps` batches are delivered, and whose sources are `drawn_to` there.
    pub fn new(
        rules: Rules,
        readers: &Readers,
        epoch: u64,
        steps: usize,
        drawn_to: Cursor,
    ) -> Self {
        let earlier = readers.rest_of(epoch).map_or(0, |rest| rest.batches as usize);
        let planned_steps = readers.shard().and_then(|shard| {
            Some(earlier + rules.planned_steps(readers.places(epoch).len(), shard.count)?)
        });
        Self {
            backlog: VecDeque::new(),
            drawn_to,
            end: None,
            steps,
            filler: 0,
            filler_row: None,
            planned_steps,
            rules,
        }
    }

    pub fn backlog_len(&self) -> usize {
        self.backlog.len()
    }

    /// Takes what the sources gave.
    pub fn add(&mut self, (drawn, end): (Option<Drawn>, Option<End>), drawn_to: Cursor) {
        (self.end, self.drawn_to) = (end, drawn_to);
        self.backlog.extend(drawn);
    }

    pub fn add_filler(&mut self, row: Row) {
        self.filler_row = Some(row);
    }

    /// Takes back the last batches that were cut, to cut them again.
    pub fn take_back(&mut self, batches: impl DoubleEndedIterator<Item = Drawn>) {
        for mut batch in batches.rev() {
            self.steps -= 1;
            batch.rows.iter_mut().for_each(|rows| rows.retain(|row| !row.padding));
            let is_empty = batch.rows.as_ref().is_ok_and(Vec::is_empty);
            if !is_empty || (batch.is_sealed && self.rules.fillers > 0) {
                self.backlog.push_front(batch);
            }
        }
    }

    /// Moves on from a filler that is bad. Returns whether there is another.
    pub fn try_next_filler(&mut self) -> bool {
        let has_next = self.filler + 1 < self.rules.fillers;
        self.filler += usize::from(has_next);
        has_next
    }

    pub fn next(&mut self) -> Next {
        let next = self.cut();
        self.steps += usize::from(matches!(next, Next::Batch(_)));
        next
    }

    fn cut(&mut self) -> Next {
        let Rules { batch_size, last_batch, is_batchwise, continuous, fillers } = self.rules;
        if self.planned_steps.is_some_and(|planned| self.steps >= planned) {
            return Next::End;
        }
        let (owes_a_step, has_ended) =
            (self.planned_steps.is_some() && fillers > 0, self.end.is_some());
        let Some(mut batch) = self.backlog.pop_front() else {
            return match (has_ended, owes_a_step) {
                (false, _) => Next::Draw,
                (true, true) => self.batch_of_filler(None),
                (true, false) => Next::End,
            };
        };
        let rows = match &mut batch.rows {
            Ok(rows) if rows.is_empty() => return self.batch_of_filler(Some(batch)),
            Ok(rows) if !is_batchwise && !batch.is_sealed => rows,
            _ => return Next::Batch(batch),
        };
        while rows.len() < batch_size
            && let Some(Drawn { rows: Ok(following), .. }) = self.backlog.front_mut()
        {
            rows.extend(following.drain(..following.len().min(batch_size - rows.len())));
            if following.is_empty() {
                self.backlog.pop_front();
            }
        }
        let is_short = rows.len() < batch_size && self.backlog.is_empty();
        let is_dropped = last_batch == LastBatch::Drop && !continuous && !owes_a_step;
        if is_short && (!has_ended || is_dropped) {
            // Even samples that are to be dropped stay, since they may yet stand in for bad ones.
            self.backlog.push_front(batch);
            return if has_ended { Next::End } else { Next::Draw };
        }
        batch.after = rows[rows.len() - 1].after.clone();
        Next::Batch(batch)
    }

    /// The batch for a step that has no samples: it has `lost` them all, or the shard has ended.
    fn batch_of_filler(&mut self, lost: Option<Drawn>) -> Next {
        let is_wanted = |row: &Row| row.position.index == self.filler as u64;
        let Some(row) = self.filler_row.clone().filter(is_wanted) else {
            lost.into_iter().for_each(|batch| self.backlog.push_front(batch));
            return Next::Filler(self.filler);
        };
        let (wanted, is_sealed) = (self.rules.batch_size, lost.is_some());
        let after = lost.map_or_else(|| self.drawn_to.clone(), |batch| batch.after);
        Next::Batch(Drawn { rows: Ok(vec![row]), wanted, after, is_sealed })
    }

    /// `rows`, with the last repeated up to `wanted` if short batches are not allowed.
    pub fn padded(&self, mut rows: Vec<Row>, wanted: usize, is_sealed: bool) -> Vec<Row> {
        let Rules { last_batch, continuous, .. } = self.rules;
        let must_be_full = if continuous { is_sealed } else { last_batch != LastBatch::Partial };
        if must_be_full && rows.len() < wanted {
            let mut repeat = Row { padding: true, memo: None, ..rows[rows.len() - 1].clone() };
            repeat.values.iter_mut().flatten().for_each(|tensor| tensor.origin.padding = true);
            rows.resize(wanted, repeat);
        }
        rows
    }
}
