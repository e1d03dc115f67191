use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Rule, Sample, TensorMut,
    declare,
};
use dali_kernels::Isa;
use dali_kernels::geometry::window;

use super::image_axes;

declare! {
    /// Zeroes a grid of squares, as in GridMask (Chen et al., 2020).
    ///
    /// It takes the 2-D layouts of `resize`. Without a shift, a square starts at the first pixel.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let row = Batch::from(Tensor::new(&[1, 6], &[1u8; 6])?);
    /// assert_eq!(GridMask::new().tile(4).run(&row)?[0].as_slice::<u8>()?, [0, 0, 1, 1, 0, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct GridMask: Operator("grid_mask", inputs: 1..=1) -> Node {
        /// The distance from one square to the next, in pixels.
        tile: Arg<i64> = 100 => Rule::POSITIVE,
        /// The side of a square over `tile`.
        ratio: Arg<f32> = 0.5 => Rule::UNIT,
        /// The grid's rotation about the first pixel, in radians.
        angle: Arg<f32> = 0.0,
        /// The grid's shift along its own rows, in pixels.
        shift_x: Arg<f32> = 0.0,
        /// The grid's shift along its own columns, in pixels.
        shift_y: Arg<f32> = 0.0,
    }
}

impl Operator for GridMask {
    type Details = window::GridMask;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>> {
        let (input, tile) = (sample.input(0), self.tile.get(sample)? as f32);
        let (sin, cos) = f64::from(self.angle.get(sample)?).sin_cos();
        let (sin, cos) = (sin as f32, cos as f32);
        let [x, y] =
            [self.shift_x.get(sample)?, self.shift_y.get(sample)?].map(|shift| -shift % tile);
        let mask = window::GridMask {
            input: image_axes(input)?.0.grid(),
            matrix: [[cos, -sin, x], [sin, cos, y]],
            tile,
            side: self.ratio.get(sample)? * tile,
        };
        Ok(Plan::new(mask).output(input.dtype(), input.shape(), input.layout()))
    }

    fn execute(
        &self,
        mask: Self::Details,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        mask.run(Isa::selected()?, sample.input(0).try_into()?, (&mut outputs[0]).into());
        Ok(())
    }
}

impl GpuOperator for GridMask {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Self::Details>) -> Result<()> {
        window::GridMask::launch(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

impl Analysis for GridMask {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}
