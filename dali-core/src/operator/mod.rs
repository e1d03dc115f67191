//! How operators are declared, written and run.

mod allocator;
mod closure;
mod declare;
mod deferred;
mod erased;
mod gpu;
mod per_sample;
mod reader;
mod registry;
mod sampling;
mod schema;
mod whole_batch;

pub(crate) use allocator::{Allocator, DenseOutput, make_dense};
pub use closure::map_samples;
pub(crate) use deferred::Account;
pub use deferred::{Deferred, Fusion, Work};
pub(crate) use erased::{Body, ErasedOp};
pub use erased::{IntoOp, Op, erase};
pub(crate) use gpu::GpuCall;
pub use gpu::{GpuBatch, OnGpu};
pub use per_sample::{Operator, Plan, Sample};
pub(crate) use per_sample::{SampleKernel, Tensors};
pub(crate) use reader::OpenReader;
pub use reader::{Dataset, Reader};
pub use registry::Registry;
pub use sampling::Sampling;
pub(crate) use sampling::Shard;
pub use schema::{ArgumentSchema, Declaration, Schema, describe_argument, describe_operator};
pub use whole_batch::{BatchOperator, WholeBatch};
