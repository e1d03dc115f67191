use dali_core::__internal::Planner;
use dali_core::{Node, Plan, Result, Sample, declare};

use super::{WritingMatrix, plan_chain};

declare! {
    /// Gives the matrix that applies the affine maps of its inputs in order.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let shift = Batch::from(Tensor::new(&[1, 2], &[1f32, 5.0])?);
    /// let double = Batch::from(Tensor::new(&[1, 2], &[2f32, 0.0])?);
    /// assert_eq!(CombineTransforms::new().run([&shift, &double])?[0].as_slice::<f32>()?, [2.0, 10.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CombineTransforms: Operator("transforms.combine", inputs: 2..=usize::MAX) -> Node {
        /// Applies the last input first.
        reverse_order: bool = false,
    }
}

impl Planner for CombineTransforms {
    type Execution = WritingMatrix;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<f32>>> {
        plan_chain(sample, None, self.reverse_order)
    }
}
