//! Dropping bad samples. The consumer decides, batch by batch, so that what is skipped never depends
//! on what was prefetched.

use super::Pipeline;
use crate::{Error, Ports, lock};

/// An endless stream with this many bad samples in a row, and no reader, has no good ones.
const LONGEST_BAD_RUN: u64 = 1 << 20;

impl<P: Ports> Pipeline<P> {
    /// Drops the samples that `errors` name from the first batch in the queue, as far as the budget
    /// goes, and has the whole queue cut again. Returns whether it did.
    pub(super) fn skip(&mut self, errors: &[Error]) -> bool {
        let (settings, mut guard) = (&self.program.settings, lock(&self.shared.state));
        let state = &mut *guard;
        let Some(Ok(rows)) = state.queue[0].drawn.as_mut().map(|drawn| &mut drawn.rows) else {
            return false;
        };
        let errors: Vec<&Error> =
            errors.iter().take_while(|error| self.program.can_skip(error)).collect();
        let longest_run = self
            .epoch_size()
            .map_or(LONGEST_BAD_RUN, |size| 2 * (size + settings.batch_size) as u64);
        let is_hopeless =
            settings.continuous && self.counts.skipped - self.skipped_at_delivery > longest_run;
        let mut skipped = Vec::new();
        if rows[0].padding {
            if errors.is_empty() || !state.batcher.try_next_filler() {
                return false;
            }
        } else {
            // Padding repeats the last sample, which has failed too.
            let own = errors
                .into_iter()
                .filter(|error| error.sample().is_some_and(|sample| sample < rows.len()));
            let budget = settings.max_bad_samples.saturating_sub(self.progress.skipped);
            skipped.extend(own.take(budget.try_into().unwrap_or(usize::MAX)));
            if skipped.is_empty() || is_hopeless {
                return false;
            }
            for sample in skipped.iter().rev().filter_map(|error| error.sample()) {
                self.progress.advance_to(&rows.remove(sample).after);
            }
            if rows.is_empty() {
                state.feeds.iter_mut().for_each(|feed| _ = feed.pop_front());
            }
        }
        state
            .batcher
            .take_back(state.queue.drain(..).filter_map(|mut pending| pending.drawn.take()));
        state.drawn_to_end = false;
        drop(guard);
        self.shared.wake_driver.notify_one();

        self.progress.skipped += skipped.len() as u64;
        self.counts.skipped += skipped.len() as u64;
        for error in skipped {
            (settings.on_skip)(&error.clone().at_batch(self.progress.epoch, self.progress.batch));
        }
        true
    }

    /// `error`, and why its sample was not skipped if that is news.
    pub(super) fn explain_unskipped(&self, error: Error) -> Error {
        let most = self.program.settings.max_bad_samples;
        if most == 0 || self.progress.skipped < most || !self.program.can_skip(&error) {
            return error;
        }
        error.suffixed(format!(
            "this epoch has already skipped as many samples as `max_bad_samples` allows, {most}"
        ))
    }
}
