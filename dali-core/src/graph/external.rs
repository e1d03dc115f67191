//! Data that the user's program supplies.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use crate::fetch::{Fetch, Fetched, InTurn, Item, Memory, Recall, Request};
use crate::operator::{Body, ErasedOp};
use crate::panics::catch_panic;
use crate::{Batch, DType, Error, IntoOp, Layout, Node, Op, Ports, Result, Tensor};

pub(crate) const EXTERNAL_SOURCE: &str = "external_source";

/// Which batch a callback is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BatchInfo {
    /// The epoch, from 0.
    pub epoch: u64,
    /// The batch's place in the epoch, from 0.
    pub index: usize,
    /// The most samples that the batch may have.
    pub batch_size: usize,
}

/// Which sample a callback is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SampleInfo {
    /// The epoch, from 0.
    pub epoch: u64,
    /// The sample's place in the epoch, from 0.
    pub index: usize,
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for crate::Batch {}
    impl Sealed for crate::Tensor {}
    impl Sealed for Vec<crate::Tensor> {}
    impl<T: Sealed, const N: usize> Sealed for [T; N] {}
    impl<T: Sealed> Sealed for crate::Result<T> {}
}

/// What a batch-wise source gives: a `Batch`, a `Vec<Tensor>`, `[Batch; N]`, or a `Result` of one.
pub trait SourceBatch: sealed::Sealed {
    /// The nodes that carry it.
    type Outputs: Ports;
    #[doc(hidden)]
    const COUNT: usize;
    #[doc(hidden)]
    fn into_batches(self) -> Result<Vec<Batch>>;
}

/// What a sample-wise source or a closure gives: a `Tensor`, `[Tensor; N]`, or a `Result` of one.
pub trait SourceSample: sealed::Sealed {
    /// The nodes that carry it.
    type Outputs: Ports;
    #[doc(hidden)]
    const COUNT: usize;
    #[doc(hidden)]
    fn into_tensors(self) -> Result<Vec<Tensor>>;
}

macro_rules! source_items {
    ($trait:ident, $method:ident, $item:ty) => {
        impl $trait for $item {
            type Outputs = Node;
            const COUNT: usize = 1;
            fn $method(self) -> Result<Vec<$item>> {
                Ok(vec![self])
            }
        }

        impl<const N: usize> $trait for [$item; N] {
            type Outputs = [Node; N];
            const COUNT: usize = N;
            fn $method(self) -> Result<Vec<$item>> {
                Ok(self.into())
            }
        }

        impl<T: $trait> $trait for Result<T> {
            type Outputs = T::Outputs;
            const COUNT: usize = T::COUNT;
            fn $method(self) -> Result<Vec<$item>> {
                self?.$method()
            }
        }
    };
}

source_items!(SourceBatch, into_batches, Batch);
source_items!(SourceSample, into_tensors, Tensor);

impl SourceBatch for Vec<Tensor> {
    type Outputs = Node;
    const COUNT: usize = 1;

    fn into_batches(self) -> Result<Vec<Batch>> {
        Batch::new(self)?.into_batches()
    }
}

#[derive(Clone)]
pub(crate) struct Callback {
    pub is_batchwise: bool,
    pub supply: Supply,
}

#[derive(Clone)]
pub(crate) enum Supply {
    InTurn(Arc<InTurn>),
    Parallel(Arc<dyn Fetch>),
}

/// Gives each pipeline built from a graph its own callback, or `None` when there is only one.
type CallbackFactory = Arc<Mutex<dyn FnMut() -> Option<Callback> + Send>>;

/// What the user said about a source's data.
#[derive(Clone, Default)]
pub(crate) struct Expectations {
    /// One for all outputs, or one for each.
    pub layouts: Vec<String>,
    pub dtype: Option<DType>,
    pub ndim: Option<usize>,
    pub repeats_last: bool,
}

impl Expectations {
    pub fn layout(&self, output: usize) -> Option<&String> {
        self.layouts.get(output).or(self.layouts.first())
    }

    pub fn check(&self, outputs: usize) -> Result<()> {
        if self.layouts.len() > 1 && self.layouts.len() != outputs {
            let count = self.layouts.len();
            return Err(Error::argument(format!(
                "`layout` has {count} values, but the source has {outputs} outputs"
            )));
        }
        self.layouts.iter().try_for_each(|layout| Layout::new(layout).map(drop))
    }

