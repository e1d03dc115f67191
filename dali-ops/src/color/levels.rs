use dali_core::__internal::{Execution, Facts, Planner};
use dali_core::{DType, GpuBatch, Node, Plan, Queue, Result, Sample, TensorMut, declare};
use dali_kernels::Cpu;
use dali_kernels::color::{Curve, Levels, launch_levels};

use super::expect_bytes;
use crate::geometry::axes::SpatialAxes;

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
    pub struct Equalize: Operator("equalize", inputs: 1..=1) -> Node {
        /// Rises in whole steps, as Pillow and torchvision do.
        in_steps: bool = false,
    }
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

fn plan(sample: &Sample<'_>, curve: Curve) -> Result<Plan<Levels>> {
    let input = sample.input(0);
    expect_bytes(input)?;
    let axes = SpatialAxes::of_image(input)?;
    Ok(Plan::new(Levels { grid: axes.grid(), curve }).output(DType::U8, input.shape(), axes.layout))
}

impl Planner for Equalize {
    type Execution = Leveling;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Levels>> {
        plan(sample, if self.in_steps { Curve::EqualizeInSteps } else { Curve::Equalize })
    }
}

impl Planner for AutoContrast {
    type Execution = Leveling;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Levels>> {
        plan(sample, Curve::Stretch)
    }
}

/// Maps each channel by a curve that its histogram gives.
pub struct Leveling;

impl Execution for Leveling {
    type Details = Levels;

    const FACTS: Facts = Facts::KEEPS_TYPE;

    fn execute(levels: Levels, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        levels.run(&Cpu::new(sample.limits())?, sample.input(0).bytes()?, (&mut outputs[0]).into())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Levels>) -> Result<()> {
        launch_levels(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}
