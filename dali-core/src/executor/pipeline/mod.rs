//! The consumer's end of a running pipeline.

mod skipping;

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel, sync_channel};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::batcher::Batcher;
use super::checkpoint::Progress;
use super::driver::{Shared, State, drive};
use super::identity::Identity;
use super::program::Program;
use super::sources::{Inlet, Sources};
use crate::files::write_atomically;
use crate::graph::{NodeDef, Port};
use crate::operator::OpenReader;
use crate::spelling::unknown_name;
use crate::{
    Batch, Checkpoint, Error, ErrorKind, Node, Ports, Result, SourceBatch, Statistics, lock,
};

/// How long a drop waits for a source's callback. It may be blocked on something, such as a
/// channel, that only closes after the drop.
const CALLBACK_GRACE: Duration = Duration::from_secs(1);
/// As on a main thread: operators are user code.
const STACK_BYTES: usize = 8 << 20;

/// A running graph, which prepares batches on its own threads. Dropping it stops them.
pub struct Pipeline<P = Vec<Node>> {
    shared: Arc<Shared>,
    program: Arc<Program>,
    fed: Vec<Inlet>,
    unused_names: Vec<String>,
    readers: Vec<OpenReader>,
    /// The user's nodes and outputs, and what checkpoints say of them once one is needed.
    graph: (Vec<NodeDef>, Vec<Port>),
    identity: OnceLock<Result<Identity>>,
    progress: Progress,
    counts: Statistics,
    /// `counts.skipped` when the last batch was delivered.
    skipped_at_delivery: u64,
    ended: bool,
    workers: Vec<JoinHandle<()>>,
    driver: Option<JoinHandle<()>>,
    /// Disconnects when the driver has ended. The mutex only makes the pipeline `Sync`.
    driver_alive: Mutex<Receiver<()>>,
    ports: PhantomData<fn() -> P>,
}

