//! How many batches may be in work. The queue of finished ones follows `prefetch`, but small
//! batches, and batches that wait for one slow sample, leave threads idle unless more are started.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::settings::Settings;

/// The samples in work for each thread after the first: at all times, and behind a slow sample.
const STEADY_SAMPLES: usize = 2;
const MOST_SAMPLES: usize = 32;
/// What the batches beyond `prefetch` may hold, for each thread.
const MOST_BYTES: usize = 32 << 20;

pub(super) struct Window {
    prefetch: usize,
    steady: usize,
    most: usize,
    /// `None` if the window is always `prefetch`.
    pub load: Option<Arc<Load>>,
}

/// What the workers tell the driver.
pub(super) struct Load {
    threads: usize,
    /// The tasks that are running or waiting for a thread.
    tasks: AtomicUsize,
    /// The bytes of a large recent batch, or 0 before the first.
    batch_bytes: AtomicUsize,
    is_watched: AtomicBool,
    wake_driver: Box<dyn Fn() + Send + Sync>,
}

impl Window {
    pub fn new(
        settings: &Settings,
        may_widen: bool,
        wake_driver: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let (prefetch, threads) = (settings.prefetch(), settings.threads);
        let [steady, most] = [STEADY_SAMPLES, MOST_SAMPLES].map(|samples| {
            prefetch + usize::from(may_widen) * samples * (threads - 1) / settings.batch_size
        });
        let (tasks, batch_bytes, is_watched) = Default::default();
        let load =
            Load { threads, tasks, batch_bytes, is_watched, wake_driver: Box::new(wake_driver) };
        Self { prefetch, steady, most, load: (most > prefetch).then(|| load.into()) }
    }

    /// Whether to start a batch beside `queued` others. If only busy threads stand in the way, the
    /// driver is woken when one runs out of work.
    pub fn has_room(&self, queued: usize, is_first_done: bool) -> bool {
        let Some(load) = self.load.as_ref().filter(|_| queued >= self.prefetch) else {
            return queued < self.prefetch;
        };
        let affordable = (MOST_BYTES * load.threads).checked_div(load.batch_bytes.load(SeqCst));
        if queued >= self.most.min(self.prefetch.saturating_add(affordable.unwrap_or(0))) {
            // The first batch to finish tells how many fit.
            load.is_watched.store(affordable.is_none(), SeqCst);
            return false;
        }
        load.is_watched.store(!is_first_done, SeqCst);
        queued < self.steady || (!is_first_done && load.tasks.load(SeqCst) < load.threads)
    }
}

impl Load {
    pub fn note_batch(&self, bytes: usize) {
        // A short or small batch says little about the next, so the figure falls slowly.
        let next = |old: usize| Some(bytes.max(old - old / 8).max(1));
        _ = self.batch_bytes.fetch_update(SeqCst, SeqCst, next);
    }
}

/// Counts as some tasks until it is dropped.
pub(super) struct Busy {
    load: Option<Arc<Load>>,
    tasks: usize,
}

impl Busy {
    pub fn new(load: Option<Arc<Load>>, tasks: usize) -> Self {
        load.iter().for_each(|load| _ = load.tasks.fetch_add(tasks, SeqCst));
        Self { load, tasks }
    }

    /// One of its spare tasks, or a new one.
    pub fn for_a_helper(&mut self) -> Self {
        if self.tasks == 1 {
            return Self::new(self.load.clone(), 1);
        }
        self.tasks -= 1;
        Self { load: self.load.clone(), tasks: 1 }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        if let Some(load) = &self.load
            && load.tasks.fetch_sub(self.tasks, SeqCst) - self.tasks < load.threads
            && load.is_watched.swap(false, SeqCst)
        {
            (load.wake_driver)();
        }
    }
}
