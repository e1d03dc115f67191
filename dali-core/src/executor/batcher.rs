//! Cuts drawn samples into batches: the end of an epoch, equal steps for shards, and refilling a
//! batch whose bad samples were dropped.

use std::collections::VecDeque;

use super::builder::Settings;
use super::sources::{Drawn, Row, Sources};
use crate::LastBatch;

pub(super) struct Batcher {
    /// Samples that are drawn and in no batch yet, in their order.
    backlog: VecDeque<Drawn>,
    sources_ended: bool,
    /// The batches cut in this epoch.
    steps: usize,
    /// The place in the epoch of the sample that fills a batch of padding alone.
    filler: usize,
    rules: Rules,
}

#[derive(Clone, Copy)]
struct Rules {
    batch_size: usize,
    last_batch: LastBatch,
    is_batchwise: bool,
    /// The steps that every shard takes, from the number of samples alone.
    planned_steps: Option<usize>,
    /// The length of the whole epoch, if any of its samples can be read as filler.
    fillers: usize,
}

pub(super) enum Next {
    /// The samples of a batch, which [`padded`](Batcher::padded) completes.
    Batch(Drawn),
    /// A batch of the sample at this place in the epoch, as padding.
    Filler(usize),
    Draw,
    End,
}

impl Batcher {
    pub fn new(settings: &Settings, sources: &Sources, steps: usize) -> Self {
        let (batch_size, is_batchwise) = (settings.batch_size, sources.is_batchwise());
        let last_batch =
            if settings.continuous { LastBatch::Partial } else { sources.last_batch() };
        let shard = sources.shard().filter(|_| !is_batchwise);
        let planned_steps = shard.and_then(|shard| match last_batch {
            LastBatch::Partial => None,
            LastBatch::Drop => Some(shard.epoch_len / shard.count / batch_size),
            LastBatch::Pad => Some(shard.epoch_len.div_ceil(shard.count).div_ceil(batch_size)),
        });
        let fillers =
            shard.filter(|_| sources.has_only_readers()).map_or(0, |shard| shard.epoch_len);
        let rules = Rules { batch_size, last_batch, is_batchwise, planned_steps, fillers };
        Self { backlog: VecDeque::new(), sources_ended: false, steps, filler: 0, rules }
    }

    pub fn planned_steps(&self) -> Option<usize> {
        self.rules.planned_steps
    }

    pub fn is_batchwise(&self) -> bool {
        self.rules.is_batchwise
    }

    pub fn backlog_len(&self) -> usize {
        self.backlog.len()
    }

    pub fn start_epoch(&mut self) {
        self.backlog.clear();
        (self.sources_ended, self.steps, self.filler) = (false, 0, 0);
    }

    /// Takes what the sources gave, or `None` at their end.
    pub fn add(&mut self, drawn: Option<Drawn>) {
        self.sources_ended |= drawn.is_none();
        self.backlog.extend(drawn);
    }

    /// Takes back the last batches that were cut, to cut them again.
    pub fn take_back(&mut self, batches: impl DoubleEndedIterator<Item = Drawn>) {
        for batch in batches.rev() {
            self.steps -= 1;
            if !batch.rows.as_ref().is_ok_and(|rows| rows.iter().all(|row| row.padding)) {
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
        self.steps += usize::from(matches!(next, Next::Batch(_) | Next::Filler(_)));
        next
    }

    fn cut(&mut self) -> Next {
        let Rules { batch_size, last_batch, is_batchwise, planned_steps, fillers } = self.rules;
        if planned_steps.is_some_and(|planned| self.steps >= planned) {
            return Next::End;
        }
        let owes_a_step = planned_steps.is_some() && fillers > 0;
        let Some(mut batch) = self.backlog.pop_front() else {
            return match (self.sources_ended, owes_a_step) {
                (false, _) => Next::Draw,
                (true, true) => Next::Filler(self.filler),
                (true, false) => Next::End,
            };
        };
        let (Ok(rows), false) = (&mut batch.rows, is_batchwise) else { return Next::Batch(batch) };
        while rows.len() < batch_size
            && let Some(Drawn { rows: Ok(following), .. }) = self.backlog.front_mut()
        {
            rows.extend(following.drain(..following.len().min(batch_size - rows.len())));
            if following.is_empty() {
                self.backlog.pop_front();
            }
        }
        let is_short = rows.len() < batch_size && self.backlog.is_empty();
        if is_short && (!self.sources_ended || (last_batch == LastBatch::Drop && !owes_a_step)) {
            // Even samples that are to be dropped stay, since they may yet stand in for bad ones.
            self.backlog.push_front(batch);
            return if self.sources_ended { Next::End } else { Next::Draw };
        }
        batch.after = rows[rows.len() - 1].after.clone();
        Next::Batch(batch)
    }

    /// `rows`, with the last repeated up to `wanted` if short batches are not allowed.
    pub fn padded(&self, mut rows: Vec<Row>, wanted: usize) -> Vec<Row> {
        if self.rules.last_batch != LastBatch::Partial && rows.len() < wanted {
            let mut repeat = Row { padding: true, memo: None, ..rows[rows.len() - 1].clone() };
            repeat.values.iter_mut().flatten().for_each(|tensor| tensor.origin.padding = true);
            rows.resize(wanted, repeat);
        }
        rows
    }
}
