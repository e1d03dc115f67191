//! Running a per-sample operator on the GPU: the CPU plans each sample, and one call queues the
//! kernels for all of them.

use super::{Allocator, Operator, Plan, Sample};
use crate::cuda::Queue;
use crate::error::{Site, catch_panic};
use crate::random::{Position, StreamKey};
use crate::{Batch, Error, ErrorKind, Origin, Result, Tensor};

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

/// One operator's work on one batch.
pub(crate) struct GpuCall<'a> {
    pub site: &'a Site,
    pub inputs: &'a [Batch],
    pub arguments: &'a [Batch],
    pub key: Option<StreamKey>,
    pub positions: &'a [Position],
    pub allocator: Allocator<'a>,
    /// For each output, whether the user will get it.
    pub delivered: &'a [bool],
}

impl GpuCall<'_> {
    pub fn run<T: Operator>(&self, operator: &T, queue: &mut Queue) -> Result<Vec<Batch>> {
        let input_is_uniform = self.inputs[0].uniform_shape().is_some();
        let plan = |index: usize| {
            let read: Vec<&Tensor> =
                self.inputs.iter().chain(self.arguments).map(|batch| &batch[index]).collect();
            let (inputs, arguments) = read.split_at(self.inputs.len());
            let allocator = Allocator { index, ..self.allocator };
            let sample = Sample {
                inputs,
                arguments,
                key: self.key,
                position: self.positions[index],
                allocator,
                input_is_uniform,
            };
            let origin = sample.inherited_origin().cloned().unwrap_or_default();
            let plan = catch_panic(|| operator.plan(&sample)?.within(allocator.limits));
            Ok((
                plan.map_err(|error| error.at_sample(index).at_path(origin.path.as_ref()))?,
                origin,
            ))
        };
        let queue_all = |queue: &mut Queue| {
            let plans: Vec<(Plan<T::Details>, Origin)> =
                (0..self.positions.len()).map(plan).collect::<Result<_>>()?;
            let allocate = |(output, &delivered): (usize, &bool)| {
                queue.allocate_batch(
                    plans
                        .iter()
                        .map(|(plan, origin)| (plan.outputs[output].clone(), origin.clone()))
                        .collect(),
                    delivered,
                )
            };
            let outputs =
                self.delivered.iter().enumerate().map(allocate).collect::<Result<Vec<_>>>()?;
            queue.keep(self.inputs.to_vec());
            queue.site = Some(self.site.clone());
            let details = plans.into_iter().map(|(plan, _)| plan.details).collect();
            operator
                .launch(queue, GpuBatch { details, inputs: self.inputs, outputs: &outputs })
                .map(|()| outputs)
        };
        catch_panic(|| queue_all(queue)).map_err(|error| {
            let sample = error.sample().and_then(|index| self.inputs[0].get(index));
            error.at_site(self.site).at_path(sample.and_then(|sample| sample.origin.path.as_ref()))
        })
    }
}
