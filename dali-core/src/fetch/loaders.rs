//! Threads that load pieces of a data set in the order of their first use, within a byte budget.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, Weak};
use std::time::Duration;

use super::{Budget, Piece};
use crate::interrupt::with_interrupt;
use crate::panics::catch_panic;
use crate::threads::spawn;
use crate::{Dataset, Error, ErrorKind, Result, lock};

const POLL: Duration = Duration::from_millis(20);

/// Where a piece arrives. Once all are dropped, its loading stops.
pub(super) type Slot = OnceLock<Result<Arc<Piece>>>;

pub(super) struct Job {
    pub id: u64,
    pub indices: Vec<usize>,
    pub bytes: Option<u64>,
    pub slot: Weak<Slot>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Job>,
    /// The size of each piece that is begun and of which no sample has been taken, and their sum.
    ahead: HashMap<u64, u64>,
    ahead_bytes: u64,
    /// What a piece of unknown size is taken to have.
    usual_bytes: u64,
    threads: usize,
    busy: usize,
    is_closed: bool,
}

struct Shared {
    dataset: Arc<dyn Dataset>,
    budget: Budget,
    state: Mutex<State>,
    wake_loader: Condvar,
    wake_taker: Condvar,
}

/// Its threads start as they are needed, and end after it is dropped.
pub(super) struct Loaders(Arc<Shared>);

impl Loaders {
    pub fn new(dataset: Arc<dyn Dataset>, budget: Budget) -> Self {
        let state =
            State { usual_bytes: budget.bytes / budget.requests as u64, ..State::default() }.into();
        let (wake_loader, wake_taker) = Default::default();
        Self(Arc::new(Shared { dataset, budget, state, wake_loader, wake_taker }))
    }

    pub fn add(&self, job: Job) {
        let mut state = lock(&self.0.state);
        state.waiting.push_back(job);
        if state.threads < self.0.budget.requests.min(state.busy + state.waiting.len()) {
            let shared = self.0.clone();
            match spawn("dali-loader".into(), move || shared.serve()) {
                Ok(_) => state.threads += 1,
                Err(_) if state.threads > 0 => {}
                Err(error) => {
                    let slots = state.waiting.drain(..).filter_map(|job| job.slot.upgrade());
                    slots.for_each(|slot| {
                        _ = slot.set(Err(Error::new(ErrorKind::Storage, error.message())))
                    });
                }
            }
        }
        self.0.wake_loader.notify_one();
    }

    /// Waits for the oldest piece, which then no longer counts towards the budget.
    pub fn wait(&self, id: u64, slot: &Slot, stopped: &AtomicBool) {
        let mut state = lock(&self.0.state);
        while slot.get().is_none() {
            if stopped.load(Ordering::Relaxed) {
                _ = slot.set(Err(Error::new(ErrorKind::Storage, "the fetching has stopped")));
                break;
            }
            state = self
                .0
                .wake_taker
                .wait_timeout(state, POLL)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        state.ahead_bytes -= state.ahead.remove(&id).unwrap_or(0);
        if self.0.has_work(&state) {
            self.0.wake_loader.notify_one();
        }
    }

    pub fn forget(&self) {
        let mut state = lock(&self.0.state);
        (state.waiting, state.ahead, state.ahead_bytes) = Default::default();
    }
}

impl Drop for Loaders {
    fn drop(&mut self) {
        lock(&self.0.state).is_closed = true;
        self.0.wake_loader.notify_all();
    }
}

impl Shared {
    fn has_work(&self, state: &State) -> bool {
        !state.waiting.is_empty() && state.ahead_bytes < self.budget.bytes
    }

    fn serve(&self) {
        let mut state = lock(&self.state);
        loop {
            state = (self.wake_loader.wait_while(state, |it| !it.is_closed && !self.has_work(it)))
                .unwrap_or_else(PoisonError::into_inner);
            let Some(job) = state.waiting.pop_front().filter(|_| !state.is_closed) else { return };
            let guess = job.bytes.unwrap_or(state.usual_bytes).min(self.budget.bytes);
            state.ahead.insert(job.id, guess);
            (state.ahead_bytes, state.busy) = (state.ahead_bytes + guess, state.busy + 1);
            if self.has_work(&state) {
                self.wake_loader.notify_one();
            }
            drop(state);

            let slot = job.slot.clone();
            let load = || catch_panic(|| self.dataset.fetch(&job.indices));
            let piece = with_interrupt(move || slot.strong_count() == 0, load);

            state = lock(&self.state);
            state.busy -= 1;
            if let (Ok(piece), None) = (&piece, job.bytes) {
                state.usual_bytes = (3 * state.usual_bytes + piece.bytes) / 4;
                if let Some(bytes) = state.ahead.get_mut(&job.id) {
                    *bytes = piece.bytes;
                    state.ahead_bytes = state.ahead_bytes - guess + piece.bytes;
                }
            }
            job.slot.upgrade().inspect(|slot| _ = slot.set(piece.map(Arc::new)));
            self.wake_taker.notify_one();
        }
    }
}
