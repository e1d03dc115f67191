//! COCO detection with scale jitter. The boxes move with the image, and take their labels along.

use std::path::Path;

use dali_ops::prelude::*;

/// `data` is laid out as COCO 2017 is. Gives `float32[3, 640, 640]`, from 0 to 1, with `n` boxes as
/// left, top, right and bottom in pixels, and `n` labels.
pub fn wire(graph: &Graph, data: &Path) -> [Node; 3] {
    let reader = CocoReader::new()
        .file_root(data.join("train2017"))
        .annotations_file(data.join("annotations/instances_train2017.json"))
        .ltrb(true)
        .include_iscrowd(false)
        .random_shuffle(true);
    let [file, boxes, labels] = graph.source(reader);
    let jitter = JointTransform::new()
        .targets([Target::Image, Target::Boxes, Target::Labels])
        .box_format(BoxFormat::Ltrb)
        .coordinates(Coordinates::Pixels)
        .size(640)
        .keep_aspect_ratio(true)
        .horizontal_flip(0.5)
        .scale([0.5, 1.5])
        .translate_x([-0.1, 0.1])
        .translate_y([-0.1, 0.1])
        .fill_value(114)
        .min_visibility(0.1)
        .min_box_size(2);
    let image = file.apply(DecodeImage::new());
    let [image, boxes, labels] = graph.apply(jitter.with_outputs(), [image, boxes, labels]);
    [image.apply(CropMirrorNormalize::new().std(255)), boxes, labels]
}
