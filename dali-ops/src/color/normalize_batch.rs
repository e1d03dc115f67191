//! `normalize` with statistics of the whole batch.

use dali_core::__internal::{Analysis, OnGpu};
use dali_core::__macro_support::Field;
use dali_core::{
    Batch, BatchOperator, Declaration, Error, GpuBatch, GpuOperator, Operator, Plan, Queue, Result,
    Sample, Schema, TensorMut, WholeBatch,
};
use dali_kernels::color::{Standardization, Statistics};
use dali_kernels::{Cpu, View};

use crate::Normalize;

/// As a `BatchOperator` it measures, and then applies itself as an `Operator`.
pub(super) struct Pooled {
    arguments: Normalize,
    /// The GPU measures for itself.
    statistics: Option<Statistics>,
}

impl Pooled {
    pub fn new(arguments: Normalize) -> Self {
        Self { arguments, statistics: None }
    }
}

impl Declaration for Pooled {
    fn schema(&self) -> &'static Schema {
        self.arguments.schema()
    }

    fn fields(&self) -> Vec<&dyn Field> {
        self.arguments.fields()
    }

    fn fields_mut(&mut self) -> Vec<&mut dyn Field> {
        self.arguments.fields_mut()
    }
}

impl BatchOperator for Pooled {
    fn on_gpu(&self) -> OnGpu {
        OnGpu::Runs
    }

    fn execute(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>> {
        let input = &batch.inputs()[0];
        let plan = |(index, sample)| {
            self.arguments.of_constants(sample).map_err(|error| error.at_sample(index))
        };
        let (plans, kept): (Vec<_>, Vec<_>) =
            input.iter().enumerate().map(plan).collect::<Result<_>>()?;
        if let Some(odd) = kept.iter().position(|shape| *shape != kept[0]) {
            let message = format!(
                "with `batch`, the samples must agree on the axes that are not reduced, but this has shape {:?} and the first {:?}",
                input[odd].shape(),
                input[0].shape()
            );
            return Err(Error::input(message).at_sample(odd));
        }
        let mut measured = Self::new(self.arguments.clone());
        if input.device().is_none() {
            let samples = plans.iter().zip(input).filter(|(_, sample)| !sample.is_empty());
            let samples = samples
                .map(|(plan, sample)| Ok((plan, View::try_from(sample)?)))
                .collect::<Result<Vec<_>>>()?;
            if !samples.is_empty() {
                measured.statistics =
                    Some(Standardization::measure(&Cpu::new(batch.limits())?, &samples)?);
            }
        }
        batch.apply(measured, batch.inputs())
    }
}

impl Operator for Pooled {
    type Details = Standardization;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Standardization>> {
        self.arguments.plan(sample)
    }

    fn execute(
        &self,
        plan: Standardization,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        // Without statistics, every sample is empty.
        let Some(statistics) = &self.statistics else { return Ok(()) };
        plan.run(
            &Cpu::new(sample.limits())?,
            statistics,
            sample.input(0).try_into()?,
            (&mut outputs[0]).into(),
        )
    }
}

impl Analysis for Pooled {}

impl GpuOperator for Pooled {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Standardization>) -> Result<()> {
        self.arguments.launch(queue, batch)
    }
}
