//! An operator of your own: declared once, it works eagerly, in graphs and in pipeline files.

use dali_ops::prelude::*;
use dali_ops::{Arg, Operator, Plan, Rule, Sample, TensorMut, declare};

declare! {
    /// Inverts the 8-bit values from a threshold up.
    pub struct Solarize: Operator("example.solarize", inputs: 1..=1) -> Node {
        /// The lowest value to invert.
        threshold: Arg<f32> = 128 => Rule::NON_NEGATIVE,
    }
}

impl Operator for Solarize {
    type Details = f32;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<f32>> {
        let input = sample.input(0);
        Ok(Plan::new(self.threshold.get(sample)?).output(DType::U8, input.shape(), input.layout()))
    }

    fn execute(
        &self,
        threshold: f32,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        for (to, &from) in
            outputs[0].as_mut_slice::<u8>()?.iter_mut().zip(sample.input(0).as_slice::<u8>()?)
        {
            *to = if f32::from(from) >= threshold { 255 - from } else { from };
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let ramp = Batch::from(Tensor::new(&[4], &[0u8, 100, 150, 250])?);
    println!("eager: {:?}", Solarize::new().run(&ramp)?[0]);

    let graph = Graph::new();
    let threshold = graph.source(Uniform::new().range([50, 100]));
    let solarized =
        graph.source(ExternalSource::fed("image")).apply(Solarize::new().threshold(&threshold));
    let file = graph.pipeline(solarized).to_file()?;

    let mut pipeline = file.wire(&registry().with::<Solarize>())?.build()?;
    pipeline.feed_input("image", ramp)?;
    println!("from a pipeline file: {:?}", pipeline.run()?);
    Ok(())
}
