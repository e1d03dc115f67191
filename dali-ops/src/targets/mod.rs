//! Geometry on an image together with its masks, boxes and keypoints.

operators!();
