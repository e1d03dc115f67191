//! Operators that treat each sample on its own.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Account, Allocator, Deferred, Fusion, GpuBatch, GpuCall, OnGpu, Work};
use crate::Batch;
use crate::cuda::Queue;
use crate::data::{Data, Header};
use crate::error::{Site, catch_panic};
use crate::random::{Position, StreamKey};
use crate::{DType, Declaration, Error, Layout, Limits, Origin, Random, Result, Tensor, TensorMut};

pub(crate) type Tensors = SmallVec<[Tensor; 2]>;

/// An operator that treats each sample on its own. Declare its arguments with
/// [`declare!`](crate::declare), which shows a whole example.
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

    /// Whether planning needs [`Sample::input_is_uniform`], and so waits for the whole batch.
    #[doc(hidden)]
    fn surveys_input(&self) -> bool {
        false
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

    /// The kind of work that it can leave to the operator that reads its output.
    #[doc(hidden)]
    fn offers(&self, _on_gpu: bool) -> Option<Fusion> {
        None
    }

    /// Whether an input may come as [`Deferred`] work of this kind.
    #[doc(hidden)]
    fn accepts(&self, _kind: Fusion, _input: usize) -> bool {
        false
    }

    /// The planned work, unless this sample's must be done now. On the GPU, it must never be.
    #[doc(hidden)]
    fn defer(&self, _details: &Self::Details, _sample: &Sample<'_>) -> Option<Work> {
        None
    }

    #[doc(hidden)]
    const ON_GPU: OnGpu = OnGpu::Refuses;

    /// Queues kernels that write every element of the outputs of a whole batch.
    #[doc(hidden)]
    fn launch(&self, _queue: &mut Queue, _batch: GpuBatch<'_, Self::Details>) -> Result<()> {
        Err(OnGpu::refusal())
    }
}

/// The outputs that an operator will write for one sample, and its own notes on how.
pub struct Plan<D> {
    pub(super) details: D,
    pub(super) outputs: SmallVec<[Header; 2]>,
}

impl<D> Plan<D> {
    /// A plan with no outputs yet.
    pub fn new(details: D) -> Self {
        Self { details, outputs: SmallVec::new() }
    }

    /// Adds an output.
    pub fn output(mut self, dtype: DType, shape: &[usize], layout: Layout) -> Self {
        self.outputs.push(Header::new(dtype, shape, layout));
        self
    }

    /// Its only output, with `work` in place of the data.
    pub(super) fn deferred(
        &self,
        work: Work,
        account: &Arc<Account>,
        device: Option<crate::Device>,
    ) -> Tensor {
        let data = Data::Deferred(Arc::new(Deferred { work, account: account.clone(), device }));
        Tensor { header: self.outputs[0].clone(), origin: Origin::default(), data }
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
    pub(crate) key: Option<StreamKey>,
    pub(crate) position: Position,
    pub(crate) allocator: Allocator<'a>,
    pub(crate) input_is_uniform: bool,
}

impl<'a> Sample<'a> {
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

    /// Whether all samples of the first input have one shape. See [`Operator::surveys_input`].
    #[doc(hidden)]
    pub fn input_is_uniform(&self) -> bool {
        self.input_is_uniform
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

/// A per-sample operator with its plan's type erased.
pub(crate) trait SampleKernel: Send + Sync {
    /// With an account, it may defer its work.
    fn process(&self, sample: &Sample<'_>, account: Option<&Arc<Account>>) -> Result<Tensors>;

    fn offers(&self, _on_gpu: bool) -> Option<Fusion> {
        None
    }

    fn accepts(&self, _kind: Fusion, _input: usize) -> bool {
        false
    }

    fn on_gpu(&self) -> OnGpu {
        OnGpu::Refuses
    }

    fn process_on_gpu(&self, _call: &GpuCall<'_>, _queue: &mut Queue) -> Result<Vec<Batch>> {
        Err(OnGpu::refusal())
    }

    fn surveys_input(&self) -> bool {
        false
    }
}

impl<T: Operator> SampleKernel for T {
    fn on_gpu(&self) -> OnGpu {
        T::ON_GPU
    }

    fn process_on_gpu(&self, call: &GpuCall<'_>, queue: &mut Queue) -> Result<Vec<Batch>> {
        call.run(self, queue)
    }

    fn surveys_input(&self) -> bool {
        Operator::surveys_input(self)
    }

    fn offers(&self, on_gpu: bool) -> Option<Fusion> {
        Operator::offers(self, on_gpu)
    }

    fn accepts(&self, kind: Fusion, input: usize) -> bool {
        Operator::accepts(self, kind, input)
    }

    fn process(&self, sample: &Sample<'_>, account: Option<&Arc<Account>>) -> Result<Tensors> {
        let plan = self.plan(sample)?;
        if let Some(account) = account
            && let Some(work) = self.defer(&plan.details, sample)
        {
            return Ok(smallvec::smallvec![
                plan.within(sample.limits())?.deferred(work, account, None)
            ]);
        }
        let Plan { details, outputs: headers } = plan;
        let mut outputs = SmallVec::<[TensorMut; 2]>::new();
        for header in headers {
            outputs.push(sample.allocator.allocate(outputs.len(), header)?);
        }
        self.execute(details, sample, &mut outputs)?;
        Ok(outputs.into_iter().map(TensorMut::freeze).collect())
    }
}
