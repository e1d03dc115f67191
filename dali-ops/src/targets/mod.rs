//! One geometric transform for an image and its masks, boxes and keypoints.

mod annotations;
mod drawing;
mod joint_transform;
mod kinds;
mod polygon;
mod rasters;

pub use joint_transform::JointTransform;
pub use kinds::{BoxFormat, Coordinates, Target};

operators!(JointTransform; BoxFormat, Coordinates, Target);
