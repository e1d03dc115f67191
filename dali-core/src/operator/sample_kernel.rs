//! Per-sample operators as the executor holds them, whichever of the operator traits they have.

use std::any::Any;
use std::sync::Arc;

use super::frames::Frames;
use super::{Analysis, BatchCall, DeferringNode, Facts, OnGpu, Tensors, Work};
use crate::{
    Batch, BatchOperator, DType, Declaration, GpuBatch, GpuOperator, Operator, Plan, Queue, Result,
    Sample, Tensor, TensorMut,
};

/// A per-sample operator with its plan's type erased.
pub(crate) trait SampleKernel: Send + Sync {
    /// With a `deferring` node, it may leave its work to a later one.
    fn process(
        &self,
        sample: &Sample<'_>,
        deferring: Option<&Arc<DeferringNode>>,
    ) -> Result<Tensors>;

    fn facts(&self) -> Facts {
        Facts::NONE
    }

    fn can_launch(&self) -> bool {
        false
    }

    fn reads_on_host(&self, _input: usize) -> bool {
        false
    }

    fn process_on_gpu(&self, _call: &BatchCall<'_>, _queue: &mut Queue) -> Result<Vec<Batch>> {
        Err(OnGpu::refusal())
    }
}

type Launch<T> = fn(&T, &mut Queue, GpuBatch<'_, <T as Operator>::Details>) -> Result<()>;

/// The methods of the traits that an operator has beside [`Operator`].
pub struct Abilities<T: Operator> {
    launch: Option<Launch<T>>,
    reads_on_host: fn(&T, usize) -> bool,
    facts: fn(&T) -> Facts,
    defer: fn(&T, &T::Details, &Sample<'_>, DType) -> Option<Work>,
    pub(super) batch_form: fn(&T) -> Option<Arc<dyn BatchOperator>>,
}

impl<T: Operator> Abilities<T> {
    /// Those of a plain [`Operator`].
    pub const NONE: Self = Self {
        launch: None,
        reads_on_host: |_, _| false,
        facts: |_| Facts::NONE,
        defer: |_, _, _, _| None,
        batch_form: |_| None,
    };
}

impl<T: GpuOperator> Abilities<T> {
    /// Adds those of [`GpuOperator`].
    pub fn with_gpu(self) -> Self {
        Self { launch: Some(T::launch), reads_on_host: T::reads_on_host, ..self }
    }
}

impl<T: Analysis> Abilities<T> {
    /// Adds those of [`Analysis`].
    pub fn with_analysis(self) -> Self {
        Self { facts: T::facts, defer: T::defer, batch_form: T::batch_form, ..self }
    }
}

/// Rust takes these only where the methods above do not apply, so `declare!` finds the traits that
/// an operator implements with no list of them.
#[expect(missing_docs)]
pub trait LackingAbilities: Sized {
    fn with_gpu(self) -> Self {
        self
    }

    fn with_analysis(self) -> Self {
        self
    }
}

impl<T: Operator> LackingAbilities for Abilities<T> {}

/// An operator's [`Operator::Details`].
pub(super) type AnyDetails = Box<dyn Any>;

/// The methods of an operator, with no types of its own. What calls them is then compiled once,
/// and not for each operator, which would be half of the operators' code.
pub(super) trait Steps: Send + Sync {
    fn declaration(&self) -> &dyn Declaration;
    fn facts(&self) -> Facts;
    fn can_launch(&self) -> bool;
    fn reads_on_host(&self, input: usize) -> bool;
    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<AnyDetails>>;
    fn defer(&self, plan: &Plan<AnyDetails>, sample: &Sample<'_>) -> Option<Work>;
    fn execute(&self, details: AnyDetails, sample: &Sample<'_>, to: &mut [TensorMut])
    -> Result<()>;
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, AnyDetails>) -> Result<()>;
}

const OWN_DETAILS: &str = "an operator is given the details that it planned";

impl<T: Operator> Steps for (Arc<T>, Abilities<T>) {
    fn declaration(&self) -> &dyn Declaration {
        &*self.0
    }

    fn facts(&self) -> Facts {
        (self.1.facts)(&self.0)
    }

    fn can_launch(&self) -> bool {
        self.1.launch.is_some()
    }

    fn reads_on_host(&self, input: usize) -> bool {
        (self.1.reads_on_host)(&self.0, input)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<AnyDetails>> {
        let Plan { details, outputs, views } = self.0.plan(sample)?;
        Ok(Plan { details: Box::new(details), outputs, views })
    }

    fn defer(&self, plan: &Plan<AnyDetails>, sample: &Sample<'_>) -> Option<Work> {
        let details = plan.details.downcast_ref().expect(OWN_DETAILS);
        (self.1.defer)(&self.0, details, sample, plan.outputs[0].dtype)
    }

    fn execute(
        &self,
        details: AnyDetails,
        sample: &Sample<'_>,
        to: &mut [TensorMut],
    ) -> Result<()> {
        self.0.execute(*details.downcast().expect(OWN_DETAILS), sample, to)
    }

    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, AnyDetails>) -> Result<()> {
        let launch = self.1.launch.ok_or_else(OnGpu::refusal)?;
        let GpuBatch { details, inputs, outputs } = batch;
        let mut own = Vec::with_capacity(details.len());
        for details in details {
            own.push(*details.downcast().expect(OWN_DETAILS));
        }
        launch(&self.0, queue, GpuBatch { details: own, inputs, outputs })
    }
}

pub(super) struct Declared {
    pub operator: Box<dyn Steps>,
}

impl Declared {
    pub fn new<T: Operator>(operator: Arc<T>, abilities: Abilities<T>) -> Self {
        Self { operator: Box::new((operator, abilities)) }
    }
}

impl SampleKernel for Declared {
    fn facts(&self) -> Facts {
        self.operator.facts()
    }

    fn can_launch(&self) -> bool {
        self.operator.can_launch()
    }

    fn reads_on_host(&self, input: usize) -> bool {
        self.operator.reads_on_host(input)
    }

    fn process_on_gpu(&self, call: &BatchCall<'_>, queue: &mut Queue) -> Result<Vec<Batch>> {
        call.on_gpu(self, queue)
    }

    fn process(&self, sample: &Sample<'_>, node: Option<&Arc<DeferringNode>>) -> Result<Tensors> {
        let operator = &*self.operator;
        if let Some(frames) = Frames::of(operator, sample)? {
            return frames.process(operator, sample);
        }
        let plan = operator.plan(sample)?;
        if !plan.views.is_empty() {
            let aligned = |view: Tensor| if view.is_aligned() { Ok(view) } else { view.copy() };
            let views = plan.within(sample.limits())?.viewed(sample)?;
            return views.into_iter().map(aligned).collect();
        }
        if let Some(node) = node
            && !(node.may_be_unfolded && plan.outputs[0].layout.starts_with('F'))
            && let Some(work) = operator.defer(&plan, sample)
        {
            return Ok(plan.within(sample.limits())?.deferred(work, node, None));
        }
        let mut outputs = sample.allocate_all(plan.outputs)?;
        operator.execute(plan.details, sample, &mut outputs)?;
        Ok(outputs.into_iter().map(TensorMut::freeze).collect())
    }
}
