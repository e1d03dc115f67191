//! Operators on bounding boxes, and the reader of annotated images.

mod coco;
mod crop;
mod flip;

pub use coco::CocoReader;
pub use crop::{OverlapMetric, RandomBboxCrop};
pub use flip::BbFlip;

use dali_core::{DType, Error, Result, Tensor};

operators!(BbFlip, CocoReader, RandomBboxCrop; OverlapMetric);

/// How far rounding in `f32` arithmetic may take a relative coordinate outside the image.
const ARITHMETIC_SLACK: f32 = 1e-5;

/// Brings a coordinate that is at most `slack` outside of 0 to `most` back to that range.
fn snapped(coordinate: f32, most: f32, slack: f32) -> f32 {
    let inside = coordinate.min(most).max(0.0);
    if (coordinate - inside).abs() <= slack { inside } else { coordinate }
}

fn check_type(boxes: &Tensor) -> Result<()> {
    match boxes.dtype() {
        DType::F32 => Ok(()),
        dtype => Err(Error::input(format!("the boxes must be float32, but are {dtype}"))),
    }
}
