//! Operators on masks, boxes and keypoints, alone or with their image.

mod annotations;
mod bb_flip;
mod bbox_crop;
pub(crate) mod boxes;
mod drawing;
mod joint_transform;
mod kinds;
mod polygon;
mod rasters;

operators! {
    bb_flip::{BbFlip}, bbox_crop::{RandomBboxCrop}, joint_transform::{JointTransform};
    bbox_crop::{OverlapMetric}, kinds::{BoxFormat, Coordinates, Target}
}

use dali_core::Error;

fn in_input(index: usize) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.kind(), format!("input {index}: {}", error.message()))
}