impl<P: Ports> Pipeline<P> {
    pub(super) fn start(
        program: Program,
        mut sources: Sources,
        graph: (Vec<NodeDef>, Vec<Port>),
    ) -> Result<Self> {
        let (settings, identity) = (&program.settings, OnceLock::new());
        let readers: Vec<OpenReader> = sources.readers().cloned().collect();
        let mut progress = Progress::default();
        progress.start_epoch(settings.start_epoch);
        if let Some(checkpoint) = &settings.resume {
            checkpoint.check()?;
            let own =
                identity.get_or_init(|| Identity::new(&graph.0, &graph.1, settings, &readers));
            own.clone()?.check_same(&checkpoint.pipeline)?;
            progress = checkpoint.progress.clone();
        }
        let epoch = progress.epoch;
        sources.start_epoch(epoch);
        if !progress.cursor().is_empty() {
            sources.resume(&progress.cursor())?;
        }

        let cannot_start = |error: &dyn std::error::Error| {
            Error::new(ErrorKind::Limit, format!("cannot start a thread: {error}"))
        };
        let new_thread = |name: String| thread::Builder::new().name(name).stack_size(STACK_BYTES);
        let mut workers = Vec::new();
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(program.settings.threads)
            .spawn_handler(|worker| {
                workers.push(
                    new_thread(format!("dali-worker-{}", worker.index())).spawn(|| worker.run())?,
                );
                Ok(())
            });
        let state = State {
            queue: VecDeque::new(),
            batcher: Batcher::new(settings, &sources, progress.batch as usize),
            drawn_to_end: false,
            feeds: vec![VecDeque::new(); sources.fed.len()],
            start_epoch: epoch,
            workers: Some(pool.build().map_err(|error| cannot_start(&error))?),
        };
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            wake_driver: Condvar::new(),
            wake_consumer: Condvar::new(),
        });
        let (alive, driver_alive) = channel();
        let mut pipeline = Self {
            shared,
            counts: Statistics {
                threads: settings.threads,
                prefetch: settings.prefetch,
                ..Statistics::default()
            },
            program: Arc::new(program),
            fed: sources.fed.clone(),
            unused_names: sources.unused_names.clone(),
            readers,
            graph,
            identity,
            progress,
            skipped_at_delivery: 0,
            ended: false,
            workers,
            driver: None,
            driver_alive: Mutex::new(driver_alive),
            ports: PhantomData,
        };
        let (shared, program) = (pipeline.shared.clone(), pipeline.program.clone());
        let driver = new_thread("dali-driver".into()).spawn(move || {
            drive(&shared, &program, sources, epoch);
            drop(alive);
        });
        pipeline.driver = Some(driver.map_err(|error| cannot_start(&error))?);
        Ok(pipeline)
    }

    /// The next batch of every output, or `None` from the end of the epoch until a
    /// [`reset`](Self::reset).
    ///
    /// An error belongs to this batch alone: the next call goes on with the next batch.
    pub fn run(&mut self) -> Result<Option<P::Batches>> {
        let (start, state) = (Instant::now(), lock(&self.shared.state));
        let ready =
            state.queue.iter().filter(|pending| pending.flags.done.load(Ordering::Relaxed)).count();
        drop(state);
        let result = loop {
            match self.wait_for_next()? {
                None => {
                    self.ended = true;
                    return Ok(None);
                }
                Some(Ok(batches)) => break Ok(batches),
                Some(Err(errors)) if self.skip(&errors) => {}
                Some(Err(mut errors)) => break Err(self.explain_unskipped(errors.swap_remove(0))),
            }
        };

        let mut state = lock(&self.shared.state);
        state.queue.pop_front().inspect(|pending| self.progress.advance_to(&pending.after));
        state.feeds.iter_mut().for_each(|feed| _ = feed.pop_front());
        drop(state);
        self.shared.wake_driver.notify_one();

        self.skipped_at_delivery = self.counts.skipped;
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
        let (start, state) = (Instant::now(), lock(&self.shared.state));
        if state.feeds.iter().any(VecDeque::is_empty) {
            return true;
        }
        let nothing_yet = |state: &mut State| state.queue.is_empty() && !state.drawn_to_end;
        let (mut state, _) = self
            .shared
            .wake_consumer
            .wait_timeout_while(state, timeout, nothing_yet)
            .unwrap_or_else(PoisonError::into_inner);
        let Some(receiver) = state.queue.front_mut().and_then(|pending| pending.result.take())
        else {
            return state.drawn_to_end;
        };
        drop(state);
        let outcome = receiver.recv_timeout(timeout.saturating_sub(start.elapsed()));
        let is_ready = !matches!(outcome, Err(RecvTimeoutError::Timeout));
        // What has come goes back into a channel, where `run` looks for it.
        let (sender, refilled) = sync_channel(1);
        lock(&self.shared.state).queue[0].result =
            Some(if outcome.is_ok_and(|outcome| sender.send(outcome).is_ok()) {
                refilled
            } else {
                receiver
            });
        self.counts.waited += start.elapsed();
        is_ready
    }

    /// The outputs or the errors of the first batch in the queue, which stays there.
    fn wait_for_next(&mut self) -> Result<Option<Result<Vec<Batch>, Vec<Error>>>> {
        let state = lock(&self.shared.state);
        let unfed = self.fed.iter().zip(&state.feeds).find(|(_, feed)| feed.is_empty());
        if let Some((inlet, _)) = unfed.filter(|_| !state.drawn_to_end) {
            let message = format!("the source `{}` has no data; feed it first", inlet.name);
            return Err(Error::new(ErrorKind::NotFed, message).at_site(&inlet.site));
        }
        let nothing_yet = |state: &mut State| state.queue.is_empty() && !state.drawn_to_end;
        let mut state = self
            .shared
            .wake_consumer
            .wait_while(state, nothing_yet)
            .unwrap_or_else(PoisonError::into_inner);
        let Some(pending) = state.queue.front_mut() else { return Ok(None) };
        if let Some(epoch) = pending.epoch.filter(|&epoch| epoch > self.progress.epoch) {
            (self.progress.epoch, self.progress.skipped) = (epoch, 0);
        }
        let receiver = pending.result.take();
        drop(state);

        let outcome = receiver.and_then(|receiver| receiver.recv().ok());
        let outcome = outcome
            .unwrap_or_else(|| Err(vec![Error::new(ErrorKind::Panic, "a worker thread stopped")]));
        Ok(Some(outcome.and_then(|finished| {
            finished.deliver(&self.program.profiler).map_err(|error| vec![error])
        })))
    }

    /// Iterates over the rest of the current epoch or, if that has ended, over the next one.
    ///
    /// With fed sources it stops when their batches run out.
    pub fn epoch(&mut self) -> Epoch<'_, P> {
        if self.ended {
            self.reset();
        }
        Epoch { pipeline: self, started: false }
    }

    /// Starts the next epoch, even in the middle of one. If nothing of the current epoch has been
    /// asked for yet, it does nothing. Batches that were fed and not delivered are kept.
    pub fn reset(&mut self) {
        if self.progress.batch == 0 && !self.ended {
            return;
        }
        self.progress.start_epoch(self.progress.epoch + 1);
        self.ended = false;
        let mut state = lock(&self.shared.state);
        state.queue.clear();
        state.batcher.start_epoch();
        (state.start_epoch, state.drawn_to_end) = (self.progress.epoch, false);
        self.shared.wake_driver.notify_one();
    }

    /// Where the pipeline stands after the last batch that it delivered. If the epoch has ended,
    /// that is the start of the next.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let (nodes, outputs) = &self.graph;
        let identity = self
            .identity
            .get_or_init(|| Identity::new(nodes, outputs, &self.program.settings, &self.readers));
        let mut progress = self.progress.clone();
        if self.ended {
            progress.start_epoch(progress.epoch + 1);
        }
        Ok(Checkpoint::new(progress, identity.clone()?))
    }

    /// Queues a [`Batch`] or a `Vec<Tensor>` for the external source called `name`. Work on it
    /// starts once every fed source has a batch.
    pub fn feed_input(&mut self, name: &str, data: impl SourceBatch<Outputs = Node>) -> Result<()> {
        let Some(place) = self.fed.iter().position(|inlet| inlet.name == name) else {
            if self.unused_names.iter().any(|unused| unused == name) {
                return Ok(());
            }
            return Err(Error::graph(unknown_name(
                "fed source",
                name,
                self.fed.iter().map(|inlet| &*inlet.name),
            )));
        };
        let inlet = &self.fed[place];
        let batch: Batch =
            Node::from_batches(data.into_batches().map_err(|error| error.at_site(&inlet.site))?);
        let batch = inlet.admit(0, batch, self.batch_size())?;
        lock(&self.shared.state).feeds[place].push_back(batch);
        self.shared.wake_driver.notify_one();
        Ok(())
    }

    /// The most samples in a batch.
    pub fn batch_size(&self) -> usize {
        self.program.settings.batch_size
    }

    /// The epoch of the last batch, or the one that the pipeline is about to start.
    pub fn current_epoch(&self) -> u64 {
        self.progress.epoch
    }

    /// The samples in the reader's shard of an epoch, before any are dropped, skipped or padded.
    /// `None` with no reader.
    pub fn epoch_size(&self) -> Option<usize> {
        self.readers.first().map(|reader| reader.shard().places().len())
    }

    /// The same over all shards.
    pub fn whole_epoch_size(&self) -> Option<usize> {
        self.readers.first().map(|reader| reader.shard().epoch_len)
    }

    /// The batches in an epoch, if a reader decides that. Under [`LastBatch::Partial`](crate::LastBatch),
    /// skipped samples can make them fewer.
    pub fn epoch_batches(&self) -> Option<usize> {
        let batcher = &lock(&self.shared.state).batcher;
        let size = self.epoch_size().filter(|_| !batcher.is_batchwise())?;
        Some(batcher.planned_steps().unwrap_or(size.div_ceil(self.batch_size())))
    }

    /// The name of each of the reader's classes from 0 on, if they have names.
    pub fn class_names(&self) -> Vec<String> {
        self.readers.first().map(|reader| reader.dataset.class_names()).unwrap_or_default()
    }

    /// Counts, the state of the queue and, if the pipeline is profiled, each operator's time.
    pub fn statistics(&self) -> Statistics {
        self.program.profiler.complete(&self.counts)
    }

    /// Writes the first 250,000 steps of a [profiled](crate::PipelineBuilder::profile) pipeline as a
    /// trace that Perfetto opens.
    pub fn save_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        let trace = self.program.profiler.trace(self.program.settings.threads);
        let trace = trace.ok_or_else(|| {
            Error::argument("a trace needs a pipeline built with `profile(true)`")
        })?;
        write_atomically(path.as_ref(), trace.as_bytes())
    }

    /// The names of the outputs, in their order.
    pub fn output_names(&self) -> Vec<&str> {
        self.program.outputs.iter().map(|output| output.name.as_str()).collect()
    }

    /// The names of the sources that need [`feed_input`](Self::feed_input).
    pub fn input_names(&self) -> Vec<&str> {
        self.fed.iter().map(|inlet| inlet.name.as_str()).collect()
    }
}

