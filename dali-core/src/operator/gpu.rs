//! What an operator is given on the GPU.

use crate::{Batch, Error, ErrorKind};

/// What an operator does when it is placed on the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnGpu {
    /// It cannot be.
    Refuses,
    /// It works on device data.
    Runs,
    /// It makes its outputs in pinned memory, and they are uploaded.
    Uploads,
}

impl OnGpu {
    pub(crate) fn refusal() -> Error {
        Error::new(
            ErrorKind::Device,
            "this operator does not run on the GPU; move its inputs with `cpu()`",
        )
    }
}

/// A planned batch whose inputs and outputs are on the GPU.
pub struct GpuBatch<'a, D> {
    /// Each sample's plan.
    pub details: Vec<D>,
    /// The inputs.
    pub inputs: &'a [Batch],
    /// The outputs, for the kernels to fill.
    pub outputs: &'a [Batch],
}
