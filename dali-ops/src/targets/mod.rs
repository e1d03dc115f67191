//! One geometric transform for an image and its masks, boxes and keypoints.

mod annotations;
mod drawing;
mod joint_transform;
mod kinds;
mod polygon;
mod rasters;

use dali_core::Error;
pub use joint_transform::JointTransform;
pub use kinds::{BoxFormat, Coordinates, Target};

operators!(JointTransform; BoxFormat, Coordinates, Target);

fn in_input(index: usize) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.kind(), format!("input {index}: {}", error.message()))
}
