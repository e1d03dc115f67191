//! The consumer's end of a running pipeline.

mod epochs;
mod lifetime;
mod skipping;

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use lifetime::Threads;
use skipping::Skips;

use super::batcher::{Batcher, Rules};
use super::driver::{EpochBatches, Shared, State};
use super::job::Finished;
use super::runtime::Runtime;
use super::sources::{ExternalSlot, Readers};
use crate::checkpoint::{Identity, Progress};
use crate::files::write_atomically;
use crate::graph::{Callback, Supply, Wiring};
use crate::order::Cursor;
use crate::random::Position;
use crate::spelling::unknown_name;
use crate::{Batch, Error, ErrorKind, Node, Ports, Result, SourceBatch, Statistics, lock};

pub use epochs::Epoch;

/// A running graph, which prepares batches on its own threads. Dropping it stops them.
pub struct Pipeline<P = Vec<Node>> {
    shared: Arc<Shared>,
    runtime: Arc<Runtime>,
    rules: Rules,
    fed: Vec<ExternalSlot>,
    /// For each of those that repeats its last batch, that one.
    repeated: Vec<Option<Batch>>,
    readers: Readers,
    /// Each with whether it is a stream.
    callbacks: Vec<(Callback, bool)>,
    /// The user's nodes and outputs, and what checkpoints say of them once one is needed.
    graph: Wiring,
    identity: OnceLock<Result<Identity>>,
    progress: Progress,
    counts: Statistics,
    skips: Skips,
    /// The first batch in the queue, once it has come. The mutex only makes the pipeline `Sync`.
    arrived: Mutex<Option<Result<Finished>>>,
    ended: bool,
    threads: Threads,
    ports: PhantomData<fn() -> P>,
}

impl<P: Ports> Pipeline<P> {
    /// The next batch of every output, or `None` from the end of the epoch until a
    /// [`reset`](Self::reset).
    ///
    /// An error belongs to this batch alone: the next call goes on with the next batch.
    pub fn run(&mut self) -> Result<Option<P::Batches>> {
        let (start, state) = (Instant::now(), lock(&self.shared.state));
        let ready = state.current.queue.iter().filter(|pending| pending.job.is_done()).count();
        drop(state);
        let result = loop {
            self.await_next(Duration::MAX);
            let Some(arrived) = lock(&self.arrived).take() else {
                self.check_fed(&lock(&self.shared.state))?;
                std::mem::take(&mut self.skips).commit(&mut self.progress);
                self.ended = true;
                return Ok(None);
            };
            match arrived.map(|finished| finished.deliver(&self.runtime.program.profiler)) {
                Ok(Ok(batches)) => break Ok(batches),
                Err(error) if error.kind() == ErrorKind::Storage => {
                    self.draw_again();
                    return Err(error.at_batch(self.progress.epoch, self.progress.batch));
                }
                Ok(Err(error)) if self.skip(std::slice::from_ref(&error)) => {}
                Ok(Err(error)) | Err(error) => break Err(self.explain_unskipped(error)),
            }
        };
        self.pass_first();
        self.runtime.caches.iter().for_each(|cache| cache.report());

        let (progress, counts) = (&mut self.progress, &mut self.counts);
        let (place, samples) =
            (progress.batch, result.as_ref().map_or(0, |batches| batches[0].len() as u64));
        (progress.batch, progress.total_batches, progress.total_samples) =
            (place + 1, progress.total_batches + 1, progress.total_samples + samples);
        (counts.batches, counts.samples) = (counts.batches + 1, counts.samples + samples);
        (counts.ready, counts.waited) =
            (counts.ready + ready as u64, counts.waited + start.elapsed());
        result
            .map(|batches| Some(P::from_batches(batches)))
            .map_err(|error| error.at_batch(progress.epoch, place))
    }

