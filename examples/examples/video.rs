//! A folder of videos becomes shuffled batches of short clips, cropped and normalised.
//!
//! `cargo run --release --example video -- [FOLDER]`. Without a folder, it makes
//! up a video.

use std::path::PathBuf;

use dali_ops::prelude::*;

fn main() -> Result<()> {
    let made_up = tempfile::tempdir()?;
    std::fs::write(made_up.path().join("fade.y4m"), fade())?;
    let folder = std::env::args_os().nth(1).map_or(made_up.path().into(), PathBuf::from);

    let graph = Graph::new();
    let reader = VideoReader::new().file_root(folder).sequence_length(8).stride(2).step(10);
    let [clip, label] = graph.source(reader.random_shuffle(true));
    let normalize = CropMirrorNormalize::new().crop([112, 112]).mean(114.75).std(57.375);
    let clip = clip.apply(Resize::new().resize_shorter(128)).apply(normalize.output_layout("CFHW"));

    for step in graph.pipeline([clip, label]).batch_size(4).seed(7).build()?.epoch() {
        let [clips, labels] = step?;
        println!(
            "clips {:?}, labels {:?}",
            clips.view::<f32>()?.shape(),
            labels.to_scalars::<i32>()?
        );
    }
    Ok(())
}

/// Sixty grey frames, each lighter than the last, in the uncompressed format YUV4MPEG2.
fn fade() -> Vec<u8> {
    let mut file = b"YUV4MPEG2 W64 H48 F30:1 Cmono\n".to_vec();
    for frame in 0..60 {
        file.extend(b"FRAME\n");
        file.extend([4 * frame; 64 * 48]);
    }
    file
}
