//! A job as the queue sees it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};

use rayon::ThreadPool;

use super::{Job, Outcome};
use crate::executor::window::Busy;
use crate::{Error, lock};

/// What a job and its handle tell each other.
#[derive(Default)]
pub(super) struct Link {
    cancelled: AtomicBool,
    done: AtomicBool,
    gate: Mutex<Gate>,
}

/// Holds a job back from the GPU, whose memory is for the first `prefetch` batches alone.
#[derive(Default)]
enum Gate {
    #[default]
    Closed,
    Holding(Box<Job>, usize, SyncSender<Outcome>),
    Open,
}

impl Link {
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub fn finish(&self) {
        self.done.store(true, Ordering::Relaxed);
    }

    /// Returns `job` if it may run `stage` now, and else keeps it until it may.
    pub fn pass_gate(&self, job: Job, stage: usize, result: &SyncSender<Outcome>) -> Option<Job> {
        let mut gate = lock(&self.gate);
        if matches!(*gate, Gate::Open) {
            return Some(job).filter(|_| !self.is_cancelled());
        }
        *gate = Gate::Holding(job.into(), stage, result.clone());
        None
    }
}

/// Dropping it cancels the work.
pub(in crate::executor) struct Handle {
    /// The consumer takes this to wait on it.
    pub result: Option<Receiver<Outcome>>,
    link: Arc<Link>,
}

impl Handle {
    pub fn start(job: Job, workers: &ThreadPool) -> Self {
        let ((sender, result), link) = (sync_channel(1), job.link.clone());
        spawn(job, 0, sender, workers);
        Self { result: Some(result), link }
    }

    pub fn failed(error: Error) -> Self {
        let ((sender, result), link) = (sync_channel(1), Arc::<Link>::default());
        _ = sender.send(Err(vec![error]));
        link.finish();
        Self { result: Some(result), link }
    }

    pub fn is_done(&self) -> bool {
        self.link.done.load(Ordering::Relaxed)
    }

    pub fn admit_to_gpu(&self, workers: &ThreadPool) {
        if let Gate::Holding(job, stage, result) = self.open_gate() {
            spawn(*job, stage, result, workers);
        }
    }

    fn open_gate(&self) -> Gate {
        std::mem::replace(&mut *lock(&self.link.gate), Gate::Open)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.link.cancelled.store(true, Ordering::Relaxed);
        self.open_gate();
    }
}

fn spawn(job: Job, stage: usize, result: SyncSender<Outcome>, workers: &ThreadPool) {
    let busy = Busy::new(job.load.clone(), job.workers());
    workers.spawn(move || job.run_from(stage, result, busy));
}
