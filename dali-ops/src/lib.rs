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

mod codecs;
mod decoders;
mod generic;
mod image;
mod random;
mod readers;

pub use dali_core::{
    Arg, ArgumentSchema, Batch, BatchInfo, BatchOperator, Buffer, BufferRequest, Checkpoint, DType,
    Dataset, Declaration, Device, DeviceAllocator, Eager, EagerInputs, Element, Epoch, Error,
    ErrorKind, ExternalSource, Generator, Graph, IntoArg, IntoOp, LastBatch, Layout, Limits,
    MemoryKind, MemoryPool, MemoryPools, Node, Op, Operator, Origin, Pipeline, PipelineBuilder,
    PipelineFile, Plan, PoolStatistics, Ports, Random, Reader, ReaderBatches, Registry, Result,
    Rule, Sample, SampleInfo, Sampling, Schema, Seed, SourceBatch, SourceSample, Statistics,
    StepStatistics, Tensor, TensorMut, WholeBatch, choices, declare, f16, map_samples, ndarray,
    sampling_arguments, with_element,
};

pub use codecs::ColorSpace;
pub use image::{Interp, OutOfBounds, ResizeMode, Rounding};

/// Exports each operator, and lists it in the registry.
macro_rules! operators {
    ($($module:ident::{$($operator:ident),+},)+) => {
        $(pub use $module::{$($operator),+};)+

        /// The built-in operators by name, for loading pipeline files. Add your own with
        /// [`Registry::with`].
        pub fn registry() -> Registry {
            Registry::new()$($(.with::<$operator>())+)+
        }

        /// The operators, and what it takes to build and run pipelines of them.
        pub mod prelude {
            pub use crate::{$($($operator,)+)+};
            pub use crate::{
                Batch, Checkpoint, ColorSpace, DType, Device, Eager, Error, ErrorKind, ExternalSource, Generator, Graph, Interp, IntoOp,
                LastBatch, Node, OutOfBounds, Pipeline, PipelineFile, ResizeMode, Result, Rounding, Tensor, map_samples,
                registry,
            };
        }
    };
}

operators! {
    decoders::{DecodeImage, DecodeImageCrop, DecodeImageRandomCrop, DecodeImageSlice, PeekImageShape},
    generic::{Cast, Cat, OneHot, PermuteBatch, Stack},
    image::{CropMirrorNormalize, GaussianBlur, Laplacian, RandomResizedCrop, Resize},
    random::{BatchPermutation, CoinFlip, Uniform},
    readers::{FileReader},
}
