//! Operators on masks, boxes and keypoints, alone or with their image.

mod annotations;
mod bb_flip;
mod bbox_crop;
mod bbox_paste;
mod bbox_rotate;
mod box_encoder;
pub(crate) mod boxes;
mod drawing;
mod joint_transform;
mod kinds;
mod mosaic;
mod motion;
mod polygon;
mod rasters;
mod segmentation;
mod ssd_random_crop;

operators! {
    bb_flip::{BbFlip}, bbox_crop::{RandomBboxCrop}, joint_transform::{JointTransform}, mosaic::{Mosaic},
    bbox_paste::{BboxPaste}, bbox_rotate::{BboxRotate}, box_encoder::{BoxEncoder}, ssd_random_crop::{SsdRandomCrop},
    segmentation::random_mask_pixel::{RandomMaskPixel}, segmentation::random_object_bbox::{RandomObjectBbox},
    segmentation::select_masks::{SelectMasks};
    bbox_rotate::{BoxGrowth}, segmentation::random_object_bbox::{RegionFormat},
    bbox_crop::{OverlapMetric}, kinds::{BoxFormat, Coordinates, Target}
}

use dali_core::Error;

fn in_input(index: usize) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.kind(), format!("input {index}: {}", error.message()))
}
