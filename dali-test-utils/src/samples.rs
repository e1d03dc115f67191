//! What can stand for a batch in a check.

use dali_core::{Batch, Element, Result, Tensor};
use ndarray::{ArrayBase, Data, Dimension};

/// A list of samples: a [`Batch`] or tensors, on the host or on a GPU, one ndarray for each sample, or one ndarray whose first
/// axis counts the samples.
pub trait Samples {
    /// The samples as tensors on the host.
    fn to_tensors(&self) -> Result<Vec<Tensor>>;
}

impl Samples for Batch {
    fn to_tensors(&self) -> Result<Vec<Tensor>> {
        Ok(self.cpu()?.to_vec())
    }
}

impl Samples for [Tensor] {
    fn to_tensors(&self) -> Result<Vec<Tensor>> {
        self.iter().map(Tensor::cpu).collect()
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> Samples for ArrayBase<S, D> {
    fn to_tensors(&self) -> Result<Vec<Tensor>> {
        Batch::from_array(self)?.to_tensors()
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> Samples for [ArrayBase<S, D>] {
    fn to_tensors(&self) -> Result<Vec<Tensor>> {
        self.iter().map(Tensor::from_array).collect()
    }
}

impl<T> Samples for Vec<T>
where
    [T]: Samples,
{
    fn to_tensors(&self) -> Result<Vec<Tensor>> {
        self[..].to_tensors()
    }
}

impl<T, const N: usize> Samples for [T; N]
where
    [T]: Samples,
{
    fn to_tensors(&self) -> Result<Vec<Tensor>> {
        self[..].to_tensors()
    }
}

/// # Panics
/// If the sample cannot be read.
#[track_caller]
pub(crate) fn values_of(sample: &Tensor) -> Vec<f64> {
    sample.cpu().and_then(|sample| sample.to_f64_vec()).expect("cannot read the sample")
}
