//! Running one operator with no pipeline.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::arguments::Binding;
use crate::cuda::{Queue, Staging};
use crate::error::Site;
use crate::executor::{CompiledGraph, check_batch_size};
use crate::fetch::{Ahead, Coming, Lookahead};
use crate::graph::Kind;
use crate::memory::SHARED_POOL;
use crate::operator::{
    Allocator, BatchCall, Body, ErasedOp, OnGpu, OpenReader, SampleKernel, for_each_sample,
    make_dense,
};
use crate::order::{Dealing, Order};
use crate::random::{Position, StreamKey, scramble};
use crate::{
    Batch, Device, Error, IntoOp, IntoOperand, Limits, Node, Op, Operand, Ports, Result, Sample,
    WholeBatch,
};

/// The state of random operators in eager calls.
///
/// Successive calls of an operator give what successive batches of the first node of that operator
/// give in a pipeline with the same seed.
///
/// It serialises with serde.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generator {
    seed: u64,
    /// Stands where a pipeline has its epoch.
    branch: u64,
    samples_drawn: BTreeMap<StreamKey, u64>,
}

impl Generator {
    /// A generator at its start.
    pub fn new(seed: u64) -> Self {
        Self { seed, branch: 0, samples_drawn: BTreeMap::new() }
    }

    /// A generator at its start whose numbers are others for each `id`, such as a worker's. That
    /// holds for operators with a `seed` of their own too.
    #[must_use]
    pub fn branch(&self, id: u64) -> Self {
        Self { branch: scramble(self.branch ^ scramble(id)), ..Self::new(self.seed) }
    }

    /// Moves past `count` samples of `op`, and returns a generator that draws them.
    #[doc(hidden)]
    #[must_use]
    pub fn reserve<P>(&mut self, op: &Op<P>, count: usize) -> Self {
        let before = self.clone();
        self.advance(&op.erased, count);
        before
    }

    /// The operator's key, and the position of the first of `count` new samples.
    fn advance(&mut self, op: &ErasedOp, count: usize) -> (StreamKey, Position) {
        let key = StreamKey::new(self.seed, &op.name, 0, op.own_seed());
        let drawn = self.samples_drawn.entry(key).or_default();
        let index = std::mem::replace(drawn, drawn.wrapping_add(count as u64));
        (key, Position { epoch: self.branch, index })
    }
}

/// The inputs of an eager call: a batch or a [constant](Operand), an array of them, or `&[Batch]`.
/// With constants alone, there is one sample.
pub trait EagerInputs {
    #[doc(hidden)]
    fn into_inputs(self) -> Vec<Operand>;
}

impl<T: IntoOperand> EagerInputs for T {
    fn into_inputs(self) -> Vec<Operand> {
        vec![self.into_operand()]
    }
}

impl<T: IntoOperand, const N: usize> EagerInputs for [T; N] {
    fn into_inputs(self) -> Vec<Operand> {
        self.map(T::into_operand).into()
    }
}

impl EagerInputs for &[Batch] {
    fn into_inputs(self) -> Vec<Operand> {
        self.iter().map(IntoOperand::into_operand).collect()
    }
}

impl EagerInputs for Vec<Operand> {
    fn into_inputs(self) -> Vec<Operand> {
        self
    }
}

