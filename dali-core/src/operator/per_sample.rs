//! Operators that treat each sample on its own.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Allocator, Deferred, DeferringNode, WholeInput, Work};
use crate::cache::Cache;
use crate::data::{Data, Header};
use crate::error::Site;
use crate::panics::catch_panic;
use crate::random::{Position, StreamKey};
use crate::{DType, Declaration, Error, Layout, Limits, Origin, Random, Result, Tensor, TensorMut};

pub(crate) type Tensors = SmallVec<[Tensor; 2]>;

/// An operator that treats each sample on its own. Declare its arguments with
/// [`declare!`](crate::declare), which shows a whole example.
///
/// It runs on the GPU too if it implements [`GpuOperator`](crate::GpuOperator).
///
/// Samples run on many threads in no set order, so results must depend on the [`Sample`] alone.
pub trait Operator: Declaration {
    /// What planning works out for [`execute`](Self::execute).
    type Details;

    /// Checks the arguments against each other, once, before any sample.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The number of outputs, for an operator whose arguments change it.
    fn output_count(&self) -> usize {
        self.schema().outputs
    }

    /// Resolves the arguments for one sample, validates it, and describes the outputs.
    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>>;

    /// Writes every element of the planned outputs.
    fn execute(
        &self,
        details: Self::Details,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()>;
}

/// The outputs that an operator will write for one sample, and its own notes on how.
pub struct Plan<D> {
    pub(super) details: D,
    pub(super) outputs: SmallVec<[Header; 2]>,
    /// If there are any, the outputs share the first input's bytes from these offsets on.
    pub(super) views: SmallVec<[usize; 2]>,
}

impl<D> Plan<D> {
    /// A plan with no outputs yet.
    pub fn new(details: D) -> Self {
        Self { details, outputs: SmallVec::new(), views: SmallVec::new() }
    }

    /// Adds an output.
    pub fn output(mut self, dtype: DType, shape: &[usize], layout: Layout) -> Self {
        self.outputs.push(Header::new(dtype, shape, layout));
        self
    }

    /// Adds an output that shares the first input's bytes from `offset` on. Then all must, and
    /// nothing is executed.
    #[doc(hidden)]
    pub fn view(mut self, dtype: DType, shape: &[usize], layout: Layout, offset: usize) -> Self {
        self.views.push(offset);
        self.output(dtype, shape, layout)
    }

    pub(super) fn viewed(&self, sample: &Sample<'_>) -> Result<Tensors> {
        let view = |(header, &offset): (&Header, &usize)| {
            header.layout.check_rank(header.shape.len())?;
            Ok(sample.input(0).viewed(header.clone(), offset))
        };
        self.outputs.iter().zip(&self.views).map(view).collect()
    }

    /// Its only output, with `work` in place of the data.
    pub(super) fn deferred(
        &self,
        work: Work,
        node: &Arc<DeferringNode>,
        device: Option<crate::Device>,
    ) -> Tensors {
        let data = Data::Deferred(Arc::new(Deferred { work, node: node.clone(), device }));
        smallvec![Tensor { header: self.outputs[0].clone(), origin: Origin::default(), data }]
    }

    /// This plan, if its outputs are within `limits`.
    pub(super) fn within(self, limits: &Limits) -> Result<Self> {
        self.outputs
            .iter()
            .try_for_each(|header| limits.sample_bytes(header.dtype, &header.shape).map(drop))?;
        Ok(self)
    }
}

/// What an operator sees of one sample: its inputs, argument values and random numbers.
pub struct Sample<'a> {
    pub(crate) inputs: &'a [&'a Tensor],
    pub(crate) arguments: &'a [&'a Tensor],
    /// For a frame, the arguments of its whole sequence.
    pub(crate) whole_arguments: &'a [&'a Tensor],
    pub(crate) key: Option<StreamKey>,
    pub(crate) position: Position,
    pub(crate) allocator: Allocator<'a>,
    pub(crate) whole_input: Option<&'a WholeInput>,
    pub(crate) cache: Option<&'a Arc<Cache>>,
    /// Given if it may leave work undone, or files unread.
    pub(crate) deferring: Option<&'a Arc<DeferringNode>>,
    pub(crate) piece: Option<&'a crate::fetch::Piece>,
}

