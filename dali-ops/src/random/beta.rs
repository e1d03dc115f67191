use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, Node, Operator, Plan, Random, Result, Rule, Sample, Seed, TensorMut, declare,
};
use libm::exp;

use super::{fill, gamma, plan_draws};

// The platform's own functions differ in their last bits.

declare! {
    /// Draws numbers from 0 to 1 from a beta distribution.
    ///
    /// Each sample is a scalar, unless `shape` or an input gives it a shape.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let weights = Beta::new().alpha(0.2).beta(0.2).generate(&mut Generator::new(7), 100)?;
    /// assert!(weights.to_scalars::<f32>()?.iter().all(|weight| (0.0..=1.0).contains(weight)));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Beta: Operator("random.beta", inputs: 0..=1) -> Node {
        /// The parameter that pulls towards 1.
        alpha: Arg<f32> = 1.0 => Rule::POSITIVE,
        /// The parameter that pulls towards 0.
        beta: Arg<f32> = 1.0 => Rule::POSITIVE,
        /// The shape of each sample.
        shape: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// The output's type, which must be a float.
        dtype: DType = DType::F32,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl Operator for Beta {
    /// Alpha and beta.
    type Details = [f64; 2];

    fn check(&self) -> Result<()> {
        if self.dtype.is_float() {
            return Ok(());
        }
        Err(Error::argument(format!("`dtype` must be a float, but is {}", self.dtype)))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<[f64; 2]>> {
        let parameters = [self.alpha.get(sample)?.into(), self.beta.get(sample)?.into()];
        plan_draws(parameters, self.dtype, &self.shape, sample)
    }

    fn execute(
        &self,
        parameters: [f64; 2],
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let mut random = sample.random()?;
        fill(&mut outputs[0], || {
            let [x, y] = parameters.map(|shape| log_of_gamma_draw(shape, &mut random));
            1.0 / (1.0 + exp(y - x))
        })
    }
}

impl Analysis for Beta {
    const FACTS: Facts = Facts::UPLOADS;
}

fn log_of_gamma_draw(shape: f64, random: &mut Random) -> f64 {
    if shape >= 1.0 {
        return gamma::log_of_draw(shape, random);
    }
    gamma::log_of_step_down(shape, random) + gamma::log_of_draw(shape + 1.0, random)
}
