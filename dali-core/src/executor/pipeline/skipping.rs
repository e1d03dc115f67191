//! Dropping bad samples. The consumer decides, batch by batch, so that what is skipped never depends
//! on what was prefetched.

use std::collections::BTreeMap;

use super::Pipeline;
use crate::checkpoint::Progress;
use crate::executor::resuming::keeps_in_step;
use crate::order::Cursor;
use crate::{Error, Ports, lock};

/// An endless stream with this many bad samples in a row, and no reader, has no good ones.
const LONGEST_BAD_RUN: u64 = 1 << 20;

/// What has been skipped on the way to the next batch. It enters the progress with that batch, so
/// a checkpoint that is taken meanwhile does not pass over the good samples between the bad.
#[derive(Default)]
pub(super) struct Skips {
    count: u64,
    /// The count of each epoch that the batch reaches into, with its earlier batches' skips.
    by_epoch: BTreeMap<u64, u64>,
    /// Where the sources stood after the last skipped sample.
    passed: Cursor,
    is_over_budget: bool,
}

impl Skips {
    /// Notes that the batch which follows `progress` ends in `epoch`.
    pub fn reach(&mut self, epoch: Option<u64>, progress: &Progress) {
        self.by_epoch.entry(progress.epoch).or_insert(progress.skipped);
        epoch.into_iter().for_each(|epoch| _ = self.by_epoch.entry(epoch).or_default());
    }

    pub fn commit(mut self, progress: &mut Progress) {
        (progress.epoch, progress.skipped) =
            self.by_epoch.pop_last().unwrap_or((progress.epoch, progress.skipped));
        progress.advance_to(&self.passed);
    }
}

impl<P: Ports> Pipeline<P> {
    /// Drops the samples that `errors` name from the first batch in the queue, as far as the budget
    /// goes, and has the whole queue cut again. Returns whether it did.
    pub(super) fn skip(&mut self, errors: &[Error]) -> bool {
        let (settings, mut guard) = (&self.runtime.settings, lock(&self.shared.state));
        let state = &mut *guard;
        let batches = &mut state.current;
        let Some(drawn) = &mut batches.queue[0].drawn else { return false };
        let Ok(rows) = &mut drawn.rows else { return false };
        let mut errors = errors.iter().take_while(|error| self.runtime.program.can_skip(error));
        let longest_run = self
            .epoch_size()
            .map_or(LONGEST_BAD_RUN, |size| 2 * (size + settings.batch_size) as u64);
        let mut skipped = Vec::new();
        if rows[0].padding {
            if errors.next().is_none() || !batches.batcher.try_next_filler() {
                return false;
            }
        } else if settings.continuous && self.skips.count > longest_run {
            return false;
        } else {
            // Padding repeats the last sample, which has failed too.
            let own = errors.filter_map(|error| Some((error, rows.get(error.sample()?)?)));
            for (error, row) in own {
                let count = self.skips.by_epoch.entry(row.position.epoch).or_default();
                self.skips.is_over_budget = *count >= settings.max_bad_samples;
                if self.skips.is_over_budget {
                    break;
                }
                *count += 1;
                skipped.push(error.clone().at_batch(row.position.epoch, self.progress.batch));
            }
            if skipped.is_empty() {
                return false;
            }
            for sample in skipped.iter().rev().filter_map(Error::sample) {
                let after = rows.remove(sample).after;
                self.skips.passed = after.max(std::mem::take(&mut self.skips.passed));
            }
            drawn.is_sealed = keeps_in_step(settings, &self.readers);
            if rows.is_empty() {
                state.feeds.iter_mut().for_each(|feed| _ = feed.pop_front());
            }
        }
        batches.batcher.take_back(batches.queue.drain(..).filter_map(|pending| pending.drawn));
        batches.drawn_to_end = false;
        drop(guard);
        self.shared.wake_driver.notify_one();

        self.skips.count += skipped.len() as u64;
        self.counts.skipped += skipped.len() as u64;
        skipped.iter().for_each(|error| (settings.on_skip)(error));
        true
    }

    /// `error`, and why its sample was not skipped if that is news.
    pub(super) fn explain_unskipped(&self, error: Error) -> Error {
        if !self.skips.is_over_budget || !self.runtime.program.can_skip(&error) {
            return error;
        }
        error.suffixed(format!(
            "this epoch has already skipped as many samples as `max_bad_samples` allows, {}",
            self.runtime.settings.max_bad_samples
        ))
    }
}
