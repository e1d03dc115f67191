//! The per-sample halves of MixUp and CutMix. Their inputs are a sample and its partner.

use dali_core::__internal::Analysis;
use dali_core::{
    GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Sample, TensorMut, declare,
};
use dali_kernels::Isa;
use dali_kernels::color::{Paint, Patch, blend, launch_blend, launch_patches};

use crate::color::flat_grid;

declare! {
    /// A weighted mean.
    pub(super) struct Blend: Operator("blend", inputs: 2..=2) -> Node {
        /// The first input's weight.
        share: f32 = 1.0,
    }
}

declare! {
    /// Takes a rectangle from the second input.
    pub(super) struct Cut: Operator("cut", inputs: 2..=2) -> Node {
        /// Its top, bottom, left and right.
        edges: Vec<i64> = [0; 4],
    }
}

impl Operator for Blend {
    type Details = ();

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        let input = sample.input(0);
        Ok(Plan::new(()).output(input.dtype(), input.shape(), input.layout()))
    }

    fn execute(&self, (): (), sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let inputs = [sample.input(0).try_into()?, sample.input(1).try_into()?];
        blend(Isa::selected()?, self.share, inputs, (&mut outputs[0]).into());
        Ok(())
    }
}

impl Analysis for Blend {}

impl GpuOperator for Blend {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, ()>) -> Result<()> {
        launch_blend(queue, self.share, batch.inputs, &batch.outputs[0])
    }
}

impl Operator for Cut {
    type Details = Patch;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Patch>> {
        let input = sample.input(0);
        let window = [0, 2].map(|first| self.edges[first] as usize..self.edges[first + 1] as usize);
        let patch = Patch { grid: flat_grid(input)?, window, paint: Paint::Second };
        Ok(Plan::new(patch).output(input.dtype(), input.shape(), input.layout()))
    }

    fn execute(&self, patch: Patch, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let (input, partner) = (sample.input(0).bytes()?, sample.input(1).bytes()?);
        patch.run(Isa::selected()?, input, partner, (&mut outputs[0]).into());
        Ok(())
    }
}

impl Analysis for Cut {}

impl GpuOperator for Cut {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Patch>) -> Result<()> {
        launch_patches(queue, &batch.details, batch.inputs, &batch.outputs[0])
    }
}
