//! A folder of photographs becomes shuffled batches of blurred images with their edges.
//!
//! `cargo run --release --example pipeline -- FOLDER`

use dali_ops::prelude::*;

const CLASSES: usize = 1000;

fn main() -> Result<()> {
    let folder =
        std::env::args_os().nth(1).ok_or_else(|| Error::user("pass a folder of images"))?;

    let graph = Graph::new();
    let [file, label] = graph
        .source(FileReader::new().file_root(std::path::Path::new(&folder)).random_shuffle(true));
    let sigma = graph.source(Uniform::new().range([0.5, 2.0]));
    let order = graph.source(BatchPermutation::new());

    let image = file.apply(DecodeImage::new()).apply(Resize::new().size([224, 224]));
    let soft = image.apply(GaussianBlur::new().sigma(&sigma).dtype(DType::F32));
    let edges = soft.apply(Laplacian::new());
    let features = graph.apply(Cat::new().axis_name('C'), [&soft, &edges]);
    let target = label.apply(OneHot::new().num_classes(CLASSES));

    let outputs = [features, target].map(|node| node.apply(PermuteBatch::new().indices(&order)));
    let mut pipeline = graph.pipeline(outputs).batch_size(64).seed(7).build()?;
    for step in pipeline.epoch() {
        let [features, targets] = step?;
        println!(
            "features {:?}, targets {:?}",
            features.view::<f32>()?.shape(),
            targets.view::<f32>()?.shape()
        );
    }
    Ok(())
}