impl<'a> Sample<'a> {
    /// `read` has the `input_count` inputs, and then the arguments.
    pub(crate) fn new(
        read: &'a [&'a Tensor],
        input_count: usize,
        key: Option<StreamKey>,
        position: Position,
        allocator: Allocator<'a>,
    ) -> Self {
        let (inputs, arguments) = read.split_at(input_count);
        Self {
            inputs,
            arguments,
            whole_arguments: arguments,
            key,
            position,
            allocator,
            whole_input: None,
            cache: None,
            deferring: None,
            piece: None,
        }
    }

    /// What the reader's data set has fetched for it.
    #[doc(hidden)]
    pub fn piece<T: 'static>(&self) -> Option<&'a T> {
        self.piece?.data.downcast_ref()
    }

    /// The sample's place in the batch that the operator is given.
    #[doc(hidden)]
    pub fn index(&self) -> usize {
        self.allocator.index
    }

    /// The input at `index`.
    ///
    /// # Panics
    /// If the operator has fewer inputs.
    pub fn input(&self, index: usize) -> &'a Tensor {
        self.inputs[index]
    }

    /// All inputs.
    pub fn inputs(&self) -> &'a [&'a Tensor] {
        self.inputs
    }

    /// Whether all samples of the first input have one shape, if the operator needs to know.
    #[doc(hidden)]
    pub fn input_is_uniform(&self) -> bool {
        self.whole_input.is_some_and(|whole_input| whole_input.is_uniform)
    }

    /// The first input of the whole batch, for an operator whose facts say that it needs that.
    #[doc(hidden)]
    pub fn whole_input(&self) -> &'a WholeInput {
        self.whole_input.expect("the operator needs its whole input")
    }

    /// The operator's cache, if its facts say that it has one and it runs in a pipeline.
    #[doc(hidden)]
    pub fn cache(&self) -> Option<&'a Arc<Cache>> {
        self.cache
    }

    /// Whether work that the operator defers would be done on the GPU.
    #[doc(hidden)]
    pub fn defers_to_gpu(&self) -> bool {
        self.deferring.is_some_and(|node| node.ends_on_gpu)
    }

    /// The start of this sample's random stream. Each call starts it again.
    pub fn random(&self) -> Result<Random> {
        stream(self.key, self.position)
    }

    /// The limits that the operator must respect.
    pub fn limits(&self) -> &'a Limits {
        self.allocator.limits
    }

    /// Pooled memory for the result of a [`map_samples`](crate::map_samples) closure or a
    /// [`Dataset`](crate::Dataset).
    pub fn allocate(&self, dtype: DType, shape: &[usize], layout: Layout) -> Result<TensorMut> {
        self.allocator.allocate(0, Header::new(dtype, shape, layout))
    }

    /// Pooled memory that will be no output.
    #[doc(hidden)]
    pub fn scratch(&self, dtype: DType, shape: &[usize]) -> Result<TensorMut> {
        Allocator { pinned: None, dense: &[], ..self.allocator }
            .allocate(0, Header::new(dtype, shape, Layout::NONE))
    }

    pub(super) fn allocate_all(
        &self,
        headers: SmallVec<[Header; 2]>,
    ) -> Result<SmallVec<[TensorMut; 2]>> {
        let mut outputs = SmallVec::new();
        for header in headers {
            outputs.push(self.allocator.allocate(outputs.len(), header)?);
        }
        Ok(outputs)
    }

    /// Runs `work`, and gives its `count` outputs an origin, or its error the sample's context.
    pub(crate) fn supervise(
        &self,
        site: &Site,
        count: usize,
        origin: &Origin,
        work: impl FnOnce() -> Result<Tensors>,
    ) -> Result<Tensors> {
        let fail = |error: Error| {
            error.at_site(site).at_sample(self.allocator.index).at_path(origin.path.as_ref())
        };
        let mut outputs = catch_panic(work).map_err(fail)?;
        if outputs.len() != count {
            return Err(fail(Error::graph(format!(
                "made {} outputs, but declares {count}",
                outputs.len()
            ))));
        }
        outputs.iter_mut().for_each(|output| output.origin = origin.clone());
        Ok(outputs)
    }

    /// The origin of the first input that names a file, or else of the first input.
    pub(crate) fn inherited_origin(&self) -> Option<&'a Origin> {
        let named = self.inputs.iter().find(|input| input.origin.path.is_some());
        named.or(self.inputs.first()).map(|input| &input.origin)
    }
}

pub(super) fn stream(key: Option<StreamKey>, position: Position) -> Result<Random> {
    let key = key.ok_or_else(|| {
        Error::argument("this operator draws random numbers; call `run_with` or `generate` and pass a `Generator`")
    })?;
    Ok(key.stream(position))
}
