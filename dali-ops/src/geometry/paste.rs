use dali_core::__internal::Planner;
use dali_core::{Arg, Error, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::geometry::window::Assembly;

use super::assembling::{Assembling, Canvas};
use super::{image_axes, require};

declare! {
    /// Puts each image on a larger canvas of one colour.
    ///
    /// It takes the 2-D layouts of `resize`. Sizes and positions are rounded down.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let dot = Batch::from(Tensor::new(&[1, 1], &[5u8])?);
    /// let framed = Paste::new().ratio(2).paste_x(1).paste_y(0).fill_value(9).run(&dot)?;
    /// assert_eq!(framed[0].as_slice::<u8>()?, [9, 5, 9, 9]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Paste: Operator("paste", inputs: 1..=1) -> Node {
        /// The canvas's extents over the image's. Required.
        ratio: Arg<f32> => Rule::new("1 or more", |ratio| ratio >= 1.0),
        /// The canvas's least height and width.
        min_canvas_size: Arg<f32> = 0.0 => Rule::NON_NEGATIVE,
        /// The share of the added width that is left of the image.
        paste_x: Arg<f32> = 0.5 => Rule::UNIT,
        /// The share of the added height that is above the image.
        paste_y: Arg<f32> = 0.5 => Rule::UNIT,
        /// The canvas's colour: one value, or one for each channel.
        fill_value: Arg<Vec<f32>> = 0.0 => Rule::ANY,
        /// If given, the number of channels that each image must have.
        n_channels: Option<i64> => Rule::POSITIVE,
    }
}

impl Planner for Paste {
    type Execution = Assembling;

    fn check(&self) -> Result<()> {
        require(&self.ratio)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Assembly>> {
        let input = sample.input(0);
        let (layout, height) = image_axes(input).map(|(axes, height)| (axes.layout, height))?;
        let channels = layout.find('C').map_or(1, |axis| input.shape()[axis]);
        if let Some(wanted) = self.n_channels.filter(|&wanted| wanted != channels as i64) {
            return Err(Error::argument(format!(
                "`n_channels` is {wanted}, but the image has {channels}"
            )));
        }
        let (ratio, least) = (self.ratio.get(sample)?, self.min_canvas_size.get(sample)?);
        let (mut shape, mut start) = (input.shape().to_vec(), vec![0; input.rank()]);
        for (axis, position) in [(height, &self.paste_y), (height + 1, &self.paste_x)] {
            let extent = shape[axis];
            shape[axis] = ((ratio * extent as f32).max(least) as usize).max(extent);
            let added = shape[axis] - extent;
            start[axis] = (((position.get(sample)? * added as f32) as usize).min(added) as i64)
                .wrapping_neg();
        }
        let canvas = Canvas { dtype: input.dtype(), shape: &shape, layout };
        let mut assembly = canvas.filled(sample, "fill_value", &self.fill_value.get(sample)?)?;
        assembly.window(0, input.shape(), &start);
        Ok(Plan::new(assembly).output(input.dtype(), &shape, layout))
    }
}
