//! Running a graph.
//!
//! `placement` puts nodes on the CPU or the GPU, and `program` orders them into stages.
//! One `driver` thread draws batches from the `sources`
//! and starts a `job` for each on the worker threads. The `pipeline` delivers them in order.

mod builder;
mod driver;
mod job;
mod pipeline;
mod placement;
mod program;
mod sources;

pub(crate) use builder::check_batch_size;
pub use builder::{LastBatch, PipelineBuilder};
pub use pipeline::{Epoch, Pipeline};
