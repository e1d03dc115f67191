//! Operators that move pixels and points: resizes, crops, warps and pastes.

pub(crate) mod affine;
pub(crate) mod assembling;
pub(crate) mod axes;
mod coarse_dropout;
mod coord_flip;
mod coord_transform;
mod crop;
pub(crate) mod crop_mirror_normalize;
pub(crate) mod crop_window;
mod cutting;
mod distortions;
mod erase;
mod flip;
mod grid_mask;
mod multi_paste;
mod pad;
mod paste;
pub(crate) mod random_crop;
mod random_resized_crop;
pub(crate) mod remap;
pub(crate) mod resampling;
mod resize;
pub(crate) mod resize_arguments;
mod resize_crop_mirror;
mod resize_size;
pub(crate) mod rotate;
mod slice;
pub(crate) mod slice_window;
mod tensor_resize;
mod transforms;
mod warp_affine;
mod warp_perspective;
pub(crate) mod warping;
mod window_drawing;
pub(crate) mod windowed;

operators! {
    coarse_dropout::{CoarseDropout}, distortions::{ElasticDistortion, GridDistortion, OpticalDistortion},
    coord_flip::{CoordFlip}, coord_transform::{CoordTransform}, crop::{Crop},
    crop_mirror_normalize::{CropMirrorNormalize}, erase::{Erase}, flip::{Flip},
    grid_mask::{GridMask}, multi_paste::{MultiPaste}, pad::{Pad}, paste::{Paste},
    random_resized_crop::{RandomResizedCrop}, remap::{Jitter, Remap, Sphere, Water},
    resize::{Resize}, tensor_resize::{TensorResize}, window_drawing::{RandomCropGenerator, RoiRandomCrop},
    resize_crop_mirror::{ResizeCropMirror}, rotate::{Rotate}, slice::{Slice},
    transforms::{CombineTransforms, CropTransform, RotationTransform, ScaleTransform, ShearTransform, TranslationTransform},
    warp_affine::{WarpAffine}, warp_perspective::{WarpPerspective};
    crop_window::{OutOfBounds, Rounding}, resampling::{Interp}, resize_size::{ResizeMode, SizeRounding},
    warp_perspective::{PixelOrigin, WarpBorder}
}

use dali_core::{Arg, DType, Error, Result, Tensor};

use crate::geometry::axes::SpatialAxes;

fn require<T>(argument: &Arg<T>) -> Result<()> {
    match argument.is_set() {
        true => Ok(()),
        false => Err(Error::argument(format!("`{}` is required", argument.name()))),
    }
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