impl<P> Drop for Pipeline<P> {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        state.queue.clear();
        state.workers = None;
        drop(state);
        self.shared.wake_driver.notify_one();
        // A callback or an operator may drop the last handle, and a thread cannot wait for itself.
        let own = thread::current().id();
        if self.workers.iter().chain(&self.driver).any(|handle| handle.thread().id() == own) {
            return;
        }
        self.workers.drain(..).for_each(|worker| _ = worker.join());
        let stopped = lock(&self.driver_alive).recv_timeout(CALLBACK_GRACE)
            == Err(RecvTimeoutError::Disconnected);
        if let Some(driver) = self.driver.take().filter(|_| stopped) {
            _ = driver.join();
        }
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

/// The batches of one epoch. See [`Pipeline::epoch`].
#[must_use]
pub struct Epoch<'a, P> {
    pipeline: &'a mut Pipeline<P>,
    started: bool,
}

impl<P: Ports> Iterator for Epoch<'_, P> {
    type Item = Result<P::Batches>;

    fn next(&mut self) -> Option<Self::Item> {
        let started = std::mem::replace(&mut self.started, true);
        let before = self.pipeline.progress.batch;
        let step = self.pipeline.run();
        // An error that took up no batch is a source that is not fed: news only the first time.
        let ran_dry = step.is_err() && self.pipeline.progress.batch == before;
        if ran_dry && started { None } else { step.transpose() }
    }
}