    pub fn apply(&self, output: usize, batch: Batch) -> Result<Batch> {
        if let Some(dtype) = self.dtype.filter(|&dtype| dtype != batch.dtype()) {
            return Err(Error::input(format!(
                "`dtype` is {dtype}, but the data is {}",
                batch.dtype()
            )));
        }
        if let Some(ndim) = self.ndim.filter(|&ndim| ndim != batch.rank()) {
            return Err(Error::input(format!(
                "`ndim` is {ndim}, but the data has {} axes",
                batch.rank()
            )));
        }
        match self.layout(output) {
            Some(layout) if !layout.is_empty() => batch.with_layout(layout),
            _ => Ok(batch),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct External {
    pub name: Option<String>,
    pub expected: Expectations,
    /// `None` for a source that `feed_input` fills.
    pub factory: Option<CallbackFactory>,
}

impl External {
    pub fn take_callback(&self) -> Result<Option<Callback>> {
        let Some(factory) = &self.factory else { return Ok(None) };
        let callback = factory.lock().unwrap_or_else(PoisonError::into_inner)();
        callback
            .map(Some)
            .ok_or_else(|| Error::graph("this source's callback already serves another pipeline"))
    }
}

/// A source of data from the user's program: a callback, an iterator, or
/// [`feed_input`](crate::Pipeline::feed_input).
///
/// Callbacks run on one thread of the pipeline, in order, ahead of the consumer by the prefetch
/// depth. `None` ends the epoch. Type, rank and layout come from the data.
///
/// ```
/// use dali_core::*;
///
/// let graph = Graph::new();
/// let number = graph.source(ExternalSource::from_samples((0..5).map(Tensor::scalar::<i32>)));
/// let mut pipeline = graph.pipeline(number).batch_size(2).build()?;
/// let batches: Result<Vec<_>> = pipeline.epoch().map(|batch| batch?.to_scalars::<i32>()).collect();
/// assert_eq!(batches?, [vec![0, 1], vec![2, 3], vec![4]]);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct ExternalSource<P = Node> {
    pub(crate) external: External,
    /// The number of outputs, if `P` does not say.
    count: usize,
    outputs: PhantomData<fn() -> P>,
}

impl ExternalSource {
    /// A source that [`feed_input`](crate::Pipeline::feed_input) fills, by this name.
    pub fn fed(name: &str) -> Self {
        Self {
            external: External { name: Some(name.into()), ..External::default() },
            count: 1,
            outputs: PhantomData,
        }
    }

    /// Calls `callback` for each batch. A batch may have fewer samples than the batch size.
    pub fn from_batch_fn<B: SourceBatch>(
        callback: impl FnMut(BatchInfo) -> Result<Option<B>> + Send + 'static,
    ) -> ExternalSource<B::Outputs> {
        let mut only = Some(batch_callback(callback));
        ExternalSource::with_factory(move || only.take())
    }

    /// Calls `callback` for each sample.
    pub fn from_sample_fn<S: SourceSample>(
        callback: impl FnMut(SampleInfo) -> Result<Option<S>> + Send + 'static,
    ) -> ExternalSource<S::Outputs> {
        let mut only = Some(sample_callback(callback));
        ExternalSource::with_factory(move || only.take())
    }

    /// Calls `callback` for each sample, on from 1 to 1,024 `workers` of its own, beside the
    /// pipeline's threads. Samples come in order, but calls do not: some go past the end of the
    /// epoch, or into the next.
    pub fn from_parallel_fn<S: SourceSample>(
        workers: usize,
        callback: impl Fn(SampleInfo) -> Result<Option<S>> + Send + Sync + 'static,
    ) -> ExternalSource<S::Outputs> {
        let fetch = Arc::new(ParallelFn(workers, move |info| sample_item(callback(info)?)));
        let callback = Callback { is_batchwise: false, supply: Supply::Parallel(fetch) };
        ExternalSource::with_factory(move || Some(callback.clone()))
    }

    /// Iterates over a clone of `batches` in each epoch.
    pub fn from_batches<I>(batches: I) -> ExternalSource<<I::Item as SourceBatch>::Outputs>
    where
        I: IntoIterator<Item: SourceBatch, IntoIter: Send> + Clone + Send + 'static,
    {
        ExternalSource::with_factory(move || {
            let mut next = restarting(batches.clone());
            Some(batch_callback(move |info| Ok(next(info.index))))
        })
    }

    /// Iterates over a clone of `samples` in each epoch.
    pub fn from_samples<I>(samples: I) -> ExternalSource<<I::Item as SourceSample>::Outputs>
    where
        I: IntoIterator<Item: SourceSample, IntoIter: Send> + Clone + Send + 'static,
    {
        ExternalSource::with_factory(move || {
            let mut next = restarting(samples.clone());
            Some(sample_callback(move |info| Ok(next(info.index))))
        })
    }
}

impl ExternalSource<Vec<Node>> {
    /// A callback whose number of outputs is known only at run time. It takes the epoch and index.
    #[doc(hidden)]
    pub fn in_turn(
        outputs: usize,
        is_batchwise: bool,
        recall: Recall,
        mut callback: impl FnMut(u64, usize) -> Fetched + Send + 'static,
    ) -> Self {
        let supply = InTurn::new(recall, move |at, _| callback(at.epoch, at.index as usize));
        let mut only = Some(Callback { is_batchwise, supply: Supply::InTurn(supply.into()) });
        Self { count: outputs, ..Self::with_factory(move || only.take()) }
    }

    /// The same for one that runs in parallel.
    #[doc(hidden)]
    pub fn parallel(outputs: usize, is_batchwise: bool, fetch: Arc<dyn Fetch>) -> Self {
        let callback = Callback { is_batchwise, supply: Supply::Parallel(fetch) };
        Self { count: outputs, ..Self::with_factory(move || Some(callback.clone())) }
    }
}

impl<P> ExternalSource<P> {
    fn with_factory(factory: impl FnMut() -> Option<Callback> + Send + 'static) -> Self {
        let external =
            External { factory: Some(Arc::new(Mutex::new(factory))), ..External::default() };
        Self { external, count: 1, outputs: PhantomData }
    }

    /// Replaces the data's layout, which must have as many axes. Give one layout, or an array with
    /// one for each output; an empty one keeps the data's.
    pub fn layout(mut self, layout: impl crate::IntoArg<Vec<String>>) -> Self {
        self.external.expected.layouts = layout.into_arg();
        self
    }

    /// Refuses data of any other type.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.external.expected.dtype = Some(dtype);
        self
    }

    /// For a fed source: whenever a batch is asked for and none has been fed, the last one serves again.
    pub fn repeat_last(mut self, repeats: bool) -> Self {
        self.external.expected.repeats_last = repeats;
        self
    }

    /// Refuses data of any other rank.
    pub fn ndim(mut self, ndim: usize) -> Self {
        self.external.expected.ndim = Some(ndim);
        self
    }
}

impl<P: Ports> IntoOp for ExternalSource<P> {
    type Outputs = P;

