//! Running one operator with no pipeline.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;

use crate::arguments::Binding;
use crate::cuda::{Queue, Staging};
use crate::data::Pool;
use crate::error::Site;
use crate::executor::check_batch_size;
use crate::operator::{
    Allocator, Body, DenseOutput, ErasedOp, GpuCall, OnGpu, OpenReader, Tensors, make_dense,
};
use crate::random::{Position, StreamKey};
use crate::{Batch, Error, IntoOp, Limits, Origin, Ports, Result, Sample, Tensor, WholeBatch};

/// Eager calls share this pool. Nothing drops it, so it may keep only so much.
static POOL: LazyLock<Arc<Pool>> = LazyLock::new(|| Pool::new(256 << 20, false));

/// The state of random operators in eager calls.
///
/// Successive calls of an operator give what successive batches of the first node of that operator
/// give in a pipeline with the same seed.
#[derive(Clone, Debug)]
pub struct Generator {
    seed: u64,
    samples_drawn: HashMap<StreamKey, u64>,
}

impl Generator {
    /// A generator at its start.
    pub fn new(seed: u64) -> Self {
        Self { seed, samples_drawn: HashMap::new() }
    }

    /// The operator's key, and the index of the first of `count` new samples.
    fn advance(&mut self, op: &ErasedOp, count: usize) -> (StreamKey, u64) {
        let key = StreamKey::new(self.seed, &op.name, 0, op.own_seed());
        let drawn = self.samples_drawn.entry(key).or_default();
        (key, std::mem::replace(drawn, *drawn + count as u64))
    }
}

/// The inputs of an eager call: `&Batch`, `[&Batch; N]` or `&[Batch]`.
pub trait EagerInputs {
    #[doc(hidden)]
    fn into_inputs(self) -> Vec<Batch>;
}

impl EagerInputs for &Batch {
    fn into_inputs(self) -> Vec<Batch> {
        vec![self.clone()]
    }
}

impl<const N: usize> EagerInputs for [&Batch; N] {
    fn into_inputs(self) -> Vec<Batch> {
        self.map(Batch::clone).into()
    }
}

impl EagerInputs for &[Batch] {
    fn into_inputs(self) -> Vec<Batch> {
        self.to_vec()
    }
}

type Batches<O> = <<O as IntoOp>::Outputs as Ports>::Batches;

/// Calls that run an operator at once, on rayon's current pool. They give the same bits as a
/// pipeline. Per-sample arguments are batches. If an input is on a GPU, the operator runs there, and
/// the call returns when the outputs are written.
pub trait Eager: IntoOp + Clone {
    /// Runs the operator on `inputs`.
    fn run(&self, inputs: impl EagerInputs) -> Result<Batches<Self>> {
        call(self, inputs.into_inputs(), None, None)
    }

    /// Runs a random operator on `inputs`.
    fn run_with(
        &self,
        generator: &mut Generator,
        inputs: impl EagerInputs,
    ) -> Result<Batches<Self>> {
        call(self, inputs.into_inputs(), Some(generator), None)
    }

    /// Runs an operator that has no inputs, for `batch_size` samples.
    fn generate(&self, generator: &mut Generator, batch_size: usize) -> Result<Batches<Self>> {
        call(self, Vec::new(), Some(generator), Some(batch_size))
    }

    /// Opens a reader, and iterates over its shard of the first epoch. The last batch may be short. A shuffled
    /// order is that of a pipeline with the reader's `seed`, or with seed 0 if it has none.
    fn batches(&self, batch_size: usize) -> Result<ReaderBatches<Self::Outputs>> {
        let op = self.clone().into_op().erased;
        let site = Site { operator: op.name.clone(), place: None };
        let open = || {
            check_batch_size(batch_size)?;
            let Body::Reader(reader) = &op.body else {
                return Err(Error::graph("only a reader has `batches`"));
            };
            op.validate(0, Self::Outputs::COUNT.unwrap_or(op.outputs))?;
            let (key, _) = Generator::new(0).advance(&op, 0);
            Ok((OpenReader::new(&**reader, key, &Limits::for_eager_calls())?, key))
        };
        let (reader, key) = open().map_err(|error| error.at_site(&site))?;
        let (order, limits) =
            (reader.order(0)[reader.shard().places()].to_vec(), Limits::for_eager_calls());
        Ok(ReaderBatches {
            reader,
            site,
            key,
            order,
            limits,
            batch_size,
            next: 0,
            outputs: op.outputs,
            ports: PhantomData,
        })
    }
}

