//! What the inputs of a joint transform can be.

use dali_core::{Error, Result, choices};

choices! {
    /// What an input of `joint_transform` is.
    pub enum Target {
        /// An image or a sequence of them, which is interpolated.
        Image = "image",
        /// A mask of any type, laid out like an image, whose values are never mixed.
        Mask = "mask",
        /// A mask for each box: `[boxes, height, width]`.
        InstanceMasks = "instance_masks",
        /// `[boxes, 4]`.
        Boxes = "boxes",
        /// Anything whose first axis has an entry for each box.
        Labels = "labels",
        /// Points along the last axis: `[x, y]` or `[x, y, visibility]`.
        Keypoints = "keypoints",
        /// Keypoints whose first axis has an entry for each box.
        InstanceKeypoints = "instance_keypoints",
    }
}

choices! {
    /// What the four numbers of a box are.
    pub enum BoxFormat {
        /// Left, top, right and bottom.
        Ltrb = "ltrb",
        /// Left, top, width and height.
        Xywh = "xywh",
        /// The centre, width and height.
        Cxcywh = "cxcywh",
    }
}

choices! {
    /// The unit of boxes and keypoints.
    pub enum Coordinates {
        /// Pixels, from the outer corner of the first.
        Pixels = "pixels",
        /// Fractions of the image's width and height.
        Relative = "relative",
    }
}

impl Target {
    pub(super) fn has_pixels(self) -> bool {
        matches!(self, Self::Image | Self::Mask | Self::InstanceMasks)
    }

    pub(super) fn has_points(self) -> bool {
        matches!(self, Self::Boxes | Self::Keypoints | Self::InstanceKeypoints)
    }
}

pub(super) fn check_targets(
    targets: &[Target],
    box_format: Option<BoxFormat>,
    coordinates: Option<Coordinates>,
) -> Result<()> {
    let count = |kind| targets.iter().filter(|&&target| target == kind).count();
    let mistake = if !targets.iter().any(|target| target.has_pixels()) {
        "`targets` needs an image or a mask, which gives the frame its size"
    } else if count(Target::Boxes) > 1 || (count(Target::Boxes) == 0 && count(Target::Labels) > 0) {
        "`targets` can have boxes only once, and labels only with boxes"
    } else if count(Target::Boxes) > 0 && box_format.is_none() {
        "`box_format` is required with boxes: ltrb, xywh or cxcywh"
    } else if targets.iter().any(|target| target.has_points()) && coordinates.is_none() {
        "`coordinates` is required with boxes or keypoints: pixels or relative"
    } else {
        return Ok(());
    };
    Err(Error::argument(mistake))
}

impl BoxFormat {
    pub(super) fn to_edges(self, [a, b, c, d]: [f64; 4]) -> [f64; 4] {
        match self {
            Self::Ltrb => [a, b, c, d],
            Self::Xywh => [a, b, a + c, b + d],
            Self::Cxcywh => [a - c / 2.0, b - d / 2.0, a + c / 2.0, b + d / 2.0],
        }
    }

    pub(super) fn of_edges(self, [left, top, right, bottom]: [f64; 4]) -> [f64; 4] {
        let (width, height) = (right - left, bottom - top);
        match self {
            Self::Ltrb => [left, top, right, bottom],
            Self::Xywh => [left, top, width, height],
            Self::Cxcywh => [left + width / 2.0, top + height / 2.0, width, height],
        }
    }
}
