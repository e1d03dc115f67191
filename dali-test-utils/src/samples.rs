//! What can stand for a batch in a check.

use dali_core::{Batch, Element, Result, Tensor};
use ndarray::{ArrayBase, Data, Dimension};

/// A list of samples: a [`Batch`], tensors, one ndarray for each sample, or one ndarray whose first
/// axis counts the samples.
pub trait Samples {
    /// The samples as tensors.
    fn to_tensors(&self) -> Result<Vec<Tensor>>;
}

impl Samples for Batch {
    fn to_tensors(&self) -> Result<Vec<Tensor>> {
        self[..].to_tensors()
    }
}

impl Samples for [Tensor] {
    fn to_tensors(&self) -> Result<Vec<Tensor>> {
        Ok(self.to_vec())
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
