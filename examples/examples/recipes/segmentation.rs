//! Semantic segmentation. The mask moves with the image, and is 255 where there is none.

use std::path::Path;

use dali_ops::prelude::*;

/// `data/images` and `data/masks` have matching names, and a class is a grey level or a palette's
/// index. Gives `float32[3, 512, 512]` and `uint8[512, 512, 1]`.
pub fn wire(graph: &Graph, data: &Path) -> [Node; 2] {
    // One seed gives the two readers one order.
    let files = |folder: &str| {
        let reader = FileReader::new().file_root(data.join(folder)).random_shuffle(true).seed(1);
        let [file, _label] = graph.source(reader);
        file
    };
    let image = files("images").apply(DecodeImage::new());
    let mask = files("masks").apply(DecodeImage::new().output_type(ColorSpace::AnyData));
    let jitter = JointTransform::new()
        .targets([Target::Image, Target::Mask])
        .size(512)
        .keep_aspect_ratio(true)
        .horizontal_flip(0.5)
        .scale([0.5, 2.0])
        .translate_x([-0.25, 0.25])
        .translate_y([-0.25, 0.25])
        .mask_fill_value(255);
    let [image, mask] = graph.apply(jitter.with_outputs(), [image, mask]);
    let normalize =
        CropMirrorNormalize::new().mean([123.675, 116.28, 103.53]).std([58.395, 57.12, 57.375]);
    [image.apply(normalize), mask]
}
