//! Starting threads that run user code, and finding those to share work with.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rayon::ThreadPool;

use crate::{Error, ErrorKind, Result};

pub(crate) const MAX_THREADS: usize = 1024;
/// As on a main thread.
const STACK_BYTES: usize = 8 << 20;

pub(crate) fn spawn(name: String, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    thread::Builder::new().name(name).stack_size(STACK_BYTES).spawn(work).map_err(cannot_start)
}

pub(crate) fn cannot_start(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Limit, format!("cannot start a thread: {cause}"))
}

thread_local!(static AT_HAND: RefCell<Option<Arc<ThreadPool>>> = const { RefCell::new(None) });

/// Runs `work` on this thread, which is faster than waking another. What it shares goes to `pool`.
pub fn with_pool_at_hand<T>(pool: Arc<ThreadPool>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Arc<ThreadPool>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            AT_HAND.set(self.0.take());
        }
    }
    let _restore = Restore(AT_HAND.replace(Some(pool)));
    work()
}

/// Runs `work`, which uses rayon. Every use on the way of an eager call on the CPU must be in here.
pub fn in_parallel<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    match AT_HAND.with_borrow(Clone::clone) {
        Some(pool) => pool.install(work),
        None => work(),
    }
}