fn into_batches(operands: Vec<Operand>) -> Result<Vec<Batch>> {
    let size = operands.iter().find_map(|operand| {
        if let Kind::Batch(batch) = &operand.0 { Some(batch.len()) } else { None }
    });
    let batch = |operand: Operand| match operand.0 {
        Kind::Batch(batch) => Ok(batch),
        Kind::Constant(value) => Batch::new(vec![value?; size.unwrap_or(1)]),
        Kind::Node(_) => Err(Error::graph("only a graph takes a node; pass a batch")),
    };
    operands.into_iter().map(batch).collect()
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
            Ok((OpenReader::new(&**reader, None, key, &Limits::for_eager_calls())?, key))
        };
        let (reader, key) = open().map_err(|error| error.at_site(&site))?;
        let order = reader.sampler.order(0, Dealing::ByEpoch, &[(reader.shard, key)]);
        let limits = Limits::for_eager_calls();
        Ok(ReaderBatches {
            lookahead: Lookahead::new(&reader.dataset),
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
    inputs: Vec<Operand>,
    generator: Option<&mut Generator>,
    size: Option<usize>,
) -> Result<Batches<O>> {
    let op = operator.clone().into_op().erased;
    let outputs = O::Outputs::COUNT.unwrap_or(op.output_count(inputs.len()));
    let inputs = into_batches(inputs)
        .map_err(|error| error.at_site(&Site { operator: op.name.clone(), place: None }))?;
    call_erased(&op, &inputs, outputs, generator, size).map(O::Outputs::from_batches)
}

impl<P> Op<P> {
    /// As [`Eager::run`] and [`Eager::run_with`], with no copy of the operator or of the batches.
    #[doc(hidden)]
    pub fn call(&self, inputs: &[Batch], generator: Option<&mut Generator>) -> Result<Vec<Batch>> {
        call_erased(&self.erased, inputs, self.erased.output_count(inputs.len()), generator, None)
    }

    /// Runs a decoder whose inputs are on the host, and whose outputs are wanted on `device`.
    #[doc(hidden)]
    pub fn call_for(
        &self,
        device: Device,
        inputs: Vec<Operand>,
        generator: Option<&mut Generator>,
    ) -> Result<Vec<Batch>> {
        let (op, outputs) = (&self.erased, self.erased.output_count(inputs.len()));
        let at_site =
            |error: Error| error.at_site(&Site { operator: op.name.clone(), place: None });
        let inputs = into_batches(inputs).map_err(at_site)?;
        op.validate(inputs.len(), outputs).map_err(at_site)?;
        let size = common_size(&inputs, None).map_err(at_site)?;
        call_as_graph(op, &inputs, (outputs, size), generator, Some(device))
    }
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
    if matches!(op.body, Body::Composite(_)) {
        return call_as_graph(op, inputs, (outputs, size), generator, None);
    }
    if device.is_some() && op.body.facts().finished_on_gpu_by.is_some() {
        return call_as_graph(op, inputs, (outputs, size), generator, device);
    }
    if let Some(device) = device.filter(|_| op.body.on_gpu() == OnGpu::Uploads) {
        let inputs = inputs.iter().map(Batch::cpu).collect::<Result<Vec<_>>>().map_err(at_site)?;
        let outputs = call_erased(op, &inputs, outputs, generator, Some(size))?;
        return outputs.iter().map(|output| output.to_device(device).map_err(at_site)).collect();
    }
    let arguments = argument_batches(op, size).map_err(at_site)?;
    let (key, first) = generator.map(|generator| generator.advance(op, size)).unzip();
    let first: Position = first.unwrap_or_default();
    let position = |index: usize| Position { index: first.index + index as u64, ..first };

    if device.is_some() && op.body.on_gpu() == OnGpu::Refuses {
        return Err(at_site(OnGpu::refusal()));
    }
    let queue = device.map(Queue::on).transpose().map_err(at_site)?.map(RefCell::new);
    let upload = |(index, input): (usize, &Batch)| match &queue {
        Some(queue) if !op.body.reads_on_host(index) => {
            queue.borrow_mut().upload(input.clone(), Staging::None, false)
        }
        _ => input.cpu(),
    };
    let moved = device.map(|_| inputs.iter().enumerate().map(upload).collect::<Result<Vec<_>>>());
    let moved = moved.transpose().map_err(at_site)?;
    let limits = Limits::for_eager_calls();
    let call = BatchCall {
        site: &site,
        inputs: moved.as_deref().unwrap_or(inputs),
        arguments: &arguments,
        key,
        positions: &(0..size).map(position).collect::<SmallVec<[_; 1]>>(),
        allocator: Allocator::plain(&SHARED_POOL, &limits),
        delivered: &SmallVec::<[_; 8]>::from_elem(true, outputs),
        deferring: None,
    };
    let run = |kernel: &dyn SampleKernel, call: &BatchCall<'_>| match &queue {
        Some(queue) => kernel.process_on_gpu(call, &mut queue.borrow_mut()),
        None => call.on_cpu(kernel),
    };
    SHARED_POOL.age();
    let outputs = match &op.body {
        Body::PerSample(kernel) if queue.is_none() => return call.on_cpu(&**kernel),
        Body::PerSample(kernel) => run(&**kernel, &call)?,
        Body::WholeBatch(operator) => WholeBatch { call, on_gpu: &run }.supervise(&**operator)?,
        Body::Reader(_) => {
            return Err(at_site(Error::graph("a reader is an iterator; call `batches`")));
        }
        _ => return Err(at_site(Error::graph("an external source runs only in a pipeline"))),
    };
    let mut queue = queue.map(RefCell::into_inner);
    let densify = |output| match &mut queue {
        Some(queue) => queue.make_output(output),
        None => make_dense(output, &SHARED_POOL),
    };
    let outputs = outputs.into_iter().map(densify).collect::<Result<_>>().map_err(at_site)?;
    queue.map_or(Ok(()), |mut queue| queue.finish()).map(|()| outputs)
}

