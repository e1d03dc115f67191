//! The consumer's end of a running pipeline.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::driver::{Shared, State, drive};
use super::program::Program;
use super::sources::{Inlet, Sources};
use crate::lock;
use crate::spelling::unknown_name;
use crate::{Batch, Error, ErrorKind, Node, Ports, Result, SourceBatch};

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
    epoch_size: Option<usize>,
    epoch: u64,
    /// Batches and errors delivered since the last reset.
    delivered: u64,
    ended: bool,
    workers: Vec<JoinHandle<()>>,
    driver: Option<JoinHandle<()>>,
    /// Disconnects when the driver has ended. The mutex only makes the pipeline `Sync`.
    driver_alive: Mutex<Receiver<()>>,
    ports: PhantomData<fn() -> P>,
}

impl<P: Ports> Pipeline<P> {
    pub(super) fn start(program: Program, sources: Sources) -> Result<Self> {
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
            drawn_to_end: false,
            feeds: vec![VecDeque::new(); sources.fed.len()],
            start_epoch: 0,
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
            program: Arc::new(program),
            fed: sources.fed.clone(),
            unused_names: sources.unused_names.clone(),
            epoch_size: sources.epoch_size(),
            epoch: 0,
            delivered: 0,
            ended: false,
            workers,
            driver: None,
            driver_alive: Mutex::new(driver_alive),
            ports: PhantomData,
        };
        let (shared, program) = (pipeline.shared.clone(), pipeline.program.clone());
        let driver = new_thread("dali-driver".into()).spawn(move || {
            drive(&shared, &program, sources);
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
        let Some(pending) = state.queue.front_mut() else {
            self.ended = true;
            return Ok(None);
        };
        self.epoch = pending.epoch.unwrap_or(self.epoch);
        let receiver = pending.result.take();
        drop(state);

        let result =
            receiver.and_then(|receiver| receiver.recv().ok()).map(|result| result?.deliver());
        let mut state = lock(&self.shared.state);
        state.queue.pop_front();
        state.feeds.iter_mut().for_each(|feed| _ = feed.pop_front());
        drop(state);
        self.shared.wake_driver.notify_one();

        self.delivered += 1;
        match result.unwrap_or_else(|| Err(Error::new(ErrorKind::Panic, "a worker thread stopped")))
        {
            Ok(batches) => Ok(Some(P::from_batches(batches))),
            Err(error) => Err(error.at_batch(self.epoch, self.delivered - 1)),
        }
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
        if self.delivered == 0 && !self.ended {
            return;
        }
        (self.epoch, self.delivered, self.ended) = (self.epoch + 1, 0, false);
        let mut state = lock(&self.shared.state);
        state.queue.clear();
        (state.start_epoch, state.drawn_to_end) = (self.epoch, false);
        self.shared.wake_driver.notify_one();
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

    /// The number of samples in the reader's data set, if the pipeline has a reader.
    pub fn epoch_size(&self) -> Option<usize> {
        self.epoch_size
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
            .field("epoch", &self.epoch)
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
        let before = self.pipeline.delivered;
        let step = self.pipeline.run();
        // An error that took up no batch is a source that is not fed: news only the first time.
        let ran_dry = step.is_err() && self.pipeline.delivered == before;
        if ran_dry && started { None } else { step.transpose() }
    }
}
