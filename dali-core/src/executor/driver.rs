//! The thread that keeps the prefetch queue full, and the state that it shares with the consumer.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use rayon::ThreadPool;

use super::batcher::{Batcher, Next, Rules};
use super::job::{Handle, Job};
use super::runtime::Runtime;
use super::sources::{Drawn, Sources};
use super::window::Window;
use crate::order::Cursor;
use crate::profile::Timer;
use crate::random::Position;
use crate::{Batch, lock};

/// A batch that has been started. Dropping it cancels the work.
pub(super) struct StartedBatch {
    pub job: Handle,
    /// The epoch of its last sample, if it has any.
    pub epoch: Option<u64>,
    /// Where the sources stand after it.
    pub after: Cursor,
    /// Its samples before any work or padding, if they may have to be cut again.
    pub drawn: Option<Drawn>,
}

/// The batches of one epoch.
pub(super) struct EpochBatches {
    pub epoch: u64,
    pub queue: VecDeque<StartedBatch>,
    pub batcher: Batcher,
    /// Whether the queue holds all that is left of the epoch.
    pub drawn_to_end: bool,
    /// Tells it from one that has replaced it while the sources were being called.
    identity: Arc<()>,
}

impl EpochBatches {
    pub fn new(epoch: u64, batcher: Batcher) -> Self {
        let (queue, identity) = Default::default();
        Self { epoch, queue, batcher, drawn_to_end: false, identity }
    }
}

pub(super) struct State {
    pub current: EpochBatches,
    /// The next epoch, which is begun while the last batches of this one are in work.
    pub coming: Option<EpochBatches>,
    /// For each fed source, its batches. One stays here until its result is delivered, so a reset
    /// loses none.
    pub feeds: Vec<VecDeque<Batch>>,
    pub is_paused: bool,
    /// Whether the consumer has left an epoch that began on another number of ranks.
    pub is_rest_over: bool,
    /// `None` once the pipeline is dropped.
    pub workers: Option<ThreadPool>,
}

impl State {
    fn pending(&self) -> impl Iterator<Item = &StartedBatch> {
        self.current.queue.iter().chain(self.coming.iter().flat_map(|batches| &batches.queue))
    }

    fn queue_of(&mut self, identity: &Arc<()>) -> Option<&mut EpochBatches> {
        let mut both = [&mut self.current].into_iter().chain(&mut self.coming);
        both.find(|batches| Arc::ptr_eq(&batches.identity, identity))
    }
}

pub(super) struct Shared {
    pub state: Mutex<State>,
    pub wake_driver: Condvar,
    pub wake_consumer: Condvar,
}

pub(super) struct Driver {
    shared: Arc<Shared>,
    runtime: Arc<Runtime>,
    sources: Sources,
    rules: Rules,
    window: Window,
    crosses_epochs: bool,
}

impl Driver {
    pub fn new(shared: Arc<Shared>, runtime: Arc<Runtime>, sources: Sources, rules: Rules) -> Self {
        let (settings, weak) = (&runtime.settings, Arc::downgrade(&shared));
        // A pinned pool of the user's may be just large enough for `prefetch` batches.
        let may_widen = (sources.are_stateless() || settings.prefetch.is_none())
            && settings.pools.pinned.is_none();
        let window = Window::new(settings, may_widen, move || {
            if let Some(shared) = weak.upgrade() {
                drop(lock(&shared.state));
                shared.wake_driver.notify_one();
            }
        });
        let crosses_epochs =
            sources.are_stateless() && !settings.continuous && settings.prefetch() > 1;
        Self { shared, runtime, sources, rules, window, crosses_epochs }
    }

