use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Result, Sample, declare};

use super::{WritingMatrix, implied_dims, order_argument, plan_chain};
use crate::geometry::affine::{Affine, widened};
use crate::geometry::require;

declare! {
    /// Makes the matrix of a translation, for `warp_affine` or `coord_transform`.
    ///
    /// With an input, it gives that matrix's map followed by this one.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let matrix = TranslationTransform::new().offset([3, 4]).generate(&mut Generator::new(0), 1)?;
    /// assert_eq!(matrix[0].as_slice::<f32>()?, [1.0, 0.0, 3.0, 0.0, 1.0, 4.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct TranslationTransform: Operator("transforms.translation", inputs: 0..=1) -> Node {
        /// The offset in each dimension, `x` first. Required.
        offset: Arg<Vec<f32>>,
    } with order_argument
}

impl Planner for TranslationTransform {
    type Execution = WritingMatrix;

    fn check(&self) -> Result<()> {
        require(&self.offset)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<f32>>> {
        let offset = self.offset.get(sample)?;
        implied_dims("offset", offset.len())?;
        plan_chain(sample, Some(Affine::translation(&widened(&offset))), self.reverse_order)
    }
}
