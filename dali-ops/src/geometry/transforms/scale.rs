use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Result, Rule, Sample, declare};

use super::{
    MOST_DIMS, WritingMatrix, implied_dims, input_dims, order_argument, per_dim, plan_chain,
};
use crate::geometry::affine::Affine;
use crate::geometry::require;

declare! {
    /// Makes the matrix of a scaling, for `warp_affine` or `coord_transform`.
    ///
    /// With an input, it gives that matrix's map followed by this one.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let matrix = ScaleTransform::new().scale([2, 3]).center([1, 0]).generate(&mut Generator::new(0), 1)?;
    /// assert_eq!(matrix[0].as_slice::<f32>()?, [2.0, 0.0, -1.0, 0.0, 3.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ScaleTransform: Operator("transforms.scale", inputs: 0..=1) -> Node {
        /// The factor: one, or one for each dimension, `x` first. Required.
        scale: Arg<Vec<f32>>,
        /// The point that stays where it is. If absent, it is the origin.
        center: Arg<Vec<f32>>,
        /// The number of dimensions, where neither `scale` nor an input gives it.
        ndim: Option<i64> => Rule::new("from 1 to 6", |dims| (1.0..=MOST_DIMS as f64).contains(&dims)),
    } with order_argument
}

impl Planner for ScaleTransform {
    type Execution = WritingMatrix;

    fn check(&self) -> Result<()> {
        require(&self.scale)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<f32>>> {
        let count = implied_dims("scale", self.scale.get(sample)?.len())?;
        let dims = self.ndim.map(|dims| dims as usize).or(input_dims(sample)?).unwrap_or(count);
        let map = Affine::scaling(&per_dim(&self.scale, sample, dims)?).about(&per_dim(
            &self.center,
            sample,
            dims,
        )?);
        plan_chain(sample, Some(map), self.reverse_order)
    }
}
