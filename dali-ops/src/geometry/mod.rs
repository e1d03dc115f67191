//! Operators that move pixels and points.

pub(crate) mod affine;
pub(crate) mod assembling;
mod coord_flip;
mod coord_transform;
mod crop;
mod cutting;
mod erase;
mod flip;
mod grid_mask;
mod multi_paste;
mod pad;
mod paste;
mod resize_crop_mirror;
mod rotate;
mod slice;
mod transforms;
mod warp_affine;
mod warp_perspective;
pub(crate) mod warping;

pub use coord_flip::CoordFlip;
pub use coord_transform::CoordTransform;
pub use crop::Crop;
pub use erase::Erase;
pub use flip::Flip;
pub use grid_mask::GridMask;
pub use multi_paste::MultiPaste;
pub use pad::Pad;
pub use paste::Paste;
pub use resize_crop_mirror::ResizeCropMirror;
pub use rotate::Rotate;
pub use slice::Slice;
pub use transforms::{
    CombineTransforms, CropTransform, RotationTransform, ScaleTransform, ShearTransform,
    TranslationTransform,
};
pub use warp_affine::WarpAffine;
pub use warp_perspective::{PixelOrigin, WarpBorder, WarpPerspective};

use dali_core::{Arg, DType, Error, Result, Tensor};

use crate::image::axes::SpatialAxes;

operators!(
    CombineTransforms, CoordFlip, CoordTransform, Crop, CropTransform, Erase, Flip, GridMask,
    MultiPaste, Pad, Paste, ResizeCropMirror, Rotate, RotationTransform, ScaleTransform,
    ShearTransform, Slice, TranslationTransform, WarpAffine, WarpPerspective;
    PixelOrigin, WarpBorder
);

fn require<T>(argument: &Arg<T>) -> Result<()> {
    match argument.is_set() {
        true => Ok(()),
        false => Err(Error::argument(format!("`{}` is required", argument.name()))),
    }
}

pub(crate) fn exclusive<A, B>(first: &Arg<A>, second: &Arg<B>) -> Result<()> {
    if first.is_set() && second.is_set() {
        let (first, second) = (first.name(), second.name());
        return Err(Error::argument(format!("`{first}` and `{second}` cannot be used together")));
    }
    Ok(())
}

/// The axes of a 2-D image, and the place of its height. The width is next.
pub(crate) fn image_axes(input: &Tensor) -> Result<(SpatialAxes<'_>, usize)> {
    let axes = SpatialAxes::of_image(input)?;
    match axes.layout.find('H') {
        Some(height) if axes.count() == 2 => Ok((axes, height)),
        _ => Err(Error::input(format!("expected a 2-D image, but the layout is {}", axes.layout))),
    }
}

/// The type of coordinates after they have moved.
pub(crate) fn coordinate_type(input: DType) -> DType {
    if input == DType::F64 { input } else { DType::F32 }
}