    pub fn run(mut self) {
        let (shared, runtime) = (self.shared.clone(), self.runtime.clone());
        let value_count = runtime.program.destinations.len();
        loop {
            let must_wait = |state: &mut State| state.workers.is_some() && !self.has_work(state);
            let mut guard = (shared.wake_driver.wait_while(lock(&shared.state), must_wait))
                .unwrap_or_else(PoisonError::into_inner);
            if std::mem::take(&mut guard.is_rest_over) {
                self.sources.forget_rest();
            }
            let State { current, coming, feeds, workers: Some(workers), .. } = &mut *guard else {
                return;
            };
            let batches = match current.drawn_to_end {
                true => coming.get_or_insert_with(|| self.lane_of(current.epoch + 1)),
                false => current,
            };
            match batches.batcher.next() {
                Next::Batch(batch) => self.start(batches, batch, workers),
                Next::End => batches.drawn_to_end = true,
                Next::Filler(place) => {
                    let at = Position { epoch: batches.epoch, index: place as u64 };
                    let identity = batches.identity.clone();
                    drop(guard);
                    let row = self.sources.filler(at, value_count);
                    if let Some(batches) = lock(&shared.state).queue_of(&identity) {
                        batches.batcher.add_filler(row);
                    }
                    continue;
                }
                Next::Draw => {
                    let fed = feeds.iter().map(|feed| feed[batches.queue.len()].clone()).collect();
                    let (identity, mut cursor) =
                        (batches.identity.clone(), batches.batcher.drawn_to.clone());
                    drop(guard);
                    runtime.pool.age();
                    let draw = || self.sources.draw(&mut cursor, fed, value_count);
                    let drawn = runtime.program.profiler.time(Timer::SOURCES, 0, draw);
                    if let Some(batches) = lock(&shared.state).queue_of(&identity) {
                        batches.batcher.add(drawn, cursor);
                    }
                    continue;
                }
            }
            drop(guard);
            shared.wake_consumer.notify_one();
        }
    }

    fn has_work(&self, state: &State) -> bool {
        if let (Some(workers), Some(_)) = (&state.workers, &self.runtime.gpu) {
            let first = state.pending().take(self.runtime.settings.prefetch());
            first.for_each(|pending| pending.job.admit_to_gpu(workers));
        }
        let State { current, coming, feeds, .. } = state;
        let (is_open, queued) = match current.drawn_to_end {
            false => (true, current.queue.len()),
            true => {
                let is_open = self.crosses_epochs
                    && self.sources.may_cross_epochs()
                    && coming.as_ref().is_none_or(|it| !it.drawn_to_end);
                (is_open, current.queue.len() + coming.as_ref().map_or(0, |it| it.queue.len()))
            }
        };
        let starved =
            current.batcher.backlog_len() == 0 && feeds.iter().any(|feed| feed.len() <= queued);
        let is_first_done = state.pending().next().is_some_and(|pending| pending.job.is_done());
        is_open && !state.is_paused && !starved && self.window.has_room(queued, is_first_done)
    }

    fn lane_of(&self, epoch: u64) -> EpochBatches {
        let start = self.sources.start_of(epoch);
        EpochBatches::new(epoch, Batcher::new(self.rules, &self.sources.readers, epoch, 0, start))
    }

    fn start(&self, batches: &mut EpochBatches, mut batch: Drawn, workers: &ThreadPool) {
        let runtime = &self.runtime;
        let may_be_cut_again = runtime.settings.max_bad_samples > 0;
        if may_be_cut_again
            && (runtime.program.stages.first())
                .is_some_and(|stage| !stage.per_sample.is_empty() && stage.ignores_the_batch())
        {
            batch.rows.iter_mut().flatten().for_each(|row| _ = row.memo.get_or_insert_default());
        }
        let drawn = may_be_cut_again.then(|| batch.clone());
        let epoch = batch.rows.as_ref().ok().and_then(|rows| Some(rows.last()?.position.epoch));
        let job = batch.rows.map_or_else(Handle::failed, |rows| {
            let rows = batches.batcher.padded(rows, batch.wanted, batch.is_sealed);
            Handle::start(Job::new(runtime.clone(), rows, self.window.load.clone()), workers)
        });
        batches.queue.push_back(StartedBatch { job, epoch, after: batch.after, drawn });
    }
}
