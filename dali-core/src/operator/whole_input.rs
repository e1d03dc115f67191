//! What a sample may know of the rest of its batch.

use crate::Tensor;

/// The first input of all samples.
pub struct WholeInput {
    samples: Vec<Tensor>,
    largest: Vec<usize>,
    pub(super) is_uniform: bool,
}

impl WholeInput {
    pub(crate) fn new(samples: Vec<Tensor>) -> Self {
        let mut largest = vec![0; samples.iter().map(Tensor::rank).max().unwrap_or(0)];
        for sample in &samples {
            largest.iter_mut().zip(sample.shape()).for_each(|(most, &own)| *most = own.max(*most));
        }
        let is_uniform = samples.iter().all(|sample| sample.shape() == largest);
        Self { samples, largest, is_uniform }
    }

    /// The samples, in order.
    pub fn samples(&self) -> &[Tensor] {
        &self.samples
    }

    /// The largest extent on each axis.
    pub fn largest(&self) -> &[usize] {
        &self.largest
    }
}
