use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Rule, Sample, TensorMut,
    declare,
};
use dali_kernels::Cpu;
use dali_kernels::filters::neighborhood::{Neighborhood, Outside, launch_median};

use super::filter::check_window;
use crate::geometry::axes::{SpatialAxes, as_three};

declare! {
    /// Replaces each element by the median of a window about it, in its own channel.
    ///
    /// The border repeats the edge. It takes every type; NaN counts as larger than infinity, or with
    /// its sign bit set as smaller than all.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let speck = Batch::from(Tensor::new(&[3, 3], &[5u8, 5, 5, 5, 250, 5, 5, 5, 5])?);
    /// assert_eq!(MedianBlur::new().run(&speck)?[0].as_slice::<u8>()?, [5; 9]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct MedianBlur: Operator("median_blur", inputs: 1..=1) -> Node {
        /// The window's extent: one value, or one for each spatial axis, outermost first.
        window_size: Arg<Vec<i64>> = 3 => Rule::new("odd and positive", |size| size % 2.0 == 1.0),
    }
}

impl Operator for MedianBlur {
    type Details = Neighborhood;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Neighborhood>> {
        let input = sample.input(0);
        let axes = SpatialAxes::of_image(input)?;
        let sizes = axes.spread("window_size", &self.window_size.get(sample)?)?;
        let window = as_three(sizes.into_iter().map(|size| size as usize), 1);
        // The work for each element grows with the window's area.
        let area = window.into_iter().fold(1, usize::saturating_mul);
        check_window("the area of `window_size`", area, sample.limits())?;
        let around = Neighborhood::centred(axes.grid(), window, Outside::Clamped);
        Ok(Plan::new(around).output(input.dtype(), input.shape(), input.layout()))
    }

    fn execute(
        &self,
        around: Neighborhood,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        around.median(
            &Cpu::new(sample.limits())?,
            sample.input(0).try_into()?,
            (&mut outputs[0]).into(),
        )
    }
}

impl GpuOperator for MedianBlur {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Neighborhood>) -> Result<()> {
        launch_median(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

impl Analysis for MedianBlur {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}
