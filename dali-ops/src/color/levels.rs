use dali_core::__internal::{GpuBatch, OnGpu, Queue};
use dali_core::{DType, Node, Operator, Plan, Result, Sample, TensorMut, declare};
use dali_kernels::Cpu;
use dali_kernels::color::{Curve, Levels, launch_levels};

use super::expect_bytes;
use crate::image::axes::SpatialAxes;

declare! {
    /// Flattens the histogram of each channel of each frame of `uint8` data, as OpenCV does.
    ///
    /// The lowest level becomes 0, and the highest 255. A channel of one level stays as it is.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 7], &[3u8, 3, 9, 9, 9, 20, 100])?);
    /// let changed = Equalize::new().run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [0, 0, 153, 153, 153, 204, 255]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Equalize: Operator("equalize", inputs: 1..=1) -> Node {}
}

declare! {
    /// Stretches each channel of each frame of `uint8` data to the levels 0 to 255, as Pillow does.
    ///
    /// Fractions are dropped. A channel of one level stays as it is.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 3], &[100u8, 110, 151])?);
    /// let changed = AutoContrast::new().run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [0, 50, 255]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct AutoContrast: Operator("auto_contrast", inputs: 1..=1) -> Node {}
}

macro_rules! operator_with_curve {
    ($type:ident, $curve:expr) => {
        impl Operator for $type {
            type Details = Levels;

            fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Levels>> {
                let input = sample.input(0);
                expect_bytes(input)?;
                let axes = SpatialAxes::of_image(input)?;
                let levels = Levels { grid: axes.grid(), curve: $curve };
                Ok(Plan::new(levels).output(DType::U8, input.shape(), axes.layout))
            }

            fn execute(
                &self,
                levels: Levels,
                sample: &Sample<'_>,
                outputs: &mut [TensorMut],
            ) -> Result<()> {
                levels.run(
                    &Cpu::new(sample.limits())?,
                    sample.input(0).bytes()?,
                    (&mut outputs[0]).into(),
                )
            }

            const KEEPS_TYPE: bool = true;

            const ON_GPU: OnGpu = OnGpu::Runs;

            fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Levels>) -> Result<()> {
                launch_levels(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
            }
        }
    };
}

operator_with_curve!(Equalize, Curve::Equalize);
operator_with_curve!(AutoContrast, Curve::Stretch);
