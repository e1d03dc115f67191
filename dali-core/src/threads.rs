//! Starting threads that run user code.

use std::thread::{self, JoinHandle};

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
