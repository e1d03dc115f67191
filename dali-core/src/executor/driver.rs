//! The thread that keeps the prefetch queue full, and the state that it shares with the consumer.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use rayon::ThreadPool;

use super::job::{Finished, Job};
use super::program::Program;
use super::sources::Sources;
use crate::lock;
use crate::{Batch, Result};

/// A batch that has been started. Dropping it cancels the work.
pub(super) struct Pending {
    /// The consumer takes this to wait on it. The entry stays in the queue meanwhile.
    pub result: Option<Receiver<Result<Finished>>>,
    /// The epoch of its last sample, if it has any.
    pub epoch: Option<u64>,
    cancelled: Arc<AtomicBool>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

pub(super) struct State {
    pub queue: VecDeque<Pending>,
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

pub(super) fn drive(shared: &Shared, program: &Arc<Program>, mut sources: Sources) {
    let mut epoch = 0;
    loop {
        let must_wait = |state: &mut State| {
            let queued = state.queue.len();
            let starved = state.feeds.iter().any(|feed| feed.len() <= queued);
            state.workers.is_some()
                && (state.drawn_to_end || queued >= program.settings.prefetch || starved)
        };
        let state = shared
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
        let fed = state.feeds.iter().map(|feed| feed[state.queue.len()].clone()).collect();
        drop(state);

        program.pool.age();
        let drawn = sources.draw(fed, program.fates.len());

        let mut state = lock(&shared.state);
        let Some(workers) = &state.workers else { return };
        if state.start_epoch != epoch {
            continue;
        }
        match drawn {
            None => state.drawn_to_end = true,
            Some(rows) => {
                let (sender, result) = sync_channel(1);
                let cancelled = Arc::new(AtomicBool::new(false));
                let epoch = rows.as_ref().ok().and_then(|rows| Some(rows.last()?.position.epoch));
                match rows {
                    Ok(rows) => {
                        let job =
                            Arc::new(Job::new(program.clone(), rows, cancelled.clone(), sender));
                        workers.spawn(move || job.run_from(0));
                    }
                    Err(error) => _ = sender.send(Err(error)),
                }
                state.queue.push_back(Pending { result: Some(result), epoch, cancelled });
            }
        }
        drop(state);
        shared.wake_consumer.notify_one();
    }
}