    fn into_op(self) -> Op<P> {
        Op::new(ErasedOp::undeclared(
            EXTERNAL_SOURCE,
            Body::External(self.external),
            P::COUNT.unwrap_or(self.count),
        ))
    }
}

fn batch_callback<B: SourceBatch>(
    mut pull: impl FnMut(BatchInfo) -> Result<Option<B>> + Send + 'static,
) -> Callback {
    let supply = InTurn::new(Recall::Exact, move |at, batch_size| {
        let batches = pull(BatchInfo { epoch: at.epoch, index: at.index as usize, batch_size })?;
        batches.map(|batches| batches.into_batches().map(Item::Batches)).transpose()
    });
    Callback { is_batchwise: true, supply: Supply::InTurn(supply.into()) }
}

fn sample_callback<S: SourceSample>(
    mut pull: impl FnMut(SampleInfo) -> Result<Option<S>> + Send + 'static,
) -> Callback {
    let supply = InTurn::new(Recall::Exact, move |at, _| {
        sample_item(pull(SampleInfo { epoch: at.epoch, index: at.index as usize })?)
    });
    Callback { is_batchwise: false, supply: Supply::InTurn(supply.into()) }
}

fn sample_item(sample: Option<impl SourceSample>) -> Fetched {
    sample.map(|sample| sample.into_tensors().map(Item::Sample)).transpose()
}

struct ParallelFn<F>(usize, F);

impl<F: Fn(SampleInfo) -> Fetched + Send + Sync> Fetch for ParallelFn<F> {
    fn workers(&self) -> usize {
        self.0
    }

    fn fetch(&self, _: usize, requests: &[Request], _: &Memory) -> Vec<Fetched> {
        let call = |&Request { epoch, index, .. }: &Request| {
            catch_panic(|| self.1(SampleInfo { epoch, index }))
        };
        requests.iter().map(call).collect()
    }
}

/// The item of `items` at an index. Any index but the next starts over, as a new epoch or a resumed
/// one needs.
fn restarting<I: IntoIterator + Clone>(items: I) -> impl FnMut(usize) -> Option<I::Item> {
    let (mut current, mut next) = (None, usize::MAX);
    move |index| {
        if index == std::mem::replace(&mut next, index + 1) {
            return current.as_mut().and_then(Iterator::next);
        }
        current.insert(items.clone().into_iter()).nth(index)
    }
}
