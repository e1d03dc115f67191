use dali_core::__internal::Planner;
use dali_core::{Arg, Error, Node, Plan, Result, Sample, declare};
use dali_kernels::geometry::window::Assembly;

use super::{layout_of_kept, resolve_axis};
use crate::arguments::exclusive;
use crate::geometry::assembling::Assembling;

declare! {
    /// Indexes one axis as Python does: `[at]` or `[start:stop:step]`.
    ///
    /// Negative places count from the end. A range is cut to the axis, and may be empty. On axis 0
    /// with no `step`, it copies nothing.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// assert_eq!(Subscript::new().at(-1).run(&[7u8, 8, 9])?[0].item::<u8>()?, 9);
    /// assert_eq!(Subscript::new().step(-2).run(&[7u8, 8, 9])?[0].as_slice::<u8>()?, [9, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Subscript: Operator("subscript", inputs: 1..=1) -> Node {
        /// The axis, counted from the end if negative.
        axis: i64 = 0,
        /// The only place to take. The axis is then removed.
        at: Arg<i64>,
        /// The first place of a range. By default, the end that `step` leads away from.
        start: Arg<i64>,
        /// The place at which a range stops, which is left out. By default, past the other end.
        stop: Arg<i64>,
        /// The distance between places, backwards if negative. By default, 1.
        step: Arg<i64>,
    }
}

/// Evenly spaced places on an axis.
struct Places {
    first: usize,
    count: usize,
    step: isize,
}

impl Subscript {
    fn places(&self, sample: &Sample<'_>, axis: usize) -> Result<Places> {
        let shape = sample.input(0).shape();
        let len = shape[axis] as i128;
        let counted = |place: i64| i128::from(place) + if place < 0 { len } else { 0 };
        if let Some(at) = self.at.optional(sample)? {
            return match counted(at) {
                first if (0..len).contains(&first) => {
                    Ok(Places { first: first as usize, count: 1, step: 1 })
                }
                _ => Err(Error::argument(format!(
                    "`at` is {at}, which is outside axis {axis} of shape {shape:?}"
                ))),
            };
        }
        let step = i128::from(self.step.optional(sample)?.unwrap_or(1));
        let (from, to) = match step {
            0 => return Err(Error::argument("`step` must not be 0")),
            1.. => (0, len),
            _ => (len - 1, -1),
        };
        let bound = |place: i64| counted(place).clamp(from.min(to), from.max(to));
        let start = self.start.optional(sample)?.map_or(from, bound);
        let stop = self.stop.optional(sample)?.map_or(to, bound);
        Ok(match ((stop - start + step - step.signum()) / step).max(0) as usize {
            0 => Places { first: 0, count: 0, step: 1 },
            count => Places { first: start as usize, count, step: step as isize },
        })
    }
}

impl Planner for Subscript {
    type Execution = Assembling;

    fn check(&self) -> Result<()> {
        [&self.start, &self.stop, &self.step].into_iter().try_for_each(|it| exclusive(&self.at, it))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Assembly>> {
        let input = sample.input(0);
        let axis = resolve_axis(self.axis, input.rank(), input.rank())?;
        let Places { first, count, step } = self.places(sample, axis)?;
        let (dtype, mut shape, mut layout) =
            (input.dtype(), input.shape().to_vec(), input.layout());
        if self.at.is_set() {
            shape.remove(axis);
            layout = layout_of_kept(layout, |other| other != axis)?;
        } else {
            shape[axis] = count;
        }
        let mut assembly = Assembly::new(&shape);
        let is_whole = [&self.at, &self.start, &self.stop].iter().all(|it| !it.is_set());
        // The arguments alone decide, since a batch's samples must all be views or none.
        if !self.step.is_set() && (self.axis == 0 || is_whole) {
            let offset = input.len() / input.shape()[axis].max(1) * first * dtype.size();
            return Ok(Plan::new(assembly).view(dtype, &shape, layout, offset));
        }
        assembly.subscript(0, input.shape(), axis, first, step);
        Ok(Plan::new(assembly).output(dtype, &shape, layout))
    }
}
