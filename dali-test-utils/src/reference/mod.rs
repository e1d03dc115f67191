//! Plain, slow `f64` versions of the operators, written from their definitions.
//!
//! They take and give ndarrays. `axes` lists the spatial axes, and other lists have one entry for
//! each of them. They panic on arguments that make no sense.

pub mod audio;
pub mod boxes;
pub mod color;
mod convolution;
pub mod geometry;
mod reduction;
mod resampling;
pub mod statistics;

use dali_core::{Batch, Tensor};
use ndarray::{ArrayD, Axis};

use crate::samples::values_of;
pub use convolution::{correlate, correlate_axis, gaussian_filter, laplace, laplacian};
pub use reduction::reduce;
pub use resampling::{Filter, resample_axis, resize_like_pillow};

/// A sample of any type as an `f64` array.
pub fn to_array(sample: &Tensor) -> ArrayD<f64> {
    ArrayD::from_shape_vec(sample.shape(), values_of(sample))
        .expect("a tensor has as many elements as its shape")
}

/// Applies `reference` to each sample of `batch`.
pub fn map(batch: &Batch, reference: impl FnMut(ArrayD<f64>) -> ArrayD<f64>) -> Vec<ArrayD<f64>> {
    batch.iter().map(to_array).map(reference).collect()
}

/// 1 where the index along the new `axis` is the label, and 0 elsewhere.
pub fn one_hot(labels: &ArrayD<f64>, classes: usize, axis: usize) -> ArrayD<f64> {
    let planes: Vec<ArrayD<f64>> =
        (0..classes).map(|class| labels.mapv(|label| f64::from(label == class as f64))).collect();
    ndarray::stack(Axis(axis), &planes.iter().map(|plane| plane.view()).collect::<Vec<_>>())
        .expect("the planes have one shape")
}
