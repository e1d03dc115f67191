//! What the operators on bounding boxes share.

use dali_core::{DType, Error, Result, Tensor};

/// How far rounding in `f32` arithmetic may take a relative coordinate outside the image.
pub(crate) const ARITHMETIC_SLACK: f32 = 1e-5;

/// Brings a coordinate that is at most `slack` outside of 0 to `most` back to that range.
pub(crate) fn snapped(coordinate: f32, most: f32, slack: f32) -> f32 {
    let inside = coordinate.min(most).max(0.0);
    if (coordinate - inside).abs() <= slack { inside } else { coordinate }
}

pub(crate) fn check_type(boxes: &Tensor) -> Result<()> {
    match boxes.dtype() {
        DType::F32 => Ok(()),
        dtype => Err(Error::input(format!("the boxes must be float32, but are {dtype}"))),
    }
}
