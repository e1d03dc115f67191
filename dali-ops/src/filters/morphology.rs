use dali_core::__internal::{Execution, Facts, Planner};
use dali_core::{
    Arg, Error, GpuBatch, Node, Plan, Queue, Result, Rule, Sample, TensorMut, declare,
};
use dali_kernels::Isa;
use dali_kernels::filters::neighborhood::{Extreme, Neighborhood, Outside};

use super::filter::check_window;
use crate::WarpBorder;
use crate::geometry::image_axes;

macro_rules! morphology {
    ($(#[doc = $doc:literal])* $type:ident($name:literal), is_largest: $is_largest:literal) => {
        declare! {
            $(#[doc = $doc])*
            pub struct $type: Operator($name, inputs: 1..=1) -> Node {
                /// The rectangle's `[width, height]`, or one value for both.
                mask_size: Arg<Vec<i64>> = 3 => Rule::POSITIVE,
                /// The pixel's `[x, y]` in the rectangle, or -1 for its centre.
                anchor: Arg<Vec<i64>> = -1 => Rule::new("-1 or more", |at| at >= -1.0),
                /// How often it is applied, which widens the rectangle.
                iterations: i64 = 1 => Rule::POSITIVE,
                /// What lies outside the image. A `constant` border has no effect on any pixel.
                border_mode: WarpBorder = WarpBorder::Constant,
            }
        }

        impl Planner for $type {
            type Execution = Choosing;

            fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Extreme>> {
                let lists = [self.mask_size.get(sample)?, self.anchor.get(sample)?];
                plan(sample, lists, self.iterations as usize, self.border_mode, $is_largest)
            }
        }
    };
}

morphology! {
    /// Replaces each element of a 2-D image by the largest in a rectangle about it, in its own channel.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let row = Batch::from(Tensor::new(&[1, 5], &[0u8, 9, 0, 0, 0])?);
    /// assert_eq!(Dilate::new().run(&row)?[0].as_slice::<u8>()?, [9, 9, 9, 0, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    Dilate("dilate"), is_largest: true
}

morphology! {
    /// Replaces each element of a 2-D image by the smallest in a rectangle about it, in its own channel.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let row = Batch::from(Tensor::new(&[1, 5], &[9u8, 9, 9, 0, 9])?);
    /// assert_eq!(Erode::new().run(&row)?[0].as_slice::<u8>()?, [9, 9, 0, 0, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    Erode("erode"), is_largest: false
}

fn plan(
    sample: &Sample<'_>,
    [sizes, anchors]: [Vec<i64>; 2],
    iterations: usize,
    border: WarpBorder,
    is_largest: bool,
) -> Result<Plan<Extreme>> {
    let (input, (axes, _)) = (sample.input(0), image_axes(sample.input(0))?);
    let (sizes, anchors) = (axes.spread("mask_size", &sizes)?, axes.spread("anchor", &anchors)?);
    // A rectangle that reaches outside has the edge in it, so repeating that changes nothing.
    let outside = match border {
        WarpBorder::Constant | WarpBorder::Faded | WarpBorder::Replicate => Outside::Clamped,
        WarpBorder::Reflect => Outside::MirroredWithEdge,
        WarpBorder::Reflect101 => Outside::Mirrored,
        WarpBorder::Wrap => Outside::Wrapped,
    };
    let mut around = Neighborhood::centred(axes.grid(), [1; 3], outside);
    for (axis, (size, anchor)) in [2, 1].into_iter().zip(sizes.into_iter().zip(anchors)) {
        if anchor >= size {
            return Err(Error::argument(format!(
                "`anchor` has {anchor}, but `mask_size` has {size}"
            )));
        }
        around.window[axis] = (size as usize - 1).saturating_mul(iterations).saturating_add(1);
        check_window("`mask_size` after all `iterations`", around.window[axis], sample.limits())?;
        around.anchor[axis] = if anchor < 0 { size / 2 } else { anchor } as usize * iterations;
    }
    Ok(Plan::new(Extreme { around, is_largest }).output(
        input.dtype(),
        input.shape(),
        input.layout(),
    ))
}

/// Takes the extreme of each window.
pub struct Choosing;

impl Execution for Choosing {
    type Details = Extreme;

    const FACTS: Facts = Facts::KEEPS_TYPE;

    fn execute(extreme: Extreme, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        extreme.run(Isa::selected()?, sample.input(0).try_into()?, (&mut outputs[0]).into());
        Ok(())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Extreme>) -> Result<()> {
        Extreme::launch(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}
