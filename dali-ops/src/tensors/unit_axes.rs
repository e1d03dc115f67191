use dali_core::__internal::{Planner, Viewing};
use dali_core::{Arg, Error, Layout, Node, Plan, Result, Sample, declare};

use super::layout_of_kept;
use crate::math::reducing::Along;

declare! {
    /// Removes axes of extent 1. It copies nothing.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let grey = Tensor::new(&[2, 3, 1], &[0u8; 6])?.with_layout("HWC")?;
    /// assert_eq!(Squeeze::new().axis_names("C").run(grey)?.layout(), "HW");
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Squeeze: Operator("squeeze", inputs: 1..=1) -> Node {
        /// The axes, counted from the end if negative.
        axes: Arg<Vec<i64>>,
        /// The same by their names.
        axis_names: Option<String>,
    }
}

impl Planner for Squeeze {
    type Execution = Viewing;

    fn check(&self) -> Result<()> {
        let has_one = self.axes.is_set() != self.axis_names.is_some();
        has_one.then_some(()).ok_or_else(|| Error::argument("give one of `axes` and `axis_names`"))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        let input = sample.input(0);
        let removed = Along {
            axes: self.axes.optional(sample)?,
            names: self.axis_names.clone(),
            keep_dims: false,
        }
        .mask(input)?;
        let shape: Vec<usize> = (0..input.rank())
            .filter(|&axis| !removed[axis])
            .map(|axis| input.shape()[axis])
            .collect();
        if shape.iter().product::<usize>() != input.len() {
            let name = if self.axes.is_set() { "axes" } else { "axis_names" };
            return Err(Error::argument(format!(
                "`{name}` names an axis of {:?} whose extent is not 1",
                input.shape()
            )));
        }
        let layout = layout_of_kept(input.layout(), |axis| !removed[axis])?;
        Ok(Plan::new(()).view(input.dtype(), &shape, layout, 0))
    }
}

declare! {
    /// Adds axes of extent 1. It copies nothing.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let mask = Tensor::new(&[2, 3], &[0u8; 6])?.with_layout("HW")?;
    /// assert_eq!(ExpandDims::new().axes([0, 3]).new_axis_names("FC").run(mask)?.layout(), "FHWC");
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ExpandDims: Operator("expand_dims", inputs: 1..=1) -> Node {
        /// The new axes' places in the output, counted from the end if negative. Required.
        axes: Arg<Vec<i64>>,
        /// A name for each. Without them, the output has no layout.
        new_axis_names: String = "",
    }
}

impl Planner for ExpandDims {
    type Execution = Viewing;

    fn check(&self) -> Result<()> {
        Layout::new(&self.new_axis_names)?;
        self.axes.is_set().then_some(()).ok_or_else(|| Error::argument("`axes` is required"))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        let (input, axes, names) =
            (sample.input(0), self.axes.get(sample)?, self.new_axis_names.as_bytes());
        if !names.is_empty() && (names.len() != axes.len() || input.layout().len() != input.rank())
        {
            return Err(Error::argument(
                "`new_axis_names` needs one name for each of `axes`, and an input with a layout",
            ));
        }
        let rank = (input.rank() + axes.len()) as i64;
        let mut places: Vec<(i64, usize)> =
            axes.iter().map(|&axis| if axis < 0 { axis + rank } else { axis }).zip(0..).collect();
        places.sort_unstable();
        if places.iter().any(|(axis, _)| !(0..rank).contains(axis))
            || places.windows(2).any(|pair| pair[0].0 == pair[1].0)
        {
            return Err(Error::argument(format!(
                "`axes` must be different places among {rank} axes, but is {axes:?}"
            )));
        }
        let mut shape = input.shape().to_vec();
        let mut layout =
            if names.is_empty() && !axes.is_empty() { Layout::NONE } else { input.layout() };
        for (axis, given) in places {
            shape.insert(axis as usize, 1);
            layout = names
                .get(given)
                .map_or(Ok(layout), |&name| layout.inserting(axis as usize, name.into()))?;
        }
        Ok(Plan::new(()).view(input.dtype(), &shape, layout, 0))
    }
}