/// Runs `op` as a graph, whose outputs go to the `target` if there is one.
fn call_as_graph(
    op: &ErasedOp,
    inputs: &[Batch],
    (outputs, size): (usize, usize),
    generator: Option<&mut Generator>,
    target: Option<Device>,
) -> Result<Vec<Batch>> {
    let site = Site { operator: op.name.clone(), place: None };
    let arguments = argument_batches(op, size).map_err(|error| error.at_site(&site))?;
    let (all, mut wired) = ([inputs, &arguments].concat(), op.clone());
    let (graph, mut nodes) = CompiledGraph::start(&all);
    for ((_, binding), node) in wired.bindings.iter_mut().zip(nodes.drain(inputs.len()..)) {
        *binding = Binding::Node(node);
    }
    let outputs = graph.add(wired, &nodes, outputs, format!("in {}", op.name));
    let placed = |node: Node| if target.is_some() { node.gpu() } else { node };
    let outputs = graph.at_place("an output", || outputs.into_iter().map(placed).collect());
    let (seed, first) =
        generator.map(|generator| (generator.seed, generator.advance(op, size).1)).unzip();
    let device = target.or_else(|| inputs.iter().find_map(Batch::device));
    let compiled = CompiledGraph::on(device, &graph, &all, outputs, (seed, true))?;
    let outputs = compiled.call_at(&all, size, first.unwrap_or_default());
    outputs.map_err(|error| if target.is_some() { error.without_place() } else { error })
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
        Binding::Constant(value) => Batch::new(vec![value.clone()?; size]),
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

/// The batches of a reader. See [`Eager::batches`].
#[must_use]
pub struct ReaderBatches<P> {
    reader: OpenReader,
    site: Site,
    key: StreamKey,
    order: Order,
    lookahead: Option<Lookahead>,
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
        let mut coming = |at: Position| {
            let (index, reach) = self.order.get(self.reader.places().nth(at.index as usize)?);
            Some(Coming { at, index, reach })
        };
        let take = |offset: usize| {
            let at = Position { epoch: 0, index: offset as u64 };
            let Some(lookahead) = &mut self.lookahead else {
                return Some((coming(at)?.index, None));
            };
            let (index, piece) = lookahead.take(at, &mut coming, &AtomicBool::new(false))?;
            Some((index, Some(piece.map(Ahead::Piece))))
        };
        let records: Vec<_> = (first..).take(self.batch_size).map_while(take).collect();
        if records.is_empty() {
            return None;
        }
        self.lookahead.iter_mut().for_each(Lookahead::end_outage);
        self.next += records.len();
        SHARED_POOL.age();
        let batches = for_each_sample(
            &self.site,
            records.len(),
            self.outputs,
            Allocator::plain(&SHARED_POOL, &self.limits),
            &|allocator| {
                let index = self.reader.places().start + first + allocator.index;
                let position = Position { epoch: 0, index: index as u64 };
                let sample = Sample::new(&[], 0, Some(self.key), position, allocator);
                let (index, fetched) = &records[allocator.index];
                self.reader.read(&self.site, (*index, false), fetched.as_ref(), &sample)
            },
        );
        Some(
            batches
                .map(P::from_batches)
                .map_err(|error| error.at_batch(0, (first / self.batch_size) as u64)),
        )
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = (self.reader.places().len() - self.next).div_ceil(self.batch_size);
        (left, Some(left))
    }
}

impl<P: Ports> ExactSizeIterator for ReaderBatches<P> {}
