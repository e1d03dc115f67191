//! SimCLR's two views of each image, which is decoded once.

use std::path::Path;

use dali_ops::prelude::*;

/// `data` holds images, in folders or not. Gives two of `float32[3, 224, 224]`, from 0 to 1.
pub fn wire(graph: &Graph, data: &Path) -> [Node; 2] {
    let [file, _label] = graph.source(FileReader::new().file_root(data).random_shuffle(true));
    let image = file.apply(DecodeImage::new());
    [view(graph, &image), view(graph, &image)]
}

/// Each call adds random operators of its own, so the views are independent.
fn view(graph: &Graph, image: &Node) -> Node {
    let between = |low: f32, high: f32| graph.source(Uniform::new().range([low, high]));
    let jitter = ColorTwist::new()
        .brightness(between(0.2, 1.8))
        .contrast(between(0.2, 1.8))
        .saturation(between(0.2, 1.8))
        .hue(between(-72.0, 72.0));
    image
        .apply(RandomResizedCrop::new().size(224))
        .apply(with_probability(0.8, jitter))
        .apply(with_probability(0.2, Saturation::new().saturation(0)))
        .apply(with_probability(0.5, GaussianBlur::new().sigma(between(0.1, 2.0))))
        .apply(CropMirrorNormalize::new().std(255).mirror(graph.source(CoinFlip::new())))
}
