//! The thread that keeps the prefetch queue full, and the state that it shares with the consumer.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use rayon::ThreadPool;

use super::batcher::{Batcher, Next};
use super::job::{Flags, Job, Outcome};
use super::profile::Timer;
use super::program::Program;
use super::sources::{Cursor, Drawn, Sources};
use crate::{Batch, lock};

/// A batch that has been started. Dropping it cancels the work.
pub(super) struct Pending {
    /// The consumer takes this to wait on it. The entry stays in the queue meanwhile.
    pub result: Option<Receiver<Outcome>>,
    /// The epoch of its last sample, if it has any.
    pub epoch: Option<u64>,
    /// Where the sources stand after it.
    pub after: Cursor,
    /// Its samples before any work or padding, if they may have to be cut again.
    pub drawn: Option<Drawn>,
    pub flags: Arc<Flags>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.flags.cancelled.store(true, Ordering::Relaxed);
    }
}

pub(super) struct State {
    pub queue: VecDeque<Pending>,
    pub batcher: Batcher,
    /// Whether the queue holds all that is left of the epoch.
    pub drawn_to_end: bool,
    /// For each fed source, its batches. One stays here until its result is delivered, so a reset
    /// loses none.
    pub feeds: Vec<VecDeque<Batch>>,
    /// The epoch that the last reset asked for.
    pub start_epoch: u64,
    /// `None` once the pipeline is dropped.
    pub workers: Option<ThreadPool>,
}

pub(super) struct Shared {
    pub state: Mutex<State>,
    pub wake_driver: Condvar,
    pub wake_consumer: Condvar,
}

/// `sources` stand somewhere in `epoch`.
pub(super) fn drive(shared: &Shared, program: &Arc<Program>, mut sources: Sources, mut epoch: u64) {
    let value_count = program.fates.len();
    loop {
        let must_wait = |state: &mut State| {
            let queued = state.queue.len();
            let starved = state.batcher.backlog_len() == 0
                && state.feeds.iter().any(|feed| feed.len() <= queued);
            state.workers.is_some()
                && (state.drawn_to_end || queued >= program.settings.prefetch || starved)
        };
        let mut state = shared
            .wake_driver
            .wait_while(lock(&shared.state), must_wait)
            .unwrap_or_else(PoisonError::into_inner);
        if state.workers.is_none() {
            return;
        }
        if state.start_epoch != epoch {
            epoch = state.start_epoch;
            sources.start_epoch(epoch);
        }
        match state.batcher.next() {
            Next::Batch(batch) => start(&mut state, program, batch),
            Next::Filler(place) => {
                let rows = Ok(vec![sources.filler(place, value_count)]);
                start(
                    &mut state,
                    program,
                    Drawn { rows, wanted: program.settings.batch_size, after: sources.cursor() },
                );
            }
            Next::End => state.drawn_to_end = true,
            Next::Draw => {
                let fed = state.feeds.iter().map(|feed| feed[state.queue.len()].clone()).collect();
                drop(state);
                program.pool.age();
                let drawn =
                    program.profiler.time(Timer::SOURCES, 0, || sources.draw(fed, value_count));
                let mut state = lock(&shared.state);
                if state.start_epoch == epoch {
                    state.batcher.add(drawn);
                }
                continue;
            }
        }
        drop(state);
        shared.wake_consumer.notify_one();
    }
}

fn start(state: &mut State, program: &Arc<Program>, mut batch: Drawn) {
    let may_be_cut_again = program.settings.max_bad_samples > 0;
    if may_be_cut_again
        && program
            .stages
            .first()
            .is_some_and(|stage| !stage.per_sample.is_empty() && stage.ignores_the_batch())
    {
        batch.rows.iter_mut().flatten().for_each(|row| _ = row.memo.get_or_insert_default());
    }
    let drawn = may_be_cut_again.then(|| batch.clone());
    let ((sender, result), flags) = (sync_channel(1), Arc::<Flags>::default());
    let epoch = batch.rows.as_ref().ok().and_then(|rows| Some(rows.last()?.position.epoch));
    match (batch.rows, &state.workers) {
        (Ok(rows), Some(workers)) => {
            let job = Job::new(
                program.clone(),
                state.batcher.padded(rows, batch.wanted),
                flags.clone(),
                sender,
            );
            workers.spawn(move || Arc::new(job).run_from(0));
        }
        (rows, _) => _ = sender.send(Err(rows.err().into_iter().collect())),
    }
    state.queue.push_back(Pending {
        result: Some(result),
        epoch,
        after: batch.after,
        drawn,
        flags,
    });
}
