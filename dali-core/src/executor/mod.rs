//! Running a compiled graph.
//!
//! The `runtime` opens what a program needs. One `driver` thread draws samples from the `sources`,
//! has the `batcher` cut them into batches, and starts a `job` for each on the worker threads, as the
//! `window` allows. The `pipeline` delivers them in order.

mod batcher;
mod compiled;
mod driver;
mod job;
mod pipeline;
mod resuming;
mod runtime;
mod settings;
mod sources;
mod window;

pub use compiled::CompiledGraph;
pub use pipeline::{Epoch, Pipeline};
pub use settings::LastBatch;
pub(crate) use settings::{Settings, check_batch_size};
