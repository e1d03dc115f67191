use dali_core::__internal::Planner;
use dali_core::{Arg, Error, Node, Plan, Result, Sample, declare};

use super::{WritingMatrix, implied_dims, input_dims, order_argument, per_dim, plan_chain};
use crate::geometry::affine::Affine;

declare! {
    /// Makes the matrix that takes one box to another, for `warp_affine` or `coord_transform`.
    ///
    /// Each corner has one value, or one for each dimension, `x` first. With an input, it gives that
    /// matrix's map followed by this one.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let matrix = CropTransform::new().from_start([2, 0]).from_end([4, 4]).generate(&mut Generator::new(0), 1)?;
    /// assert_eq!(matrix[0].as_slice::<f32>()?, [0.5, 0.0, -1.0, 0.0, 0.25, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CropTransform: Operator("transforms.crop", inputs: 0..=1) -> Node {
        /// The corner that goes to `to_start`.
        from_start: Arg<Vec<f32>> = 0.0,
        /// The corner that goes to `to_end`.
        from_end: Arg<Vec<f32>> = 1.0,
        /// Where `from_start` goes.
        to_start: Arg<Vec<f32>> = 0.0,
        /// Where `from_end` goes.
        to_end: Arg<Vec<f32>> = 1.0,
        /// Swaps a start and an end that are in the wrong order, so that nothing flips.
        absolute: bool = false,
    } with order_argument
}

impl Planner for CropTransform {
    type Execution = WritingMatrix;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<f32>>> {
        let mut dims = input_dims(sample)?.unwrap_or(1);
        for corner in [&self.from_start, &self.from_end, &self.to_start, &self.to_end] {
            dims = dims.max(implied_dims(corner.name(), corner.get(sample)?.len())?);
        }
        let sides = |start, end| -> Result<(Vec<f64>, Vec<f64>)> {
            let ends = per_dim(start, sample, dims)?.into_iter().zip(per_dim(end, sample, dims)?);
            let side = |(start, end): (f64, f64)| {
                if self.absolute && end < start { (end, start - end) } else { (start, end - start) }
            };
            Ok(ends.map(side).unzip())
        };
        let (from, from_lens) = sides(&self.from_start, &self.from_end)?;
        let (to, to_lens) = sides(&self.to_start, &self.to_end)?;
        if from_lens.contains(&0.0) {
            return Err(Error::argument(
                "`from_start` and `from_end` must differ in every dimension",
            ));
        }
        let factors: Vec<f64> = to_lens.iter().zip(from_lens).map(|(to, from)| to / from).collect();
        plan_chain(sample, Some(Affine::scaling(&factors).between(&from, &to)), self.reverse_order)
    }
}
