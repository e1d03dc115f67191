//! Running a graph.
//!
//! `program` orders the nodes into stages. One `driver` thread draws batches from the `sources`
//! and starts a `job` for each on the worker threads. The `pipeline` delivers them in order.

mod builder;
mod driver;
mod job;
mod pipeline;
mod program;
mod sources;

pub(crate) use builder::check_batch_size;
pub use builder::{LastBatch, PipelineBuilder};
pub use pipeline::{Epoch, Pipeline};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex. User code never runs with one held except under `catch_panic`.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
