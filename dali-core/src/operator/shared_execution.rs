//! Operators that differ only in how they plan, such as `flip` and `pad`. Each is a [`Planner`], and
//! gets the three operator traits from the [`Execution`] that it names.

use super::{Analysis, Facts, OnGpu, Work};
use crate::{
    DType, Declaration, GpuBatch, GpuOperator, Operator, Plan, Queue, Result, Sample, TensorMut,
};

/// What some operators do once they have planned. The members are those of the operator traits.
#[expect(missing_docs)]
pub trait Execution {
    type Details;

    const FACTS: Facts = Facts::NONE;

    fn execute(_: Self::Details, _: &Sample<'_>, _: &mut [TensorMut]) -> Result<()>;

    fn launch(_: &mut Queue, _: GpuBatch<'_, Self::Details>) -> Result<()> {
        Err(OnGpu::refusal())
    }

    fn reads_on_host(_input: usize) -> bool {
        false
    }

    fn defer(_: &Self::Details, _: &Sample<'_>, _: DType) -> Option<Work> {
        None
    }
}

/// What is left for each of those operators to write.
#[expect(missing_docs)]
pub trait Planner: Declaration {
    type Execution: Execution;

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn output_count(&self) -> usize {
        self.schema().outputs
    }

    fn facts(&self) -> Facts {
        Self::Execution::FACTS
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<<Self::Execution as Execution>::Details>>;
}

#[diagnostic::do_not_recommend]
impl<T: Planner> Operator for T {
    type Details = <T::Execution as Execution>::Details;

    fn check(&self) -> Result<()> {
        Planner::check(self)
    }

    fn output_count(&self) -> usize {
        Planner::output_count(self)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>> {
        Planner::plan(self, sample)
    }

    fn execute(&self, it: Self::Details, sample: &Sample<'_>, to: &mut [TensorMut]) -> Result<()> {
        T::Execution::execute(it, sample, to)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Planner> GpuOperator for T {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Self::Details>) -> Result<()> {
        T::Execution::launch(queue, batch)
    }

    fn reads_on_host(&self, input: usize) -> bool {
        T::Execution::reads_on_host(input)
    }
}

impl<T: Planner> Analysis for T {
    fn facts(&self) -> Facts {
        Planner::facts(self)
    }

    fn defer(&self, details: &Self::Details, sample: &Sample<'_>, dtype: DType) -> Option<Work> {
        T::Execution::defer(details, sample, dtype)
    }
}

/// The execution of a plan that has only [views](Plan::view).
pub struct Viewing;

impl Execution for Viewing {
    type Details = ();

    const FACTS: Facts = Facts::KEEPS_TYPE;

    fn execute((): (), _: &Sample<'_>, _: &mut [TensorMut]) -> Result<()> {
        unreachable!("views need no work")
    }
}
