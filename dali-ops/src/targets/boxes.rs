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

pub(crate) fn rows_of(boxes: &Tensor) -> Result<&[[f32; 4]]> {
    check_type(boxes)?;
    match (boxes.shape(), boxes.as_slice::<f32>()?.as_chunks()) {
        ([_] | [_, 4] | [0, _], (rows, []))
            if rows.as_flattened().iter().all(|it| it.is_finite()) =>
        {
            Ok(rows)
        }
        (shape, _) => Err(Error::input(format!(
            "a box has 4 finite values, but the shape is {shape:?} or a value is not"
        ))),
    }
}

pub(crate) fn labels_of(labels: &Tensor, boxes: usize) -> Result<&[i32]> {
    match labels.as_slice() {
        Ok(labels) if labels.len() == boxes => Ok(labels),
        _ => Err(Error::input(format!(
            "the labels must be int32, one for each of {boxes} boxes, but are {}{:?}",
            labels.dtype(),
            labels.shape()
        ))),
    }
}

pub(crate) fn area(corners: &[f32; 4]) -> f32 {
    (corners[2] - corners[0]).max(0.0) * (corners[3] - corners[1]).max(0.0)
}

/// The intersection over the union of two boxes that are given by their corners.
pub(crate) fn overlap(a: &[f32; 4], b: &[f32; 4]) -> f32 {
    let shared = area(&[a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    if shared > 0.0 { shared / (area(a) + area(b) - shared) } else { 0.0 }
}
