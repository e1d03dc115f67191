use dali_core::__internal::Planner;
use dali_core::{DType, Error, Node, Plan, Result, Sample, declare};

use crate::math::fused::{Action, Formula};

declare! {
    /// Converts to another type.
    ///
    /// Halves round away from zero, integers saturate, and NaN becomes integer 0. A value too large
    /// for a float type becomes an infinity. What does not round to 0 is `true`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let bytes = Cast::new().dtype(DType::U8).run(&Batch::from_scalars([-3.0f32, 2.5, 300.0])?)?;
    /// assert_eq!(bytes.to_scalars::<u8>()?, [0, 3, 255]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Cast: Operator("cast", inputs: 1..=1) -> Node {
        /// The output's type. Required.
        dtype: Option<DType>,
    }
}

declare! {
    /// Converts the first input to the type of the second, as `cast` does.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// assert_eq!(CastLike::new().run([2.5.into_operand(), 0u8.into_operand()])?.to_scalars::<u8>()?, [3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CastLike: Operator("cast_like", inputs: 2..=2) -> Node {}
}

impl Cast {
    pub(crate) fn target(&self) -> Result<DType> {
        self.dtype.ok_or_else(|| Error::argument("`dtype` is required"))
    }
}

fn plan(sample: &Sample<'_>, dtype: DType) -> Plan<Formula> {
    let input = sample.input(0);
    Plan::new(Formula { action: Action::Cast(dtype), operands: smallvec::smallvec![input.clone()] })
        .output(dtype, input.shape(), input.layout())
}

impl Planner for Cast {
    type Execution = Formula;

    fn check(&self) -> Result<()> {
        self.target().map(drop)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Formula>> {
        Ok(plan(sample, self.target()?))
    }
}

impl Planner for CastLike {
    type Execution = Formula;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Formula>> {
        Ok(plan(sample, sample.input(1).dtype()))
    }
}
