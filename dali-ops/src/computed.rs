//! Operators whose outputs are small, and whose shapes follow from the result.

use dali_core::__internal::{Execution, Facts};
use dali_core::{Plan, Result, Sample, Tensor, TensorMut};

/// Copies what planning has made.
pub struct Computed;

impl Computed {
    pub(crate) fn plan(outputs: impl Into<Vec<Tensor>>) -> Result<Plan<Vec<Tensor>>> {
        let outputs: Vec<Tensor> = outputs.into();
        let plan = Plan::new(outputs.clone());
        Ok(outputs.iter().fold(plan, |plan, it| plan.output(it.dtype(), it.shape(), it.layout())))
    }
}

impl Execution for Computed {
    type Details = Vec<Tensor>;

    const FACTS: Facts = Facts::UPLOADS;

    fn execute(made: Vec<Tensor>, _: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        for (to, from) in outputs.iter_mut().zip(&made) {
            to.bytes_mut().copy_from_slice(from.bytes()?);
        }
        Ok(())
    }
}

pub(crate) fn list<T: dali_core::Element>(values: &[T]) -> Result<Tensor> {
    Tensor::new(&[values.len()], values)
}
