//! Data loading and augmentation pipelines, in the manner of NVIDIA DALI.
//!
//! ```
//! use dali_ops::prelude::*;
//!
//! let picture = Tensor::new(&[48, 64, 3], &[128u8; 48 * 64 * 3])?.with_layout("HWC")?;
//!
//! let graph = Graph::new();
//! let image = graph.source(ExternalSource::from_samples(vec![picture; 10]));
//! let sigma = graph.source(Uniform::new().range([0.5, 2.0]));
//! let image = image.apply(Resize::new().size([32, 32])).apply(GaussianBlur::new().sigma(&sigma));
//!
//! let mut pipeline = graph.pipeline(image).batch_size(4).seed(7).build()?;
//! for images in pipeline.epoch() {
//!     assert_eq!(images?.uniform_shape(), Some(&[32, 32, 3][..]));
//! }
//! # Ok::<(), Error>(())
//! ```

/// Lists the operators of a family, and then the types that their arguments need.
macro_rules! operators {
    (
        $($(#[$cfg:meta])? $($module:ident::)+{$($operator:ident),+}),+
        $(; $($(#[$type_cfg:meta])? $($type_module:ident::)+{$($type:ident),+}),+)?
    ) => {
        pub(crate) mod exports {
            $($(#[$cfg])? pub use super::$($module::)+{$($operator),+};)+
            $($($(#[$type_cfg])? pub use super::$($type_module::)+{$($type),+};)+)?
        }

        pub(crate) fn register(registry: dali_core::Registry) -> dali_core::Registry {
            $($(#[$cfg])? let registry = registry$(.with::<exports::$operator>())+;)+
            registry
        }
    };
}

mod arguments;
mod audio;
mod codecs;
mod color;
mod computed;
mod control;
mod decoders;
mod filters;
mod geometry;
mod jit;
mod math;
mod policies;
mod random;
mod readers;
mod storage;
mod targets;
mod tensors;

pub use dali_core::{
    Arg, ArgumentSchema, Batch, BatchInfo, BatchOperator, Buffer, BufferRequest, Checkpoint,
    Compose, DType, Dataset, Declaration, Device, DeviceAllocator, Eager, EagerInputs, Element,
    Epoch, Error, ErrorKind, ExternalSource, Generator, GpuBatch, GpuOperator, Graph, IntoArg,
    IntoOp, IntoOperand, Kernel, LastBatch, Layout, Limits, MemoryKind, MemoryPool, MemoryPools,
    Node, Op, Operand, Operator, Origin, Pipeline, PipelineBuilder, PipelineFile, Plan,
    PoolStatistics, Ports, Queue, Random, Reader, ReaderBatches, Registry, Result, Rule, Sample,
    SampleInfo, Sampling, Schema, Seed, SourceBatch, SourceSample, Statistics, StepStatistics,
    Tensor, TensorMut, WholeBatch, choices, declare, f16, map_samples, ndarray, sampling_arguments,
    with_element,
};

pub use readers::index_shards;
pub use storage::StorageOptions;

/// What the `dali` command needs. Not part of the API.
#[doc(hidden)]
pub mod __internal {
    pub use dali_core::__internal::printable;

    pub use crate::storage::is_folder;
}

/// Exports each family, and lists its operators in the registry.
macro_rules! families {
    ($($family:ident),+) => {
        $(#[allow(unused_imports)] pub use $family::exports::*;)+

        /// The built-in operators by name, for loading pipeline files. Add your own with
        /// [`Registry::with`].
        pub fn registry() -> Registry {
            [$($family::register),+].into_iter().fold(Registry::new(), |registry, register| register(registry))
        }

        /// The operators, and what it takes to build and run pipelines of them.
        pub mod prelude {
            $(#[allow(unused_imports)] pub use crate::$family::exports::*;)+
            pub use crate::{
                Batch, Checkpoint, Compose, DType, Device, Eager, Error, ErrorKind, ExternalSource, Generator, Graph, IntoOp, IntoOperand,
                LastBatch, Node, Pipeline, PipelineFile, Result, Tensor, map_samples, registry,
            };
        }
    };
}

families!(
    audio, color, control, decoders, filters, geometry, jit, math, policies, random, readers,
    targets, tensors
);
