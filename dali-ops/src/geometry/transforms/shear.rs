use dali_core::__internal::Planner;
use dali_core::{Arg, Error, Node, Plan, Result, Rule, Sample, declare};

use super::{MOST_DIMS, WritingMatrix, order_argument, per_dim, plan_chain};
use crate::arguments::exclusive;
use crate::geometry::affine::Affine;

declare! {
    /// Makes the matrix of a shear, for `warp_affine` or `coord_transform`.
    ///
    /// With an input, it gives that matrix's map followed by this one.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let matrix = ShearTransform::new().shear([0.5, 0.0]).generate(&mut Generator::new(0), 1)?;
    /// assert_eq!(matrix[0].as_slice::<f32>()?, [1.0, 0.5, 0.0, 0.0, 1.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ShearTransform: Operator("transforms.shear", inputs: 0..=1) -> Node {
        /// The entries off the diagonal, row by row: `[xy, yx]`, or `[xy, xz, yx, yz, zx, zy]`.
        shear: Arg<Vec<f32>>,
        /// In place of `shear`, the angles whose tangents those are, in degrees.
        angles: Arg<Vec<f32>> => Rule::new("above -90 and below 90", |angle| angle.abs() < 90.0),
        /// The point that stays where it is. If absent, it is the origin.
        center: Arg<Vec<f32>>,
    } with order_argument
}

impl Planner for ShearTransform {
    type Execution = WritingMatrix;

    fn check(&self) -> Result<()> {
        if !self.shear.is_set() && !self.angles.is_set() {
            return Err(Error::argument("`shear` or `angles` is required"));
        }
        exclusive(&self.shear, &self.angles)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<f32>>> {
        let argument = if self.shear.is_set() { &self.shear } else { &self.angles };
        let (values, _) = argument.array(sample)?.unwrap_or_default();
        let dims =
            (2..=MOST_DIMS).find(|dims| dims * (dims - 1) == values.len()).ok_or_else(|| {
                Error::argument(format!(
                    "`{}` has {} values, but needs 2 for a plane and 6 for a volume",
                    argument.name(),
                    values.len()
                ))
            })?;
        let entry = |row: usize, column: usize| {
            if row == column {
                return 1.0;
            }
            let value = f64::from(values[row * (dims - 1) + column - usize::from(column > row)]);
            if self.shear.is_set() { value } else { value.to_radians().tan() }
        };
        let map = Affine::linear(dims, entry).about(&per_dim(&self.center, sample, dims)?);
        plan_chain(sample, Some(map), self.reverse_order)
    }
}
