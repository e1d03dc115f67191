use dali_core::{
    Arg, DType, Layout, Node, Operator, Plan, Result, Sample, TensorMut, choices, declare,
};
use dali_kernels::Isa;
use dali_kernels::audio::Preemphasis;

choices! {
    /// What [`PreemphasisFilter`] takes to come before the first element.
    pub enum PreemphasisBorder {
        /// 0.
        Zero = "zero",
        /// The first element.
        Clamp = "clamp",
        /// The second element.
        Reflect = "reflect",
    }
}

declare! {
    /// Boosts high frequencies: `y[t] = x[t] - preemph_coeff * x[t - 1]`.
    ///
    /// The elements count as one sound whatever the shape, so downmix first. It runs on the CPU.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let sound = Batch::from(Tensor::new(&[3], &[2i16, 4, 4])?);
    /// let bright = PreemphasisFilter::new().preemph_coeff(0.5).run(&sound)?;
    /// assert_eq!(bright[0].as_slice::<f32>()?, [1.0, 3.0, 2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct PreemphasisFilter: Operator("preemphasis_filter", inputs: 1..=1) -> Node {
        /// The share of the element before that is taken away.
        preemph_coeff: Arg<f32> = 0.97,
        /// What comes before the first element.
        border: PreemphasisBorder = PreemphasisBorder::Clamp,
        /// The output's type. Values are not scaled to it.
        dtype: DType = DType::F32,
    }
}

impl Operator for PreemphasisFilter {
    type Details = Preemphasis;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Preemphasis>> {
        let input = sample.input(0);
        let before_first = match self.border {
            PreemphasisBorder::Zero => None,
            PreemphasisBorder::Reflect if input.len() > 1 => Some(1),
            PreemphasisBorder::Reflect | PreemphasisBorder::Clamp => Some(0),
        };
        let filter = Preemphasis { coefficient: self.preemph_coeff.get(sample)?, before_first };
        Ok(Plan::new(filter).output(self.dtype, input.shape(), Layout::NONE))
    }

    fn execute(
        &self,
        filter: Preemphasis,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        filter.run(Isa::selected()?, sample.input(0).try_into()?, (&mut outputs[0]).into());
        Ok(())
    }
}
