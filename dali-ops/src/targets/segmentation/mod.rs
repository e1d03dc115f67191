//! Operators that choose among the objects of a mask.

mod blobs;
pub(super) mod random_mask_pixel;
pub(super) mod random_object_bbox;
pub(super) mod select_masks;

use dali_core::{Error, Result, Tensor};

/// The values of a tensor of whole numbers.
fn integers(what: &str, tensor: &Tensor) -> Result<Vec<i64>> {
    if tensor.dtype().is_float() {
        return Err(Error::input(format!("{what} must be integers, but are {}", tensor.dtype())));
    }
    Ok(tensor.to_f64_vec()?.into_iter().map(|value| value as i64).collect())
}
