//! Operators on the GPU.

use crate::{Batch, Error, ErrorKind, Operator, Queue, Result};

/// An [`Operator`] that runs on the GPU too, when its inputs are there.
///
/// Its `plan` runs on the CPU for each sample, as always, and sees the inputs' shapes and types but
/// not their values. One call of `launch` then stands for `execute` on the whole batch.
pub trait GpuOperator: Operator {
    /// Queues [kernels](Queue::launch) that write every element of the outputs. The inputs may not
    /// be written yet, so only work on `queue` may read them.
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Self::Details>) -> Result<()>;

    /// Whether an input stays on the host, or goes there, so that `plan` can read its values.
    fn reads_on_host(&self, _input: usize) -> bool {
        false
    }
}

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
#[non_exhaustive]
pub struct GpuBatch<'a, D> {
    /// Each sample's plan.
    pub details: Vec<D>,
    /// The inputs. [`Tensor::address`](crate::Tensor::address) gives each sample's place on the GPU.
    pub inputs: &'a [Batch],
    /// The outputs, for the kernels to fill.
    pub outputs: &'a [Batch],
}