    /// Waits at most `timeout` for the next batch, and returns whether [`run`](Self::run) would find
    /// it, an error, or the end of the epoch.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        let start = Instant::now();
        let is_ready = self.await_next(timeout);
        self.counts.waited += start.elapsed();
        is_ready
    }

    /// Waits until the first batch has `arrived`, or none will. Returns false after `timeout`.
    fn await_next(&mut self, timeout: Duration) -> bool {
        let start = Instant::now();
        let left = || timeout.saturating_sub(start.elapsed());
        while lock(&self.arrived).is_none() {
            let mut state = lock(&self.shared.state);
            if std::mem::take(&mut state.is_paused) {
                self.shared.wake_driver.notify_one();
            }
            for (feed, last) in state.feeds.iter_mut().zip(&self.repeated) {
                if let Some(last) = last.as_ref().filter(|_| feed.is_empty() && !timeout.is_zero())
                {
                    feed.push_back(last.clone());
                    self.shared.wake_driver.notify_one();
                }
            }
            if self.check_fed(&state).is_err() {
                return true;
            }
            let nothing_yet =
                |state: &mut State| state.current.queue.is_empty() && !state.current.drawn_to_end;
            let (mut state, _) =
                (self.shared.wake_consumer.wait_timeout_while(state, left(), nothing_yet))
                    .unwrap_or_else(PoisonError::into_inner);
            let Some(first) = state.current.queue.front_mut() else {
                return state.current.drawn_to_end;
            };
            let (receiver, epoch) = (first.job.result.take(), first.epoch);
            drop(state);
            let outcome = match receiver.as_ref().map(|receiver| receiver.recv_timeout(left())) {
                Some(Ok(outcome)) => outcome,
                Some(Err(RecvTimeoutError::Timeout)) => {
                    lock(&self.shared.state).current.queue[0].job.result = receiver;
                    return false;
                }
                _ => Err(vec![Error::new(ErrorKind::Panic, "a worker thread stopped")]),
            };
            self.skips.reach(epoch, &self.progress);
            match outcome {
                Err(errors) if self.skip(&errors) => {
                    if left().is_zero() {
                        return false;
                    }
                }
                _ => {
                    *lock(&self.arrived) = Some(outcome.map_err(|mut errors| errors.swap_remove(0)))
                }
            }
        }
        true
    }

    /// Drops all that follows the last delivered batch, and waits to be asked for it again.
    fn draw_again(&mut self) {
        let (epoch, steps) = (self.progress.epoch, self.progress.batch as usize);
        let cursor = Some(self.progress.cursor()).filter(|cursor| !cursor.is_empty());
        let sources = 1 + self.readers.open.len() + self.callbacks.len();
        let cursor =
            cursor.unwrap_or_else(|| Cursor::from_elem(Position { epoch, index: 0 }, sources));
        let batcher = Batcher::new(self.rules, &self.readers, epoch, steps, cursor);
        self.skips = Default::default();
        let mut state = lock(&self.shared.state);
        (state.current, state.coming, state.is_paused) =
            (EpochBatches::new(epoch, batcher), None, true);
    }

    fn check_fed(&self, state: &State) -> Result<()> {
        let unfed = self.fed.iter().zip(&state.feeds).find(|(_, feed)| feed.is_empty());
        unfed.filter(|_| !state.current.drawn_to_end).map_or(Ok(()), |(slot, _)| {
            let message = format!("the source `{}` has no data; feed it first", slot.name);
            Err(Error::new(ErrorKind::NotFed, message).at_site(&slot.site))
        })
    }

    /// Moves past the first batch in the queue, and lets go of all that it was made from.
    fn pass_first(&mut self) {
        let mut state = lock(&self.shared.state);
        let first = state.current.queue.pop_front();
        let fed: Vec<_> = state.feeds.iter_mut().map(VecDeque::pop_front).collect();
        drop(state);
        self.shared.wake_driver.notify_one();
        std::mem::take(&mut self.skips).commit(&mut self.progress);
        first.iter().for_each(|first| self.progress.advance_to(&first.after));
        drop((first, fed));
        let delivered = self.progress.cursor();
        let in_callbacks = delivered.iter().skip(1 + self.readers.open.len());
        for ((callback, is_stream), &delivered) in self.callbacks.iter().zip(in_callbacks) {
            if let Supply::InTurn(supply) = &callback.supply {
                supply.release(delivered, *is_stream);
            }
        }
    }

    /// Queues a [`Batch`] or a `Vec<Tensor>` for the external source called `name`. Work on it
    /// starts once every fed source has a batch.
    pub fn feed_input(&mut self, name: &str, data: impl SourceBatch<Outputs = Node>) -> Result<()> {
        self.feed_inputs([(name, data)])
    }

    /// Feeds several sources, or none if one refuses its data.
    #[doc(hidden)]
    pub fn feed_inputs<'a, D: SourceBatch<Outputs = Node>>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'a str, D)>,
    ) -> Result<()> {
        let mut admitted = Vec::new();
        for (name, data) in inputs {
            let Some(place) = self.fed.iter().position(|slot| slot.name == name) else {
                if self.runtime.program.unused_names.iter().any(|unused| unused == name) {
                    continue;
                }
                return Err(Error::graph(unknown_name("fed source", name, self.input_names())));
            };
            let slot = &self.fed[place];
            let batch: Batch =
                Node::from_batches(data.into_batches().map_err(|error| error.at_site(&slot.site))?);
            admitted.push((place, slot.admit(0, batch, self.batch_size())?));
        }
        let mut state = lock(&self.shared.state);
        for (place, batch) in admitted {
            self.repeated[place] = self.fed[place].expected.repeats_last.then(|| batch.clone());
            state.feeds[place].push_back(batch);
        }
        self.shared.wake_driver.notify_one();
        Ok(())
    }

    /// The most samples in a batch.
    pub fn batch_size(&self) -> usize {
        self.runtime.settings.batch_size
    }

    /// The name of each of the reader's classes from 0 on, if they have names.
    pub fn class_names(&self) -> Vec<String> {
        let mut all = self.readers.open.iter().map(|reader| reader.dataset.class_names());
        all.find(|names| !names.is_empty()).unwrap_or_default()
    }

    /// Counts, the state of the queue and, if the pipeline is profiled, each operator's time.
    pub fn statistics(&self) -> Statistics {
        let mut statistics = self.runtime.program.profiler.complete(&self.counts);
        self.runtime.caches.iter().for_each(|cache| cache.add_to(&mut statistics));
        statistics
    }

    /// Writes the first 250,000 steps of a [profiled](crate::PipelineBuilder::profile) pipeline as a
    /// trace that Perfetto opens.
    pub fn save_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        let trace = self.runtime.program.profiler.trace(self.runtime.settings.threads);
        let trace = trace.ok_or_else(|| {
            Error::argument("a trace needs a pipeline built with `profile(true)`")
        })?;
        write_atomically(path.as_ref(), trace.as_bytes())
    }

    /// The names of the outputs, in their order.
    pub fn output_names(&self) -> Vec<&str> {
        self.runtime.program.outputs.iter().map(|output| output.name.as_str()).collect()
    }

    /// The names of the sources that need [`feed_input`](Self::feed_input).
    pub fn input_names(&self) -> Vec<&str> {
        self.fed.iter().map(|slot| slot.name.as_str()).collect()
    }
}

impl<P: Ports> std::fmt::Debug for Pipeline<P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pipeline")
            .field("outputs", &self.output_names())
            .field("epoch", &self.progress.epoch)
            .finish_non_exhaustive()
    }
}
