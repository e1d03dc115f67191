//! Operators that treat each sample on its own.

use std::sync::Arc;

use smallvec::SmallVec;

use super::frames::Frames;
use super::{
    Account, Allocator, BatchCall, Deferred, Fusion, GpuBatch, OnGpu, Route, Survey, Work,
};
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

    /// Whether each input beyond the required ones adds an output to [`Self::output_count`].
    #[doc(hidden)]
    const EXTRA_INPUTS_ADD_OUTPUTS: bool = false;

    /// Whether planning needs [`Sample::survey`], and so waits for the whole batch.
    #[doc(hidden)]
    fn surveys_input(&self) -> bool {
        false
    }

    /// Whether an argument with a leading `F` axis has a value for each frame, or is a plain array.
    #[doc(hidden)]
    fn unfolds_frames(&self) -> bool {
        true
    }

    /// What runs in its place, if its arguments make each sample depend on the whole batch.
    #[doc(hidden)]
    fn batch_form(&self) -> Option<Arc<dyn crate::BatchOperator>> {
        None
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

    /// Whether per-frame arguments make a sequence of an input that is none, or with no input.
    #[doc(hidden)]
    fn makes_frames(&self) -> bool {
        false
    }

    /// Whether its first output has the type of its first input, unless a `dtype` argument is given.
    #[doc(hidden)]
    const KEEPS_TYPE: bool = false;

    /// The type of its first output, if that is known before any data, from that of its first input.
    #[doc(hidden)]
    fn known_type(&self, input: Option<DType>) -> Option<DType> {
        let mut arguments = self.schema().arguments.iter().zip(self.fields());
        let given = arguments
            .find(|(argument, _)| argument.name == "dtype")
            .and_then(|(_, field)| field.save().ok());
        given.and_then(|json| json.as_str()?.parse().ok()).or(input.filter(|_| Self::KEEPS_TYPE))
    }

    /// What it does in place of any work, if it only routes samples.
    #[doc(hidden)]
    fn route(&self) -> Option<Route> {
        None
    }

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

    /// Whether an input stays on the host, or goes there, when the operator is on the GPU, so that
    /// planning can read its values.
    #[doc(hidden)]
    fn reads_on_host(&self, _input: usize) -> bool {
        false
    }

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

    pub(super) fn viewed(&self, input: &Tensor) -> Result<Tensors> {
        let view = |(header, &offset): (&Header, &usize)| {
            header.layout.check_rank(header.shape.len())?;
            Ok(input.viewed(header.clone(), offset))
        };
        self.outputs.iter().zip(&self.views).map(view).collect()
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
    /// For a frame, the arguments of its whole sequence.
    pub(crate) whole_arguments: &'a [&'a Tensor],
    pub(crate) key: Option<StreamKey>,
    pub(crate) position: Position,
    pub(crate) allocator: Allocator<'a>,
    pub(crate) survey: Option<&'a Survey>,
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
            survey: None,
        }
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

    /// Whether all samples of the first input have one shape. See [`Operator::surveys_input`].
    #[doc(hidden)]
    pub fn input_is_uniform(&self) -> bool {
        self.survey.is_some_and(|survey| survey.is_uniform)
    }

    /// The first input of the whole batch, for an operator that [surveys](Operator::surveys_input) it.
    #[doc(hidden)]
    pub fn survey(&self) -> &'a Survey {
        self.survey.expect("the operator surveys its input")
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

/// A per-sample operator with its plan's type erased.
pub(crate) trait SampleKernel: Send + Sync {
    /// With an account, it may defer its work.
    fn process(&self, sample: &Sample<'_>, account: Option<&Arc<Account>>) -> Result<Tensors>;

    fn known_type(&self, _input: Option<DType>) -> Option<DType> {
        None
    }

    fn route(&self) -> Option<Route> {
        None
    }

    fn offers(&self, _on_gpu: bool) -> Option<Fusion> {
        None
    }

    fn accepts(&self, _kind: Fusion, _input: usize) -> bool {
        false
    }

    fn on_gpu(&self) -> OnGpu {
        OnGpu::Refuses
    }

    fn reads_on_host(&self, _input: usize) -> bool {
        false
    }

    fn process_on_gpu(&self, _call: &BatchCall<'_>, _queue: &mut Queue) -> Result<Vec<Batch>> {
        Err(OnGpu::refusal())
    }

    fn surveys_input(&self) -> bool {
        false
    }

    fn extra_outputs(&self, _inputs: usize) -> usize {
        0
    }
}

impl<T: Operator> SampleKernel for T {
    fn extra_outputs(&self, inputs: usize) -> usize {
        let extra_inputs = inputs.saturating_sub(*self.schema().inputs.start());
        if T::EXTRA_INPUTS_ADD_OUTPUTS { extra_inputs } else { 0 }
    }

    fn on_gpu(&self) -> OnGpu {
        T::ON_GPU
    }

    fn reads_on_host(&self, input: usize) -> bool {
        Operator::reads_on_host(self, input)
    }

    fn process_on_gpu(&self, call: &BatchCall<'_>, queue: &mut Queue) -> Result<Vec<Batch>> {
        call.on_gpu(self, queue)
    }

    fn surveys_input(&self) -> bool {
        Operator::surveys_input(self)
    }

    fn known_type(&self, input: Option<DType>) -> Option<DType> {
        Operator::known_type(self, input)
    }

    fn route(&self) -> Option<Route> {
        Operator::route(self)
    }

    fn offers(&self, on_gpu: bool) -> Option<Fusion> {
        Operator::offers(self, on_gpu)
    }

    fn accepts(&self, kind: Fusion, input: usize) -> bool {
        Operator::accepts(self, kind, input)
    }

    fn process(&self, sample: &Sample<'_>, account: Option<&Arc<Account>>) -> Result<Tensors> {
        if let Some(frames) = Frames::of(self, sample)? {
            return frames.process(self, sample);
        }
        let plan = self.plan(sample)?;
        if !plan.views.is_empty() {
            let aligned = |view: Tensor| if view.is_aligned() { Ok(view) } else { view.copy() };
            return plan
                .within(sample.limits())?
                .viewed(sample.input(0))?
                .into_iter()
                .map(aligned)
                .collect();
        }
        if let Some(account) = account
            && !(account.may_be_unfolded && plan.outputs[0].layout.starts_with('F'))
            && let Some(work) = self.defer(&plan.details, sample)
        {
            return Ok(smallvec::smallvec![
                plan.within(sample.limits())?.deferred(work, account, None)
            ]);
        }
        let mut outputs = sample.allocate_all(plan.outputs)?;
        self.execute(plan.details, sample, &mut outputs)?;
        Ok(outputs.into_iter().map(TensorMut::freeze).collect())
    }
}
