use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Result, Sample, declare};

use super::{WritingMatrix, order_argument, per_dim, plan_chain};
use crate::geometry::affine::Affine;
use crate::geometry::require;

declare! {
    /// Makes the matrix of a rotation, for `warp_affine` or `coord_transform`.
    ///
    /// With an input, it gives that matrix's map followed by this one.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let matrix = RotationTransform::new().angle(90).generate(&mut Generator::new(0), 1)?;
    /// assert_eq!(matrix[0].as_slice::<f32>()?, [0.0, -1.0, 0.0, 1.0, 0.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct RotationTransform: Operator("transforms.rotation", inputs: 0..=1) -> Node {
        /// Degrees, from the `x` axis towards the `y` axis, or right-handed about `axis`. Required.
        angle: Arg<f32>,
        /// The `[x, y, z]` of the axis of a rotation in 3 dimensions, of any length but 0.
        axis: Arg<Vec<f32>>,
        /// The point that stays where it is. If absent, it is the origin.
        center: Arg<Vec<f32>>,
    } with order_argument
}

impl Planner for RotationTransform {
    type Execution = WritingMatrix;

    fn check(&self) -> Result<()> {
        require(&self.angle)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<f32>>> {
        let angle = self.angle.get(sample)?.into();
        let map = match self.axis.optional(sample)? {
            Some(axis) => Affine::rotation_about(&axis, angle)?,
            None => Affine::rotation(angle),
        };
        let map = map.about(&per_dim(&self.center, sample, map.dims())?);
        plan_chain(sample, Some(map), self.reverse_order)
    }
}
