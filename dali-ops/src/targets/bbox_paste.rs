use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Result, Rule, Sample, Tensor, declare};

use super::boxes::{ARITHMETIC_SLACK, rows_of, snapped};
use crate::computed::Computed;

declare! {
    /// Moves relative `float32` boxes as `paste` moves their image onto a larger canvas.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let whole = Batch::from(Tensor::new(&[1, 4], &[0.0f32, 0.0, 1.0, 1.0])?);
    /// assert_eq!(BboxPaste::new().ratio(2).run(&whole)?[0].as_slice::<f32>()?, [0.25, 0.25, 0.5, 0.5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct BboxPaste: Operator("bbox_paste", inputs: 1..=1) -> Node {
        /// The canvas's extents over the image's. Required.
        ratio: Arg<f32> => Rule::new("1 or more", |ratio| ratio >= 1.0),
        /// The image's place across, from 0 at the left to 1 at the right.
        paste_x: Arg<f32> = 0.5 => Rule::UNIT,
        /// The image's place down, from 0 at the top to 1 at the bottom.
        paste_y: Arg<f32> = 0.5 => Rule::UNIT,
        /// Takes boxes as `[left, top, right, bottom]`, not `[x, y, width, height]`.
        ltrb: bool = false,
    }
}

impl Planner for BboxPaste {
    type Execution = Computed;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let (mut boxes, ratio) = (rows_of(sample.input(0))?.to_vec(), self.ratio.get(sample)?);
        let shifts = [self.paste_x.get(sample)?, self.paste_y.get(sample)?]
            .map(|at| at * (ratio - 1.0) / ratio);
        for values in &mut boxes {
            for (axis, shift) in shifts.into_iter().enumerate() {
                values[axis] = values[axis] / ratio + shift;
                let (shift, most) =
                    if self.ltrb { (shift, 1.0) } else { (0.0, 1.0 - values[axis]) };
                values[axis + 2] =
                    snapped(values[axis + 2] / ratio + shift, most, ARITHMETIC_SLACK);
            }
        }
        Computed::plan([Tensor::new(sample.input(0).shape(), boxes.as_flattened())?])
    }
}