impl<O: IntoOp + Clone> Eager for O {}

fn call<O: Eager>(
    operator: &O,
    inputs: Vec<Batch>,
    generator: Option<&mut Generator>,
    size: Option<usize>,
) -> Result<Batches<O>> {
    let op = operator.clone().into_op().erased;
    let outputs = O::Outputs::COUNT.unwrap_or(op.outputs);
    call_erased(&op, &inputs, outputs, generator, size).map(O::Outputs::from_batches)
}

fn call_erased(
    op: &ErasedOp,
    inputs: &[Batch],
    outputs: usize,
    generator: Option<&mut Generator>,
    size: Option<usize>,
) -> Result<Vec<Batch>> {
    let site = Site { operator: op.name.clone(), place: None };
    let at_site = |error: Error| error.at_site(&site);
    op.validate(inputs.len(), outputs).map_err(at_site)?;
    let size = common_size(inputs, size).map_err(at_site)?;
    let device = inputs.iter().find_map(Batch::device);
    if let Some(device) = device.filter(|_| op.body.on_gpu() == OnGpu::Uploads) {
        let inputs = inputs.iter().map(Batch::cpu).collect::<Result<Vec<_>>>().map_err(at_site)?;
        let outputs = call_erased(op, &inputs, outputs, generator, Some(size))?;
        return outputs.iter().map(|output| output.to_device(device).map_err(at_site)).collect();
    }
    let arguments = argument_batches(op, size).map_err(at_site)?;
    let (key, first) = generator.map(|generator| generator.advance(op, size)).unzip();
    let position = |index: usize| Position { epoch: 0, index: first.unwrap_or(0) + index as u64 };

    let input_is_uniform = inputs.first().is_some_and(|input| input.uniform_shape().is_some());

    let mut queue = device.map(Queue::on).transpose().map_err(at_site)?;

    match (&op.body, &mut queue) {
        (body, Some(_)) if body.on_gpu() == OnGpu::Refuses => Err(at_site(OnGpu::refusal())),
        (Body::PerSample(kernel), Some(queue)) => {
            let upload = |input: &Batch| queue.upload(input.clone(), Staging::None, false);
            let inputs = &inputs.iter().map(upload).collect::<Result<Vec<_>>>().map_err(at_site)?;
            let (positions, limits) =
                (&(0..size).map(position).collect::<Vec<_>>(), &Limits::for_eager_calls());
            let allocator = Allocator { pool: &POOL, pinned: None, limits, dense: &[], index: 0 };
            let call = GpuCall {
                site: &site,
                inputs,
                arguments: &arguments,
                key,
                positions,
                allocator,
                delivered: &vec![true; outputs],
            };
            let outputs = kernel.process_on_gpu(&call, queue)?;
            queue.finish().map(|()| outputs)
        }
        (Body::PerSample(kernel), None) => {
            for_each_sample(&site, size, outputs, &Limits::for_eager_calls(), |allocator| {
                let index = allocator.index;
                let read: Vec<&Tensor> =
                    inputs.iter().chain(&arguments).map(|batch| &batch[index]).collect();
                let (inputs, arguments) = read.split_at(inputs.len());
                let sample = Sample {
                    inputs,
                    arguments,
                    key,
                    position: position(index),
                    allocator,
                    input_is_uniform,
                };
                let own_origin = Origin { index: sample.position.index, ..Origin::default() };
                sample.supervise(
                    &site,
                    outputs,
                    sample.inherited_origin().unwrap_or(&own_origin),
                    || kernel.process(&sample, None),
                )
            })
        }
        (Body::WholeBatch(operator), queue) => {
            let batch = WholeBatch { inputs, arguments: &arguments, size, key, first: position(0) };
            let outputs = batch.supervise(&site, &**operator)?;
            let mut densify = |output| match queue {
                Some(queue) => {
                    queue.make_output(output).and_then(|output| queue.finish().map(|()| output))
                }
                None => make_dense(output, &POOL),
            };
            outputs.into_iter().map(|output| densify(output).map_err(at_site)).collect()
        }
        (Body::Reader(_), _) => {
            Err(at_site(Error::graph("a reader is an iterator; call `batches`")))
        }
        (Body::External(_) | Body::Copy, _) => {
            Err(at_site(Error::graph("an external source runs only in a pipeline")))
        }
    }
}

