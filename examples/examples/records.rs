//! Batches of images from TFRecord files, WebDataset shards, an LMDB database and COCO annotations.
//!
//! `cargo run --release --example records`

use dali_ops::prelude::*;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../dali-ops/tests/records");

fn main() -> Result<()> {
    let path = |name: &str| format!("{DATA}/{name}");
    let graph = Graph::new();

    let records = TfRecordReader::new()
        .path(["tfrecord/0.tfrecord", "tfrecord/1.tfrecord"].map(path))
        .features(["image/encoded:bytes", "image/label:int64[]"]);
    let [file, label] = graph.source(records.random_shuffle(true).with_outputs());
    show("TFRecord", &graph, &file.apply(DecodeImage::new()), label)?;

    let shards = WebDatasetReader::new().paths(path("webdataset/0.tar")).ext(["jpg;png", "cls"]);
    let [file, class_as_text] = graph.source(shards.with_outputs());
    show("WebDataset", &graph, &file.apply(DecodeImage::new()), class_as_text)?;

    let [file, label] = graph.source(CaffeReader::new().path(path("caffe/encoded")));
    show("LMDB", &graph, &file.apply(DecodeImage::new()), label)?;

    // Only the window that suits the boxes is decoded.
    let coco =
        CocoReader::new().file_root(path("coco")).annotations_file(path("coco/instances.json"));
    let [file, boxes, _labels] = graph.source(coco.ratio(true).ltrb(true));
    let crop = RandomBboxCrop::new().thresholds([0.0, 0.1, 0.3]).scaling([0.3, 1.0]);
    let [anchor, shape, boxes] = graph.apply(crop.aspect_ratio([0.5, 2.0]), [&boxes]);
    show("COCO", &graph, &graph.apply(DecodeImageSlice::new(), [&file, &anchor, &shape]), boxes)
}

fn show(name: &str, graph: &Graph, image: &Node, target: Node) -> Result<()> {
    let outputs = [image.apply(Resize::new().size([32, 32])), target];
    for step in graph.pipeline(outputs).batch_size(4).seed(7).build()?.epoch() {
        let [images, targets] = step?;
        println!(
            "{name}: images {:?}, first target {:?}",
            images.view::<u8>()?.shape(),
            targets[0]
        );
    }
    Ok(())
}
