//! Operators that need all samples of a batch at once.

use std::sync::Arc;

use super::per_sample::stream;
use super::sample_kernel::Declared;
use super::{Abilities, Analysis, BatchCall, OnGpu, SampleKernel};
use crate::panics::catch_panic;
use crate::{Batch, Declaration, Error, GpuOperator, Random, Result};

/// An operator that needs all samples of a batch at once. In a pipeline it waits for them, so
/// prefer [`Operator`](crate::Operator) where that will do.
pub trait BatchOperator: Declaration {
    /// Checks the arguments against each other, once, before any batch.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Returns the outputs, each with as many samples as the batch has.
    fn execute(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>>;

    /// An operator that `Runs` gets device data that may not be written yet. It rearranges that, or
    /// hands it to [`WholeBatch::apply`].
    #[doc(hidden)]
    fn on_gpu(&self) -> OnGpu {
        OnGpu::Refuses
    }

    /// Whether each sample of its output is that of its input which its one argument names.
    #[doc(hidden)]
    fn reorders(&self) -> bool {
        false
    }
}

/// A [`BatchOperator`] or a closure, as the executor runs it.
pub(crate) trait BatchKernel: Send + Sync {
    fn process(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>>;

    fn place(&self) -> OnGpu {
        OnGpu::Refuses
    }

    fn only_reorders(&self) -> bool {
        false
    }
}

impl BatchKernel for Arc<dyn BatchOperator> {
    fn process(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>> {
        self.execute(batch)
    }

    fn place(&self) -> OnGpu {
        self.on_gpu()
    }

    fn only_reorders(&self) -> bool {
        self.reorders()
    }
}

/// What a [`BatchOperator`] sees: its inputs, argument values and random numbers.
pub struct WholeBatch<'a> {
    pub(crate) call: BatchCall<'a>,
    pub(crate) on_gpu: &'a Launcher<'a>,
}

type Launcher<'a> = dyn Fn(&dyn SampleKernel, &BatchCall<'_>) -> Result<Vec<Batch>> + 'a;

impl<'a> WholeBatch<'a> {
    /// The number of samples.
    pub fn size(&self) -> usize {
        self.call.positions.len()
    }

    /// All inputs.
    pub fn inputs(&self) -> &'a [Batch] {
        self.call.inputs
    }

    /// The start of this batch's random stream. Each call starts it again.
    pub fn random(&self) -> Result<Random> {
        stream(self.call.key, self.call.positions[0])
    }

    /// The limits that the operator must respect.
    pub fn limits(&self) -> &'a crate::Limits {
        self.call.allocator.limits
    }

    /// Runs a per-sample operator that has no per-sample arguments, where `inputs` are.
    #[doc(hidden)]
    pub fn apply(
        &self,
        operator: impl GpuOperator + Analysis,
        inputs: &[Batch],
    ) -> Result<Vec<Batch>> {
        let call = BatchCall {
            inputs,
            arguments: &[],
            delivered: &vec![false; operator.output_count()],
            ..self.call
        };
        let abilities = Abilities::NONE.with_gpu().with_analysis();
        let kernel = Declared::new(Arc::new(operator), abilities);
        let outputs = if inputs.iter().any(|input| input.device().is_some()) {
            (self.on_gpu)(&kernel, &call)
        } else {
            call.on_cpu(&kernel)
        };
        outputs.map_err(Error::keeping_site)
    }

    /// Runs `operator`, checks its outputs, and gives its error the batch's context.
    pub(crate) fn supervise(&self, operator: &dyn BatchKernel) -> Result<Vec<Batch>> {
        let fail = |error: Error| {
            let sample = error.sample().and_then(|index| self.call.inputs.first()?.get(index));
            error
                .at_site(self.call.site)
                .at_path(sample.and_then(|sample| sample.origin.path.as_ref()))
        };
        let outputs = catch_panic(|| operator.process(self)).map_err(fail)?;
        let count = self.call.delivered.len();
        if outputs.len() != count || outputs.iter().any(|output| output.len() != self.size()) {
            let sizes: Vec<usize> = outputs.iter().map(|output| output.len()).collect();
            let message = format!(
                "made outputs of {sizes:?} samples, but must make {count} of {}",
                self.size()
            );
            return Err(fail(Error::graph(message)));
        }
        Ok(outputs)
    }
}
