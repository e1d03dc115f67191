//! Tensors, batches, graphs and the executor of dali-rs. This crate knows no operator: programs
//! depend on `dali-ops`, which re-exports it.

mod arguments;
mod arithmetic;
mod builder;
mod cache;
mod checkpoint;
mod compiler;
mod cuda;
mod data;
mod eager;
mod error;
mod executor;
mod fetch;
mod files;
mod fingerprint;
mod graph;
mod interrupt;
mod limits;
mod memory;
mod operator;
mod order;
mod packages;
mod panics;
mod pipeline_file;
mod profile;
mod random;
mod secrets;
mod spelling;
mod threads;
mod warning;

pub use arguments::{Arg, IntoArg, Rule, Seed};
pub use builder::PipelineBuilder;
pub use checkpoint::Checkpoint;
pub use cuda::{Device, Kernel, Queue};
pub use data::{Batch, DType, Element, Layout, Origin, Tensor, TensorMut};
pub use eager::{Eager, EagerInputs, Generator, ReaderBatches};
pub use error::{Error, ErrorKind, Result};
pub use executor::{Epoch, LastBatch, Pipeline};
pub use graph::{
    BatchInfo, ExternalSource, Graph, IntoOperand, Node, Operand, Ports, SampleInfo, SourceBatch,
    SourceSample,
};
pub use half::f16;
pub use limits::Limits;
pub use memory::{
    Buffer, BufferRequest, DeviceAllocator, MemoryKind, MemoryPool, MemoryPools, PoolStatistics,
};
pub use ndarray;
pub use operator::{
    ArgumentSchema, BatchOperator, Compose, Dataset, Declaration, GpuBatch, GpuOperator, IntoOp,
    Op, Operator, Plan, Reader, Registry, Sample, Schema, WholeBatch, map_samples,
};
pub use order::Sampling;
pub use pipeline_file::PipelineFile;
pub use profile::{Statistics, StepStatistics};
pub use random::Random;

/// What the other crates of dali-rs need. Not part of the API.
#[doc(hidden)]
pub mod __internal {
    pub use crate::cache::{Cache, Entry, Key, Note, Unread};
    pub use crate::cuda::{kernels_in_use, time_copy, time_launches};
    pub use crate::data::{owned, past_half_ties};
    pub use crate::executor::CompiledGraph;
    pub use crate::fetch::{Budget, Fetch, Fetched, Item, Memory, Piece, Recall, Request};
    pub use crate::files::{read_text, text_of, write_atomically};
    pub use crate::graph::Definition;
    pub use crate::interrupt::{check_interrupt, with_interrupt};
    pub use crate::operator::{
        Analysis, Builtins, Deferred, Execution, Facts, FrameArguments, Fusion, Merge, OnGpu,
        OutputType, Planner, Select, Viewing, Work, composite, map_batches_to, map_samples_to,
    };
    pub use crate::order::{Blocks, Extent};
    pub use crate::packages::{package_folders, set_package_folders};
    pub use crate::panics::catch_panic;
    pub use crate::secrets::{HIDDEN, hide_secrets};
    pub use crate::threads::{in_parallel, with_pool_at_hand};
    pub use crate::warning::printable;
    pub use crate::warning::{collect_warnings, warn};
}

/// What the crate's macros expand to. Not part of the API.
#[doc(hidden)]
pub mod __macro_support {
    pub use crate::arguments::{Field, Value};
    pub use crate::operator::{
        Abilities, LackingAbilities, describe_argument, describe_operator, erase,
    };
    pub use crate::spelling::unknown_name;
    pub use serde_json::Value as Json;
}

/// Locks a mutex. User code never runs with one held except under `catch_panic`.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
