//! Operators called on a batch, with no pipeline.

use dali_ops::ndarray::Array3;
use dali_ops::prelude::*;

fn main() -> Result<()> {
    let gradient =
        |height, width| Array3::from_shape_fn((height, width, 3), |(y, x, _)| (y + x) as u8);
    let images = Batch::from_arrays(&[gradient(60, 80), gradient(90, 70)])?.with_layout("HWC")?;

    // A batch can be an argument: here each sample gets its own sigma.
    let mut generator = Generator::new(7);
    let sigmas = Uniform::new().range([0.5, 2.0]).generate(&mut generator, images.len())?;
    let soft = GaussianBlur::new().sigma(&sigmas).run(&images)?;
    let crops = RandomResizedCrop::new().size(32).run_with(&mut generator, &soft)?;

    println!(
        "sigmas {:?} gave crops of {:?}",
        sigmas.to_scalars::<f32>()?,
        crops.view::<u8>()?.shape()
    );
    Ok(())
}
