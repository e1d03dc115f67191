//! Running a graph.
//!
//! `placement` puts nodes on the CPU or the GPU, `fusion` joins some, and `program` orders them into
//! stages. One `driver` thread draws samples from the `sources`, has the `batcher` cut them into
//! batches, and starts a `job` for each on the worker threads, as the `window` allows.
//! The `pipeline` delivers them in order.

mod batcher;
mod branches;
mod builder;
mod checkpoint;
mod compiled;
mod driver;
mod explain;
mod fusion;
mod identity;
mod job;
mod pipeline;
mod placement;
mod profile;
mod program;
mod resuming;
mod settings;
mod sources;
mod window;

pub use builder::PipelineBuilder;
pub(crate) use builder::check_batch_size;
pub use checkpoint::Checkpoint;
pub use compiled::CompiledGraph;
pub use pipeline::{Epoch, Pipeline};
pub(crate) use profile::{Profiler, Timer};
pub use profile::{Statistics, StepStatistics};
pub use settings::LastBatch;
