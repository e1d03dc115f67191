//! Operators that need all samples of a batch at once.

use super::OnGpu;
use super::per_sample::stream;
use crate::error::{Site, catch_panic};
use crate::random::{Position, StreamKey};
use crate::{Batch, Declaration, Error, Random, Result};

/// An operator that needs all samples of a batch at once. In a pipeline it waits for them, so
/// prefer [`Operator`](crate::Operator) where that will do.
pub trait BatchOperator: Declaration {
    /// Checks the arguments against each other, once, before any batch.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Returns the outputs, each with as many samples as the batch has.
    fn execute(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>>;

    /// An operator that `Runs` gets device data that may not be written yet, and only rearranges it.
    #[doc(hidden)]
    fn on_gpu(&self) -> OnGpu {
        OnGpu::Refuses
    }
}

/// What a [`BatchOperator`] sees: its inputs, argument values and random numbers.
pub struct WholeBatch<'a> {
    pub(crate) inputs: &'a [Batch],
    pub(crate) arguments: &'a [Batch],
    pub(crate) size: usize,
    pub(crate) key: Option<StreamKey>,
    pub(crate) first: Position,
}

impl<'a> WholeBatch<'a> {
    /// The number of samples.
    pub fn size(&self) -> usize {
        self.size
    }

    /// All inputs.
    pub fn inputs(&self) -> &'a [Batch] {
        self.inputs
    }

    /// The start of this batch's random stream. Each call starts it again.
    pub fn random(&self) -> Result<Random> {
        stream(self.key, self.first)
    }

    /// Runs `operator`, checks its outputs, and gives its error the batch's context.
    pub(crate) fn supervise(
        &self,
        site: &Site,
        operator: &dyn BatchOperator,
    ) -> Result<Vec<Batch>> {
        let fail = |error: Error| {
            let sample = error.sample().and_then(|index| self.inputs.first()?.get(index));
            error.at_site(site).at_path(sample.and_then(|sample| sample.origin.path.as_ref()))
        };
        let outputs = catch_panic(|| operator.execute(self)).map_err(fail)?;
        let count = operator.schema().outputs;
        if outputs.len() != count || outputs.iter().any(|output| output.len() != self.size) {
            let sizes: Vec<usize> = outputs.iter().map(|output| output.len()).collect();
            let message = format!(
                "made outputs of {sizes:?} samples, but must make {count} of {}",
                self.size
            );
            return Err(fail(Error::graph(message)));
        }
        Ok(outputs)
    }
}
