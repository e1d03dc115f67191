use std::ops::Range;

use dali_core::__internal::Planner;
use dali_core::{Error, Layout, Node, Plan, Result, Sample, declare};

use super::crop_window::Interval;
use super::cutting::{Cut, cut_arguments};
use super::slice_window::slice_arguments;
use crate::OutOfBounds;

declare! {
    /// Takes a window, given by its start and its end or shape, of a tensor of any rank.
    ///
    /// Give them as arguments, or as a second input with the start and a third with the shape. By
    /// default the order is width, height; with no layout, those are axes 1 and 0.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let signal = Batch::from(Tensor::new(&[3], &[1i16, 2, 3])?);
    /// let tail = Slice::new().axes(0).start(1).shape(3).out_of_bounds_policy(OutOfBounds::Pad);
    /// assert_eq!(tail.run(&signal)?[0].as_slice::<i16>()?, [2, 3, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Slice: Operator("slice", inputs: 1..=3) -> Node {}
    with slice_arguments, cut_arguments
}

impl Planner for Slice {
    type Execution = Cut;

    fn check(&self) -> Result<()> {
        self.slice_window().check()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Cut>> {
        let (shape, layout) = (sample.input(0).shape(), sample.input(0).layout());
        let is_unnamed = layout.is_empty()
            && shape.len() >= 2
            && self.axis_names.is_none()
            && !self.axes.is_set();
        let names = if is_unnamed { Layout::new("HW")? } else { layout };
        let along = |(axis, Range { start, end }): (usize, Range<i64>)| {
            let extent = shape[axis] as i64;
            let (start, end) = match self.out_of_bounds_policy {
                OutOfBounds::TrimToShape => (start.clamp(0, extent), end.clamp(0, extent)),
                OutOfBounds::Error if start < 0 || end > extent => {
                    return Err(Error::argument(format!(
                        "the slice {start}..{end} is outside the extent of {extent} on axis {axis}; \
                         set `out_of_bounds_policy` to allow it"
                    )));
                }
                _ => (start, end),
            };
            Ok(Interval { start, len: end.abs_diff(start) as usize })
        };
        let window = self.slice_window().resolve(sample, shape, names)?;
        self.cut(
            sample,
            &window.into_iter().enumerate().map(along).collect::<Result<Vec<_>>>()?,
            layout,
        )
    }
}
