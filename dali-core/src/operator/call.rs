//! Running a per-sample operator on a whole batch. For the GPU, the CPU plans each sample, and one
//! call queues the kernels for all of them.

use std::sync::Arc;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::frames::Frames;
use super::sample_kernel::Declared;
use super::{
    Allocator, DeferringNode, DenseOutput, GpuBatch, Plan, Sample, SampleKernel, Tensors,
    WholeInput, make_dense,
};
use crate::cuda::Queue;
use crate::error::Site;
use crate::panics::catch_panic;
use crate::random::{Position, StreamKey};
use crate::threads::in_parallel;
use crate::{Batch, Error, Origin, Result, Tensor};

/// One operator's work on one batch.
#[derive(Clone, Copy)]
pub(crate) struct BatchCall<'a> {
    pub site: &'a Site,
    pub inputs: &'a [Batch],
    pub arguments: &'a [Batch],
    pub key: Option<StreamKey>,
    pub positions: &'a [Position],
    pub allocator: Allocator<'a>,
    /// For each output, whether the user will get it.
    pub delivered: &'a [bool],
    /// Given if it may leave its work to a later operator.
    pub deferring: Option<&'a Arc<DeferringNode>>,
}

impl BatchCall<'_> {
    fn with_sample<T>(
        &self,
        allocator: Allocator<'_>,
        whole_input: Option<&WholeInput>,
        work: impl FnOnce(&Sample<'_>) -> T,
    ) -> T {
        let index = allocator.index;
        let read: SmallVec<[&Tensor; 8]> =
            self.inputs.iter().chain(self.arguments).map(|batch| &batch[index]).collect();
        let sample =
            Sample::new(&read, self.inputs.len(), self.key, self.positions[index], allocator);
        work(&Sample { whole_input, ..sample })
    }

    fn whole_input(&self, kernel: &dyn SampleKernel) -> Option<WholeInput> {
        let input = self.inputs.first().filter(|_| kernel.facts().needs_whole_input)?;
        Some(WholeInput::new(input.to_vec()))
    }

    /// Runs the samples in parallel, on rayon's current pool.
    pub fn on_cpu(&self, kernel: &dyn SampleKernel) -> Result<Vec<Batch>> {
        let (outputs, whole_input) = (self.delivered.len(), self.whole_input(kernel));
        for_each_sample(self.site, self.positions.len(), outputs, self.allocator, &|allocator| {
            self.with_sample(allocator, whole_input.as_ref(), |sample| {
                let own_origin = Origin { index: sample.position.index, ..Origin::default() };
                let origin = sample.inherited_origin().unwrap_or(&own_origin);
                sample.supervise(self.site, outputs, origin, || kernel.process(sample, None))
            })
        })
    }

    pub(super) fn on_gpu(&self, kernel: &Declared, queue: &mut Queue) -> Result<Vec<Batch>> {
        let has_frames = self.arguments.iter().any(|argument| argument[0].has_frames());
        // What a kernel reads of an input on the host is in its tables.
        self.inputs
            .iter()
            .filter(|input| input.device().is_some())
            .for_each(|input| queue.keep(input));
        queue.blame.site = Some(self.site.clone());
        let run = || {
            if has_frames { self.launch_frames(kernel, queue) } else { self.launch(kernel, queue) }
        };
        let outputs = catch_panic(run);
        queue.end_operator();
        outputs.map_err(|error| {
            let sample = error.sample().and_then(|index| self.inputs.first()?.get(index));
            error.at_site(self.site).at_path(sample.and_then(|sample| sample.origin.path.as_ref()))
        })
    }

    /// What `plan` gives for each sample, with the sample's origin.
    fn plan_all<P>(
        &self,
        kernel: &dyn SampleKernel,
        plan: &dyn Fn(&Sample<'_>) -> Result<P>,
    ) -> Result<Vec<(P, Origin)>> {
        let whole_input = self.whole_input(kernel);
        let plan = |index: usize| {
            let allocator = Allocator { index, ..self.allocator };
            self.with_sample(allocator, whole_input.as_ref(), |sample| {
                let origin = sample.inherited_origin().cloned().unwrap_or_default();
                let blame = |error: Error| error.at_sample(index).at_path(origin.path.as_ref());
                Ok((catch_panic(|| plan(sample)).map_err(blame)?, origin))
            })
        };
        (0..self.positions.len()).map(plan).collect()
    }

    fn launch(&self, kernel: &Declared, queue: &mut Queue) -> Result<Vec<Batch>> {
        let planned = self.plan_all(kernel, &|sample| {
            let plan = kernel.operator.plan(sample)?.within(sample.limits())?;
            let work = self.deferring.and_then(|_| kernel.operator.defer(&plan, sample));
            Ok((plan.viewed(sample)?, work, plan))
        })?;
        // The reader of a batch does the work of all its samples, or of none.
        let deferring =
            self.deferring.filter(|_| planned.iter().all(|((_, work, _), _)| work.is_some()));
        if deferring.is_some() || !planned[0].0.0.is_empty() {
            let device = Some(queue.device());
            let shared = planned.into_iter().map(|((views, work, plan), origin)| {
                (
                    work.zip(deferring)
                        .map_or(views, |(work, node)| plan.deferred(work, node, device)),
                    origin,
                )
            });
            return self.gather_shared(shared.collect(), queue);
        }
        let plans: Vec<_> =
            planned.into_iter().map(|((.., plan), origin)| (plan, origin)).collect();
        let outputs = self.allocate(&plans, queue)?;
        let details = plans.into_iter().map(|(plan, _)| plan.details).collect();
        kernel
            .operator
            .launch(queue, GpuBatch { details, inputs: self.inputs, outputs: &outputs })
            .map(|()| outputs)
    }

    /// Outputs that need no work yet, or none at all.
    fn gather_shared(
        &self,
        samples: Vec<(Tensors, Origin)>,
        queue: &mut Queue,
    ) -> Result<Vec<Batch>> {
        let gather = |output: usize| {
            let batch = Batch::new(samples.iter().map(|(tensors, origin)| Tensor {
                origin: origin.clone(),
                ..tensors[output].clone()
            }))?;
            if batch.iter().all(Tensor::is_aligned) {
                Ok(batch)
            } else {
                queue.gather(batch, false)
            }
        };
        (0..self.delivered.len()).map(gather).collect()
    }

    fn allocate<D>(&self, plans: &[(Plan<D>, Origin)], queue: &mut Queue) -> Result<Vec<Batch>> {
        let allocate = |(output, &delivered): (usize, &bool)| {
            let samples =
                plans.iter().map(|(plan, origin)| (plan.outputs[output].clone(), origin.clone()));
            queue.allocate_batch(samples.collect(), delivered)
        };
        self.delivered.iter().enumerate().map(allocate).collect()
    }

    /// The kernels see each frame as a sample.
    fn launch_frames(&self, kernel: &Declared, queue: &mut Queue) -> Result<Vec<Batch>> {
        let planned = self.plan_all(kernel, &|sample| {
            let frames = Frames::of(&*kernel.operator, sample)?
                .expect("the samples of a batch have one layout");
            Ok((frames.plan(&*kernel.operator, sample)?.within(sample.limits())?, frames))
        })?;
        let (plans, frames): (Vec<_>, Vec<_>) =
            planned.into_iter().map(|((plan, frames), origin)| ((plan, origin), frames.0)).unzip();
        let outputs = self.allocate(&plans, queue)?;
        let inputs = (0..self.inputs.len())
            .map(|input| Batch::new(frames.iter().flatten().map(|read| read[input].clone())));
        let unfolded = outputs.iter().map(|output| {
            Batch::new(
                output
                    .iter()
                    .flat_map(|sample| (0..sample.shape()[0]).map(|frame| sample.frame(frame))),
            )
        });
        let (inputs, unfolded) =
            (inputs.collect::<Result<Vec<_>>>()?, unfolded.collect::<Result<Vec<_>>>()?);
        let details = plans.into_iter().flat_map(|(plan, _)| plan.details).collect();
        let owners: Vec<usize> = frames
            .iter()
            .enumerate()
            .flat_map(|(sample, frames)| frames.iter().map(move |_| sample))
            .collect();
        let whole = &queue.blame.places;
        queue.blame.places =
            owners.iter().map(|&at| whole.get(at).copied().unwrap_or(at)).collect();
        let launched = kernel
            .operator
            .launch(queue, GpuBatch { details, inputs: &inputs, outputs: &unfolded });
        launched.map(|()| outputs).map_err(|error| error.renumbered(&owners))
    }
}

/// Runs `work` for each sample in parallel, and gathers its outputs or its first error.
pub(crate) fn for_each_sample(
    site: &Site,
    size: usize,
    outputs: usize,
    allocator: Allocator<'_>,
    work: &(dyn Fn(Allocator<'_>) -> Result<Tensors> + Sync),
) -> Result<Vec<Batch>> {
    let dense: SmallVec<[_; 2]> = (0..outputs).map(|_| Some(DenseOutput::new(size))).collect();
    let run = |index| work(Allocator { dense: &dense, index, ..allocator });
    let mut columns = vec![Vec::with_capacity(size); outputs];
    let results: SmallVec<[_; 1]> = match size {
        1 => [run(0)].into(),
        _ => in_parallel(|| (0..size).into_par_iter().map(run).collect::<Vec<_>>()).into(),
    };
    for tensors in results {
        columns.iter_mut().zip(tensors?).for_each(|(column, tensor)| column.push(tensor));
    }
    let gather = |column| match Batch::new(column)? {
        // A closure may have done its own work on a GPU.
        batch if batch.device().is_some() => Ok(batch),
        batch => make_dense(batch, allocator.pool),
    };
    columns.into_iter().map(|column| gather(column).map_err(|error| error.at_site(site))).collect()
}