fn common_size(inputs: &[Batch], size: Option<usize>) -> Result<usize> {
    let size = size.or(inputs.first().map(|input| input.len()));
    let size =
        size.ok_or_else(|| Error::graph("with no inputs, call `generate` and pass a batch size"))?;
    check_batch_size(size)?;
    match inputs.iter().position(|input| input.len() != size) {
        Some(odd) => Err(Error::input(format!(
            "input {odd} has {} samples, but input 0 has {size}",
            inputs[odd].len()
        ))),
        None => Ok(size),
    }
}

fn argument_batches(op: &ErasedOp, size: usize) -> Result<Vec<Batch>> {
    let batch = |(name, binding): &(&str, Binding)| match binding {
        Binding::Batch(batch) if batch.len() == size => Ok(batch.clone()),
        Binding::Batch(batch) => Err(Error::in_argument(
            name,
            format!("has {} samples, but the batch has {size}", batch.len()),
        )),
        _ => Err(Error::in_argument(
            name,
            "is a node, which only a graph takes; pass a batch".into(),
        )),
    };
    op.bindings.iter().map(batch).collect()
}

/// Runs `work` for each sample in parallel, and gathers its outputs or its first error.
fn for_each_sample(
    site: &Site,
    size: usize,
    outputs: usize,
    limits: &Limits,
    work: impl Fn(Allocator<'_>) -> Result<Tensors> + Sync,
) -> Result<Vec<Batch>> {
    POOL.age();
    let dense: Vec<_> = (0..outputs).map(|_| Some(DenseOutput::new(size))).collect();
    let run = |index| work(Allocator { pool: &POOL, pinned: None, limits, dense: &dense, index });
    let mut columns = vec![Vec::with_capacity(size); outputs];
    for tensors in (0..size).into_par_iter().map(run).collect::<Vec<_>>() {
        columns.iter_mut().zip(tensors?).for_each(|(column, tensor)| column.push(tensor));
    }
    let gather = |column| match Batch::new(column)? {
        // A closure may have done its own work on a GPU.
        batch if batch.device().is_some() => Ok(batch),
        batch => make_dense(batch, &POOL),
    };
    columns.into_iter().map(|column| gather(column).map_err(|error| error.at_site(site))).collect()
}

/// The batches of a reader. See [`Eager::batches`].
#[must_use]
pub struct ReaderBatches<P> {
    reader: OpenReader,
    site: Site,
    key: StreamKey,
    order: Vec<usize>,
    limits: Limits,
    batch_size: usize,
    next: usize,
    outputs: usize,
    ports: PhantomData<fn() -> P>,
}

impl<P: Ports> Iterator for ReaderBatches<P> {
    type Item = Result<P::Batches>;

    fn next(&mut self) -> Option<Self::Item> {
        let first = self.next;
        let records = self.order[first..].chunks(self.batch_size).next()?;
        self.next += records.len();
        let batches =
            for_each_sample(&self.site, records.len(), self.outputs, &self.limits, |allocator| {
                let index = self.reader.shard().places().start + first + allocator.index;
                let position = Position { epoch: 0, index: index as u64 };
                let sample = Sample {
                    inputs: &[],
                    arguments: &[],
                    key: Some(self.key),
                    position,
                    allocator,
                    input_is_uniform: false,
                };
                self.reader.read(&self.site, records[allocator.index], false, &sample)
            });
        Some(
            batches
                .map(P::from_batches)
                .map_err(|error| error.at_batch(0, (first / self.batch_size) as u64)),
        )
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = (self.order.len() - self.next).div_ceil(self.batch_size);
        (left, Some(left))
    }
}

impl<P: Ports> ExactSizeIterator for ReaderBatches<P> {}
