//! The threads that drive the network for the whole process.

use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use dali_core::__internal::check_interrupt;
use dali_core::{Error, ErrorKind, Result};
use tokio::runtime::{Builder, Runtime};

const POLL: Duration = Duration::from_millis(50);
/// One thread receives and decrypts about a gigabyte a second, which feeds about this many others.
const CORES_PER_THREAD: usize = 8;

fn runtime() -> Result<&'static Runtime> {
    // A forked child has none of its parent's threads, and must leave that runtime alone.
    static OF_PROCESS: Mutex<Option<(u32, &Runtime)>> = Mutex::new(None);
    let mut known = OF_PROCESS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, runtime)) = known.filter(|(process, _)| *process == std::process::id()) {
        return Ok(runtime);
    }
    let threads =
        std::thread::available_parallelism().map_or(1, usize::from).div_ceil(CORES_PER_THREAD);
    let runtime = Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("dali-network")
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| {
        Error::new(ErrorKind::Storage, format!("cannot start the network's threads: {error}"))
    })?;
    Ok(known.insert((std::process::id(), Box::leak(Box::new(runtime)))).1)
}

/// Waits for `work`, and cancels it if this thread is interrupted.
pub(super) fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    check_interrupt()?;
    let (sender, receiver) = sync_channel(1);
    let task = runtime()?.spawn(async move { _ = sender.send(work.await) });
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => check_interrupt().inspect_err(|_| task.abort())?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new(ErrorKind::Panic, "a request has panicked"));
            }
        }
    }
}
