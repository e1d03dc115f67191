//! Tests that need a CUDA driver. They are the same on hardware and on the simulator, apart from
//! those in `simulator`, which use its two devices and its hooks.

mod jpeg;
mod kernels;
mod memory;
mod own_operators;
mod pipelines;
mod simulator;
mod transfers;

use dali_ops::{MemoryKind, MemoryPool};

use super::*;

fn gpu() -> Device {
    Device::new(0).unwrap()
}

fn pools() -> [MemoryPool; 2] {
    [MemoryKind::Device, MemoryKind::Pinned].map(|kind| MemoryPool::growing(gpu(), kind, 1 << 30))
}

/// The ImageNet recipe on the test images, or on the folder that `DALI_TEST_PHOTOS` names.
fn training(on_gpu: bool) -> dali_ops::PipelineBuilder<[Node; 2]> {
    let reader = match std::env::var_os("DALI_TEST_PHOTOS") {
        Some(photos) => FileReader::new().file_root(PathBuf::from(photos)),
        None => FileReader::new().file_root(image_path("")).file_filters("jpeg_*.jpg"),
    };
    let graph = Graph::new();
    let [file, label] = graph.source(reader.random_shuffle(true));
    let place = |node: Node| if on_gpu { node.gpu() } else { node };
    let mirror = graph.source(CoinFlip::new());
    let normalize =
        CropMirrorNormalize::new().mirror(&mirror).mean([124, 116, 104]).std([58, 57, 57]);
    let image = place(file.apply(DecodeImageRandomCrop::new()))
        .apply(Resize::new().size([24, 24]).dtype(DType::F32))
        .apply(GaussianBlur::new().window_size(3))
        .apply(normalize);
    let target = place(label).apply(OneHot::new().num_classes(1000));
    graph.pipeline([image, target]).batch_size(2).seed(3).continuous(true)
}
