//! Operators written as closures.

use std::sync::Arc;

use super::{BatchKernel, Body, DeferringNode, ErasedOp, SampleKernel, Tensors};
use crate::{Batch, Node, Op, Result, Sample, SourceSample, Tensor, WholeBatch};

/// Makes an operator of a closure, which is called for each sample, on many threads.
///
/// It takes any number of inputs, and returns a [`Tensor`] or an array of them.
/// `name` appears in errors and keys its random numbers. A pipeline file cannot hold a closure.
///
/// ```
/// use dali_core::{Batch, Eager, map_samples};
///
/// let invert = map_samples("invert", |sample| {
///     let input = sample.input(0);
///     let mut output = sample.allocate(input.dtype(), input.shape(), input.layout())?;
///     for (to, from) in output.as_mut_slice::<u8>()?.iter_mut().zip(input.as_slice::<u8>()?) {
///         *to = 255 - from;
///     }
///     Ok(output.freeze())
/// });
/// assert_eq!(invert.run(&Batch::from_scalars([5u8])?)?.to_scalars::<u8>()?, [250]);
/// # Ok::<(), dali_core::Error>(())
/// ```
pub fn map_samples<S: SourceSample>(
    name: &str,
    function: impl Fn(&Sample<'_>) -> Result<S> + Send + Sync + 'static,
) -> Op<S::Outputs> {
    let kernel = Closure(Box::new(move |sample| Ok(function(sample)?.into_tensors()?.into())));
    Op::new(ErasedOp::undeclared(name, Body::PerSample(Arc::new(kernel)), S::COUNT))
}

/// As [`map_samples`], for a number of outputs that is known only at run time.
pub fn map_samples_to(
    name: &str,
    outputs: usize,
    function: impl Fn(&Sample<'_>) -> Result<Vec<Tensor>> + Send + Sync + 'static,
) -> Op<Vec<Node>> {
    let kernel = Closure(Box::new(move |sample| function(sample).map(Into::into)));
    Op::new(ErasedOp::undeclared(name, Body::PerSample(Arc::new(kernel)), outputs))
}

type Function = dyn Fn(&Sample<'_>) -> Result<Tensors> + Send + Sync;

struct Closure(Box<Function>);

impl SampleKernel for Closure {
    fn process(&self, sample: &Sample<'_>, _: Option<&Arc<DeferringNode>>) -> Result<Tensors> {
        (self.0)(sample)
    }
}

/// As [`map_samples_to`], for whole batches. Samples keep the origins of the first input's.
pub fn map_batches_to(
    name: &str,
    outputs: usize,
    function: impl Fn(&[Batch]) -> Result<Vec<Batch>> + Send + Sync + 'static,
) -> Op<Vec<Node>> {
    Op::new(ErasedOp::undeclared(name, Body::WholeBatch(Arc::new(BatchClosure(function))), outputs))
}

struct BatchClosure<F>(F);

impl<F: Fn(&[Batch]) -> Result<Vec<Batch>> + Send + Sync> BatchKernel for BatchClosure<F> {
    fn process(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>> {
        let inherit = |(index, sample): (usize, &Tensor)| {
            let input = batch.inputs().first().and_then(|input| input.get(index));
            Tensor { origin: input.unwrap_or(sample).origin.clone(), ..sample.clone() }
        };
        let outputs = (self.0)(batch.inputs())?;
        outputs.iter().map(|output| Batch::new(output.iter().enumerate().map(inherit))).collect()
    }
}
