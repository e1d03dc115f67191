//! Three kinds of noise on a grey picture, with a strength that is drawn for each sample.
//!
//! `cargo run --release --example noise`

use dali_ops::prelude::*;

fn main() -> Result<()> {
    let grey = Tensor::new(&[64, 64, 3], &[128u8; 64 * 64 * 3])?.with_layout("HWC")?;

    let graph = Graph::new();
    let image = graph.source(ExternalSource::from_samples(vec![grey; 4]));
    let strength = graph.source(Uniform::new().range([2, 20]));
    let share = graph.source(Beta::new().alpha(2).beta(30));
    let outputs = [
        image.apply(GaussianNoise::new().stddev(&strength)),
        image.apply(ShotNoise::new().factor(&strength)),
        image.apply(SaltAndPepper::new().prob(&share)),
    ];

    let mut pipeline = graph.pipeline(outputs).batch_size(4).seed(7).build()?;
    for step in pipeline.epoch() {
        for (name, images) in ["gaussian", "shot", "salt and pepper"].iter().zip(step?) {
            let spreads =
                images.iter().map(|image| Ok(image.view::<u8>()?.mapv(f32::from).std(0.0)));
            println!("{name}: standard deviations {:.1?}", spreads.collect::<Result<Vec<_>>>()?);
        }
    }
    Ok(())
}
