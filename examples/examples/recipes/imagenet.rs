//! ImageNet classification with TrivialAugment, random erasing, MixUp and CutMix.

use std::path::Path;

use dali_ops::prelude::*;

/// `data` has a folder for each class. Gives `float32[3, 224, 224]` and soft labels.
pub fn wire(graph: &Graph, data: &Path) -> [Node; 2] {
    let [file, label] = graph.source(FileReader::new().file_root(data).random_shuffle(true));
    let mirror = graph.source(CoinFlip::new());
    let normalize =
        CropMirrorNormalize::new().mean([123.675, 116.28, 103.53]).std([58.395, 57.12, 57.375]);
    let image = file
        .apply(DecodeImage::new())
        .apply(RandomResizedCrop::new().size(224))
        .apply(TrivialAugment::new())
        .apply(normalize.mirror(&mirror))
        .apply(RandomErasing::new().probability(0.1));
    let mix = CutMix::new().num_classes(1000).mixup_probability(0.5).mixup_alpha(0.2);
    graph.apply(mix, [image, label])
}
