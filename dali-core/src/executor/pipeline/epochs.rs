//! Going from epoch to epoch, and saying where the pipeline stands.

use super::Pipeline;
use crate::checkpoint::{Identity, Progress};
use crate::executor::batcher::Batcher;
use crate::executor::driver::EpochBatches;
use crate::executor::resuming::sharing;
use crate::executor::settings::check_epoch;
use crate::executor::sources::End;
use crate::order::Cursor;
use crate::random::Position;
use crate::{Checkpoint, Error, ErrorKind, Ports, Result, lock};

impl<P: Ports> Pipeline<P> {
    /// Iterates over the rest of the current epoch or, if that has ended, over the next one.
    ///
    /// With fed sources it stops when their batches run out.
    pub fn epoch(&mut self) -> Epoch<'_, P> {
        if self.ended {
            self.reset();
        }
        Epoch { pipeline: self, started: false, has_lost_storage: false }
    }

    /// Starts the next epoch, even in the middle of one. If nothing of the current epoch has been
    /// asked for yet, it does nothing. Batches that were fed and not delivered are kept.
    pub fn reset(&mut self) {
        if self.is_begun() {
            self.begin(self.progress.epoch + 1);
        }
    }

    /// Starts `epoch` from its first sample. Batches that were fed and not delivered are kept.
    pub fn set_epoch(&mut self, epoch: u64) -> Result<()> {
        check_epoch("epoch", epoch)?;
        if self.is_begun() || epoch != self.progress.epoch {
            self.begin(epoch);
        }
        Ok(())
    }

    fn is_begun(&self) -> bool {
        self.progress.batch > 0 || self.ended
    }

    fn begin(&mut self, epoch: u64) {
        let (progress, cursor) = self.start_of(epoch);
        (self.progress, self.ended, self.skips) = (progress, false, Default::default());
        *lock(&self.arrived) = None;
        let had_rest = self.readers.rest.take().is_some();
        let mut state = lock(&self.shared.state);
        let coming = state.coming.take().filter(|batches| batches.epoch == epoch);
        // A job of one pass should not pay for the start of another.
        let mut budgets = self.readers.open.iter().filter_map(|reader| reader.dataset.budget());
        state.is_paused |= coming.is_none() && budgets.any(|budget| budget.is_remote);
        state.current = coming.unwrap_or_else(|| {
            EpochBatches::new(epoch, Batcher::new(self.rules, &self.readers, epoch, 0, cursor))
        });
        state.is_rest_over |= had_rest;
        self.shared.wake_driver.notify_one();
    }

    /// Where the pipeline would stand if it began `epoch` now.
    fn start_of(&self, epoch: u64) -> (Progress, Cursor) {
        let (first, delivered) = (1 + self.readers.open.len(), self.progress.cursor());
        let mut cursor =
            Cursor::from_elem(Position { epoch, index: 0 }, first + self.callbacks.len());
        let batcher = &lock(&self.shared.state).current.batcher;
        let mut progress = self.progress.clone();
        progress.start_epoch(epoch);
        for (place, _) in self.callbacks.iter().enumerate().filter(|(_, (_, is_stream))| *is_stream)
        {
            // What a stream gave before its own end, and no batch took, was dropped on request.
            let has_ended = self.ended && batcher.end == Some(End::Callback(place));
            let reached = if has_ended { &batcher.drawn_to } else { &delivered };
            cursor[first + place].index = reached.get(first + place).map_or(0, |at| at.index);
            progress.set_cursor(&cursor);
        }
        (progress, cursor)
    }

    /// Where the pipeline stands after the last batch that it delivered. If the epoch has ended,
    /// that is the start of the next.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let settings = &self.runtime.settings;
        let identity = self
            .identity
            .get_or_init(|| Identity::new(&self.graph, settings.of_results(), &self.readers.open));
        let (mut progress, mut sharing) = (self.progress.clone(), sharing(settings, &self.readers));
        if self.ended {
            (progress, sharing.rest) = (self.start_of(progress.epoch + 1).0, None);
        }
        Ok(Checkpoint::new(progress, sharing, identity.clone()?))
    }

    /// The readers' shard, the number of shards, and the keys that the seeds give their orders.
    #[doc(hidden)]
    pub fn order_keys(&self) -> Option<(usize, usize, Vec<u64>)> {
        let shard = self.readers.shard()?;
        Some((shard.id, shard.count, self.readers.keys().iter().map(|key| key.0).collect()))
    }

    /// Whether the epoch is over because a callback has said so.
    #[doc(hidden)]
    pub fn has_callback_ended(&self) -> bool {
        self.ended && matches!(lock(&self.shared.state).current.batcher.end, Some(End::Callback(_)))
    }

    /// The epoch of the last batch, or the one that the pipeline is about to start.
    pub fn current_epoch(&self) -> u64 {
        self.progress.epoch
    }

    /// The samples in the reader's shard of an epoch, before any are dropped, skipped or padded.
    /// `None` with no reader.
    pub fn epoch_size(&self) -> Option<usize> {
        self.readers.open.first().map(|reader| reader.places().len())
    }

    /// The same over all shards.
    pub fn whole_epoch_size(&self) -> Option<usize> {
        self.readers.epoch_len()
    }

    /// The batches in an epoch, if a reader decides that. Under [`LastBatch::Partial`](crate::LastBatch),
    /// skipped samples can make them fewer. So can a change in the number of ranks, in that epoch.
    pub fn epoch_batches(&self) -> Option<usize> {
        self.batches_of(self.readers.epoch_len()?)
    }

    /// The batches that are yet to come, if this epoch began on another number of ranks.
    #[doc(hidden)]
    pub fn batches_left_after_regrouping(&self) -> Option<usize> {
        let rest = self.readers.rest.as_ref()?;
        let delivered = (self.progress.batch - rest.batches) as usize;
        Some(self.batches_of(rest.places.len())?.saturating_sub(delivered))
    }

    /// The steps in which this shard takes its part of `samples`.
    fn batches_of(&self, samples: usize) -> Option<usize> {
        let shard = self.readers.shard().filter(|_| !self.rules.is_batchwise)?;
        let own = shard.part_of(samples).len().div_ceil(self.batch_size());
        Some(self.rules.planned_steps(samples, shard.count).unwrap_or(own))
    }
}

/// The batches of one epoch. See [`Pipeline::epoch`].
#[must_use]
pub struct Epoch<'a, P> {
    pipeline: &'a mut Pipeline<P>,
    started: bool,
    has_lost_storage: bool,
}

impl<P: Ports> Iterator for Epoch<'_, P> {
    type Item = Result<P::Batches>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_lost_storage {
            return None;
        }
        let started = std::mem::replace(&mut self.started, true);
        let before = self.pipeline.progress.batch;
        let step = self.pipeline.run();
        let kind = step.as_ref().err().map(Error::kind);
        // The same batch would be tried without end by a loop that goes on after errors.
        self.has_lost_storage = kind == Some(ErrorKind::Storage);
        // A source that is not fed is news only the first time.
        let ran_dry = kind == Some(ErrorKind::NotFed) && self.pipeline.progress.batch == before;
        if ran_dry && started { None } else { step.transpose() }
    }
}
