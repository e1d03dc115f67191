//! Arithmetic on nodes and batches, a compiled function and its gradient, and per-frame arguments.

use dali_ops::prelude::*;

fn main() -> Result<()> {
    let clip = Batch::from(Tensor::new(&[2, 4, 4, 3], &[200u8; 96])?.with_layout("FHWC")?);

    // In a graph, these three operators are one pass.
    let graph = Graph::new();
    let frames = graph.source(ExternalSource::from_batches([clip.clone()]));
    let scaled = (frames / 127.5 - 1.0).clamp(-0.5, 0.5);
    let pipeline = graph.pipeline(scaled.apply(Transpose::new().perm([0, 3, 1, 2])));
    print!("{}", pipeline.explain()?);

    let error = jit(|(a, b): (Node, Node)| ((&a - &b) * (&a - &b)).apply(Mean::new()));
    let (guess, one) = ((&clip * 0.9)?, Batch::from_scalars([1.0f32])?);
    println!("mean squared error: {:?}", error.call((&guess, &clip))?[0]);
    let gradients = error.gradients((&guess, &clip), &[0], one)?;
    println!("its gradient: {:?}", gradients[0].as_ref().map(|batch| &batch[0]));

    let sigmas = PerFrame::new().run(Tensor::new(&[2], &[0.5f32, 2.0])?)?;
    let soft = GaussianBlur::new().sigma(sigmas).run(&clip)?;
    let last =
        Compose::new().then(ElementExtract::new().element_map(1)).then(Resize::new().size(2));
    println!("the last frame, smaller: {:?}", last.run(soft)?[0]);
    Ok(())
}
