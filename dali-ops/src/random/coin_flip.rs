use dali_core::__internal::{Analysis, Facts};
use dali_core::{Arg, DType, Node, Operator, Plan, Result, Rule, Sample, Seed, TensorMut, declare};

use super::{fill, plan_draws};

declare! {
    /// Draws 1 with a given probability, and 0 otherwise.
    ///
    /// Each sample is a scalar, unless `shape` or an input gives it a shape.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let flips = CoinFlip::new().probability(0.25).generate(&mut Generator::new(7), 1000)?;
    /// assert!((200..300).contains(&flips.to_scalars::<i32>()?.iter().sum()));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CoinFlip: Operator("random.coin_flip", inputs: 0..=1) -> Node {
        /// The probability of a 1.
        probability: Arg<f32> = 0.5 => Rule::UNIT,
        /// The shape of each sample.
        shape: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// The output's type.
        dtype: DType = DType::I32,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl Operator for CoinFlip {
    /// The probability.
    type Details = f64;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<f64>> {
        plan_draws(self.probability.get(sample)?.into(), self.dtype, &self.shape, sample)
    }

    fn execute(
        &self,
        probability: f64,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let mut random = sample.random()?;
        fill(&mut outputs[0], || f64::from(random.unit() < probability))
    }
}

impl Analysis for CoinFlip {
    const FACTS: Facts = Facts::UPLOADS;
}
