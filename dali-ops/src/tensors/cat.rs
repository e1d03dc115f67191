use dali_core::__internal::Planner;
use dali_core::{Error, Node, Plan, Result, Sample, declare};
use smallvec::SmallVec;

use super::joining::{Joining, check_shapes, common_layout};
use super::resolve_axis;
use crate::arguments::not_both;

declare! {
    /// Joins its inputs along an axis that they have. They need one type, and one shape on the
    /// other axes.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let left = Batch::from(Tensor::new(&[2, 1], &[1, 3])?);
    /// let right = Batch::from(Tensor::new(&[2, 1], &[2, 4])?);
    /// assert_eq!(Cat::new().axis(1).run([&left, &right])?[0].as_slice::<i32>()?, [1, 2, 3, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Cat: Operator("cat", inputs: 1..=usize::MAX) -> Node {
        /// The axis, counted from the end if negative. If absent, it is 0.
        axis: Option<i64>,
        /// The axis by its name in the layout, in place of `axis`.
        axis_name: Option<char>,
    }
}

impl Planner for Cat {
    type Execution = Joining;

    fn check(&self) -> Result<()> {
        not_both(["axis", "axis_name"], self.axis.is_some() && self.axis_name.is_some())
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<usize>> {
        let (inputs, first) = (sample.inputs(), sample.input(0));
        let layout = common_layout(inputs)?;
        let axis = match self.axis_name {
            None => resolve_axis(self.axis.unwrap_or(0), first.rank(), first.rank())?,
            Some(name) => {
                layout.find(name).filter(|&axis| axis < first.rank()).ok_or_else(|| {
                    Error::argument(format!("`axis_name` is {name}, but the layout is {layout:?}"))
                })?
            }
        };
        check_shapes(inputs, Some(axis))?;
        let mut shape = SmallVec::<[usize; 5]>::from_slice(first.shape());
        shape[axis] = inputs
            .iter()
            .fold(0, |extent: usize, input| extent.saturating_add(input.shape()[axis]));
        Ok(Plan::new(shape[..axis].iter().product()).output(first.dtype(), &shape, layout))
    }
}
