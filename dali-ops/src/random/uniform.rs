use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Element, Error, Node, Operator, Plan, Result, Rule, Sample, Seed, TensorMut,
    declare, with_element,
};

use super::{fill, plan_draws};
use crate::arguments::exclusive;

declare! {
    /// Draws numbers uniformly from a range, or from a list of values.
    ///
    /// Each sample is a scalar, unless `shape` or an input gives it a shape.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let sigmas = Uniform::new().range([0.5, 2.0]).generate(&mut Generator::new(7), 100)?;
    /// assert!(sigmas.to_scalars::<f32>()?.iter().all(|sigma| (0.5..2.0).contains(sigma)));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Uniform: Operator("random.uniform", inputs: 0..=1) -> Node {
        /// `[low, high]`. Floats stay below `high`, unless it equals `low`. Integers are rounded
        /// from such floats, so both ends come half as often; for even odds, use `values`.
        range: Arg<Vec<f32>> = [-1.0, 1.0],
        /// The values to choose among, in place of `range`.
        values: Arg<Vec<f32>>,
        /// The shape of each sample.
        shape: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// The output's type.
        dtype: DType = DType::F32,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

/// What one sample draws from.
#[doc(hidden)]
pub enum Domain {
    Range(f64, f64),
    Values(Vec<f32>),
}

impl Domain {
    fn range(bounds: &[f32]) -> Result<Self> {
        match *bounds {
            [low, high] if low <= high => Ok(Self::Range(low.into(), high.into())),
            _ => Err(Error::argument(format!("`range` must be [low, high], but is {bounds:?}"))),
        }
    }

    fn values(values: Vec<f32>) -> Result<Self> {
        if values.is_empty() {
            Err(Error::argument("`values` is empty"))
        } else {
            Ok(Self::Values(values))
        }
    }
}

impl Operator for Uniform {
    type Details = Domain;

    fn check(&self) -> Result<()> {
        exclusive(&self.range, &self.values)?;
        self.values.constant().cloned().map(Domain::values).transpose()?;
        self.range.constant().map_or(Ok(()), |bounds| Domain::range(bounds).map(drop))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Domain>> {
        let domain = match self.values.optional(sample)? {
            Some(values) => Domain::values(values)?,
            None => Domain::range(&self.range.get(sample)?)?,
        };
        plan_draws(domain, self.dtype, &self.shape, sample)
    }

    fn execute(
        &self,
        domain: Domain,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let mut random = sample.random()?;
        match domain {
            Domain::Values(values) => {
                fill(&mut outputs[0], || values[random.below(values.len())].into())
            }
            Domain::Range(low, high) => fill(&mut outputs[0], || {
                let value = low + (high - low) * random.unit();
                let stored = with_element!(self.dtype, T => Element::to_f64(<T as Element>::from_f64(value)));
                // A float that rounds up to `high` wraps round to `low`, which has only half a share.
                if self.dtype.is_float() && stored >= high { low } else { value }
            }),
        }
    }
}

impl Analysis for Uniform {
    const FACTS: Facts = Facts::UPLOADS;
}
