//! Starting a pipeline's threads, handing its sources on, and stopping.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::Pipeline;
use crate::checkpoint::{Identity, Progress};
use crate::cuda::driver::check_process;
use crate::executor::batcher::{Batcher, Rules};
use crate::executor::driver::{Driver, EpochBatches, Shared, State};
use crate::executor::resuming::resume;
use crate::executor::runtime::Runtime;
use crate::executor::settings::{Inherited, Settings};
use crate::executor::sources::Sources;
use crate::graph::Wiring;
use crate::threads::{cannot_start, spawn};
use crate::warning::warn;
use crate::{MemoryPool, Ports, Result, Statistics, lock};

/// How long a drop waits for the user's code. It may be blocked on something, such as a channel,
/// that only closes after the drop.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Threads {
    handles: Vec<JoinHandle<()>>,
    /// Disconnects when all have ended. The mutex only makes the pipeline `Sync`.
    alive: Mutex<Receiver<()>>,
    stopped: Arc<AtomicBool>,
}

impl<P: Ports> Pipeline<P> {
    pub(crate) fn start(graph: Wiring, settings: Settings) -> Result<Self> {
        let (mut runtime, mut sources) = Runtime::new(&graph, settings)?;
        let (settings, identity) = (&runtime.settings, OnceLock::new());
        let mut progress = Progress::default();
        progress.start_epoch(settings.start_epoch);
        if let Some(checkpoint) = settings.checkpoint() {
            let own = Identity::new(&graph, settings.of_results(), &sources.readers.open)?;
            progress = resume(checkpoint, &own, settings, &mut sources)?;
            identity.get_or_init(|| Ok(own));
        }
        warn_of_unsharded(settings, &sources);
        let inherited = runtime.settings.inherited.take();
        let (runtime, (alive, all_alive)) = (Arc::new(runtime), channel::<()>());
        let settings = &runtime.settings;

        let mut handles = Vec::new();
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(settings.threads).spawn_handler(|worker| {
                let (name, alive) = (format!("dali-worker-{}", worker.index()), alive.clone());
                let run = move || drop((worker.run(), alive));
                handles.push(spawn(name, run).map_err(std::io::Error::other)?);
                Ok(())
            });
        let workers = Some(pool.build().map_err(cannot_start)?);
        let rules = Rules {
            batch_size: settings.batch_size,
            last_batch: sources.last_batch(),
            continuous: settings.continuous,
            is_batchwise: sources.is_batchwise(),
            fillers: sources
                .readers
                .epoch_len()
                .filter(|_| sources.has_only_readers())
                .unwrap_or(0),
        };
        let (epoch, steps) = (progress.epoch, progress.batch as usize);
        let cursor = Some(progress.cursor()).filter(|cursor| !cursor.is_empty());
        let cursor = cursor.unwrap_or_else(|| sources.start_of(epoch));
        let unfed = || (vec![VecDeque::new(); sources.fed.len()], vec![None; sources.fed.len()]);
        let (feeds, repeated) = inherited.map_or_else(unfed, |it| (it.feeds, it.repeated));
        let state = State {
            current: EpochBatches::new(
                epoch,
                Batcher::new(rules, &sources.readers, epoch, steps, cursor),
            ),
            coming: None,
            feeds,
            is_paused: settings.is_paused,
            is_rest_over: false,
            workers,
        };
        let (wake_driver, wake_consumer) = (Condvar::new(), Condvar::new());
        let shared = Arc::new(Shared { state: Mutex::new(state), wake_driver, wake_consumer });
        let mut pipeline = Self {
            shared: shared.clone(),
            runtime: runtime.clone(),
            rules,
            fed: sources.fed.clone(),
            repeated,
            readers: sources.readers.clone(),
            callbacks: sources.callbacks(),
            graph,
            identity,
            progress,
            counts: Statistics {
                threads: settings.threads,
                prefetch: settings.prefetch(),
                ..Statistics::default()
            },
            skips: Default::default(),
            arrived: Mutex::default(),
            ended: false,
            threads: Threads { handles, alive: all_alive.into(), stopped: sources.stopped.clone() },
            ports: PhantomData,
        };
        if let Some(gpu) = &runtime.gpu {
            gpu.pool.device().state().retiring.pipelines.fetch_add(1, Ordering::SeqCst);
        }
        let driver = Driver::new(shared, runtime, sources, rules);
        pipeline.threads.handles.push(spawn("dali-driver".into(), || drop((driver.run(), alive)))?);
        Ok(pipeline)
    }

    /// Its graph, and the settings with which another pipeline takes its place.
    pub(crate) fn hand_over(&self, goes_on: bool) -> Result<(Wiring, Settings)> {
        let place = goes_on.then(|| self.checkpoint()).transpose()?;
        let mut settings = Settings { is_paused: true, ..self.runtime.settings.clone() };
        settings.resume.take_if(|_| place.is_some());
        settings.inherited = Some(Inherited {
            datasets: self.readers.open.iter().map(|reader| reader.dataset.clone()).collect(),
            callbacks: self.callbacks.iter().map(|(callback, _)| callback.clone()).collect(),
            caches: self.runtime.caches.clone(),
            feeds: lock(&self.shared.state).feeds.clone(),
            repeated: self.repeated.clone(),
            place,
        });
        Ok((self.graph.clone(), settings))
    }
}

fn warn_of_unsharded(settings: &Settings, sources: &Sources) {
    let Some(rank) = settings.shard_of_readers().filter(|rank| rank.count > 1) else { return };
    for site in sources.external_sites() {
        warn(format_args!(
            "{site} cannot be sharded, so it must give each of the {} ranks its own samples; a reader is sharded for you",
            rank.count
        ));
    }
}

impl<P> Drop for Pipeline<P> {
    fn drop(&mut self) {
        let Threads { handles, alive, stopped } = &mut self.threads;
        stopped.store(true, Ordering::Relaxed);
        let mut state = lock(&self.shared.state);
        state.current.queue.clear();
        (state.coming, state.workers) = (None, None);
        drop(state);
        self.shared.wake_driver.notify_one();
        // A callback or an operator may drop the last handle, and a thread cannot wait for itself.
        let own = thread::current().id();
        if handles.iter().all(|handle| handle.thread().id() != own)
            && lock(alive).recv_timeout(GRACE) == Err(RecvTimeoutError::Disconnected)
        {
            handles.drain(..).for_each(|handle| _ = handle.join());
        }
        *lock(&self.arrived) = None;
        if let Some(gpu) = self.runtime.gpu.as_ref().filter(|_| check_process().is_ok()) {
            let retiring = &gpu.pool.device().state().retiring;
            retiring.pipelines.fetch_sub(1, Ordering::SeqCst);
            retiring.wait_for_all();
            [&gpu.pool, &gpu.pinned].into_iter().for_each(MemoryPool::trim);
        }
    }
}
