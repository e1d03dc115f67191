//! Operators on bounding boxes, and the COCO reader.

operators!();
