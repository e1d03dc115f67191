use dali_core::__internal::{Execution, Facts, Planner};
use dali_core::{Arg, Error, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::geometry::window::Assembly;

use super::assembling::{Assembling, Canvas, listed_axes};
use crate::WarpBorder;
use crate::arguments::not_both;

declare! {
    /// Pads the ends of axes, by default to the largest extents in the batch.
    ///
    /// Lists have one value, or one for each padded axis. Nothing is ever cut off.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let ragged = Batch::new([Tensor::new(&[1], &[7i32])?, Tensor::new(&[3], &[1i32, 2, 3])?])?;
    /// let dense = Pad::new().align(2).fill_value(-1).run(&ragged)?;
    /// assert_eq!(dense[0].as_slice::<i32>()?, [7, -1, -1, -1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Pad: Operator("pad", inputs: 1..=1) -> Node {
        /// The axes to pad, counted from the end if negative. If absent, all are.
        axes: Arg<Vec<i64>>,
        /// The same by their names.
        axis_names: Option<String>,
        /// The least extents. One of 0 or less is the largest in the batch.
        shape: Arg<Vec<i64>>,
        /// Each extent is rounded up to a multiple of this.
        align: Arg<Vec<i64>> = 1 => Rule::POSITIVE,
        /// The value of the new elements.
        fill_value: Arg<f32> = 0.0 => Rule::ANY,
        /// What the new elements are, if not that value.
        border_mode: WarpBorder = WarpBorder::Constant,
    }
}

impl Planner for Pad {
    type Execution = Assembling;

    fn check(&self) -> Result<()> {
        not_both(["axes", "axis_names"], self.axes.is_set() && self.axis_names.is_some())
    }

    fn facts(&self) -> Facts {
        let needs_whole_input = self
            .shape
            .constant()
            .is_none_or(|shape| shape.is_empty() || shape.iter().any(|&extent| extent <= 0));
        Facts { needs_whole_input, ..Assembling::FACTS }
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Assembly>> {
        let input = sample.input(0);
        let (dtype, rank, layout) = (input.dtype(), input.rank(), input.layout());
        let axes = listed_axes(
            self.axes.optional(sample)?.as_deref(),
            self.axis_names.as_deref(),
            rank,
            layout,
        )?
        .unwrap_or_else(|| (0..rank).collect());
        let spread = |argument: &Arg<Vec<i64>>, absent: i64| match argument
            .optional(sample)?
            .unwrap_or_default()
        {
            values if values.len() <= 1 => Ok(vec![*values.first().unwrap_or(&absent); axes.len()]),
            values if values.len() == axes.len() => Ok(values),
            values => Err(Error::argument(format!(
                "`{}` has {} values, but {} axes are padded",
                argument.name(),
                values.len(),
                axes.len()
            ))),
        };
        let mut shape = input.shape().to_vec();
        for ((&axis, least), align) in
            axes.iter().zip(spread(&self.shape, 0)?).zip(spread(&self.align, 1)?)
        {
            let least =
                if least > 0 { least as usize } else { sample.whole_input().largest()[axis] };
            shape[axis] = shape[axis]
                .max(least)
                .checked_next_multiple_of(align as usize)
                .unwrap_or(usize::MAX);
        }
        let canvas = Canvas { dtype, shape: &shape, layout };
        let mut assembly = canvas.filled(sample, "fill_value", &[self.fill_value.get(sample)?])?;
        assembly.bordered_window(
            0,
            input.shape(),
            &vec![0; rank],
            self.border_mode.for_kernels(),
        )?;
        Ok(Plan::new(assembly).output(dtype, &shape, layout))
    }
}
