use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Rule, Sample,
    TensorMut, declare,
};
use dali_kernels::Cpu;
use dali_kernels::color::clahe;

use super::expect_bytes;
use crate::geometry::image_axes;

const TILES: Rule = Rule::new("from 1 to 256", |count| (1.0..=256.0).contains(&count));

declare! {
    /// Contrast-limited adaptive histogram equalisation of a 2-D `uint8` image, as in OpenCV.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let dull = Batch::from(Tensor::new(&[2, 2], &[100u8, 101, 102, 103])?);
    /// let lively = Clahe::new().tiles_x(1).tiles_y(1).clip_limit(0).run(&dull)?;
    /// assert_eq!(lively[0].as_slice::<u8>()?, [64, 128, 191, 255]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Clahe: Operator("clahe", inputs: 1..=1) -> Node {
        /// The most that a level may count in a tile, as a multiple of the mean. 0 is no limit.
        clip_limit: Arg<f32> = 2.0 => Rule::NON_NEGATIVE,
        /// The tiles across.
        tiles_x: i64 = 8 => TILES,
        /// The tiles down.
        tiles_y: i64 = 8 => TILES,
        /// Takes three channels for RGB, and changes only their lightness in L\*a\*b\*, as Albumentations does.
        /// They must come last. Otherwise each channel is equalised apart.
        luma_only: bool = true,
    }
}

impl Operator for Clahe {
    type Details = clahe::Clahe;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<clahe::Clahe>> {
        let input = sample.input(0);
        expect_bytes(input)?;
        let (axes, _) = image_axes(input)?;
        let is_color = axes.layout.find('C').is_some_and(|axis| input.shape()[axis] == 3);
        let plan = clahe::Clahe {
            grid: axes.grid(),
            tiles: [self.tiles_y as usize, self.tiles_x as usize],
            clip_limit: self.clip_limit.get(sample)?.into(),
            is_of_lightness: self.luma_only && is_color,
        };
        if plan.is_of_lightness && !axes.layout.ends_with('C') {
            return Err(Error::input(format!(
                "`luma_only` needs the channels last, but the layout is {}",
                axes.layout
            )));
        }
        if !input.is_empty() && u32::try_from(plan.tile().iter().product::<usize>()).is_err() {
            return Err(Error::input(
                "a tile has 2^32 pixels or more; raise `tiles_x` or `tiles_y`",
            ));
        }
        Ok(Plan::new(plan).output(DType::U8, input.shape(), input.layout()))
    }

    fn execute(
        &self,
        plan: clahe::Clahe,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        plan.run(&Cpu::new(sample.limits())?, sample.input(0).bytes()?, outputs[0].bytes_mut())
    }
}

impl GpuOperator for Clahe {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, clahe::Clahe>) -> Result<()> {
        clahe::launch(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

impl Analysis for Clahe {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}
