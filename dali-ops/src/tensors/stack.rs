use dali_core::__internal::Planner;
use dali_core::{Node, Plan, Result, Sample, declare};
use smallvec::SmallVec;

use super::joining::{Joining, check_shapes, common_layout};
use super::{layout_with_new_axis, resolve_axis};

declare! {
    /// Joins its inputs along a new axis. They need one type and one shape.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let frame = Batch::from(Tensor::new(&[2, 3], &[0u8; 6])?.with_layout("HW")?);
    /// let clip = Stack::new().axis_name('F').run([&frame, &frame])?;
    /// assert_eq!((clip[0].shape(), &*clip.layout()), (&[2, 2, 3][..], "FHW"));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Stack: Operator("stack", inputs: 1..=usize::MAX) -> Node {
        /// The new axis's place in the output, counted from the end if negative.
        axis: i64 = 0,
        /// The new axis's name. Without one, the output has no layout.
        axis_name: Option<char>,
    }
}

impl Planner for Stack {
    type Execution = Joining;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<usize>> {
        let (inputs, first) = (sample.inputs(), sample.input(0));
        let axis = resolve_axis(self.axis, first.rank() + 1, first.rank())?;
        check_shapes(inputs, None)?;
        let layout =
            layout_with_new_axis(common_layout(inputs)?, first.rank(), axis, self.axis_name)?;
        let mut shape = SmallVec::<[usize; 5]>::from_slice(first.shape());
        shape.insert(axis, inputs.len());
        Ok(Plan::new(shape[..axis].iter().product()).output(first.dtype(), &shape, layout))
    }
}
