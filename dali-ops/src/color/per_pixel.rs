//! What the operators on single pixels share. Neighbours fuse: the last runs the steps of all.

use dali_core::__internal::{Deferred, Fusion, Work};
use dali_core::{DType, Layout, Plan, Result, Sample, Tensor, TensorMut};
use dali_kernels::Cpu;
use dali_kernels::color::{PixelMap, Step, run_chain};
use smallvec::SmallVec;

pub(super) const PER_PIXEL: Fusion = Fusion("each pixel goes through all steps at once");

/// Steps that are yet to run on an input.
#[derive(Clone)]
struct Pending {
    input: Tensor,
    steps: SmallVec<[Step; 2]>,
}

impl Pending {
    fn after(input: &Tensor, step: Step) -> Self {
        let mut pending = match Deferred::of(input) {
            Some(deferred) => deferred.work::<Self>().expect("only steps are accepted").clone(),
            None => Self { input: input.clone(), steps: SmallVec::new() },
        };
        pending.steps.push(step);
        pending
    }
}

/// The plan of a map that keeps the shape.
pub(super) fn plan(map: PixelMap, dtype: DType, input: &Tensor, layout: Layout) -> Plan<Step> {
    Plan::new(Step { map, dtype }).output(dtype, input.shape(), layout)
}

pub(super) fn defer(step: &Step, sample: &Sample<'_>) -> Work {
    Box::new(Pending::after(sample.input(0), step.clone()))
}

pub(super) fn execute(step: Step, sample: &Sample<'_>, output: &mut TensorMut) -> Result<()> {
    let Pending { input, steps } = Pending::after(sample.input(0), step);
    run_chain(&Cpu::new(sample.limits())?, &steps, (&input).try_into()?, output.into())
}

/// All of an operator whose `Details` are a `Step`, but for `check` and `plan`.
macro_rules! per_pixel_methods {
    () => {
        type Details = dali_kernels::color::Step;

        fn execute(
            &self,
            step: Self::Details,
            sample: &dali_core::Sample<'_>,
            outputs: &mut [dali_core::TensorMut],
        ) -> dali_core::Result<()> {
            super::per_pixel::execute(step, sample, &mut outputs[0])
        }

        fn offers(&self, on_gpu: bool) -> Option<dali_core::__internal::Fusion> {
            (!on_gpu).then_some(super::per_pixel::PER_PIXEL)
        }

        fn accepts(&self, kind: dali_core::__internal::Fusion, _: usize) -> bool {
            kind == super::per_pixel::PER_PIXEL
        }

        fn defer(
            &self,
            step: &Self::Details,
            sample: &dali_core::Sample<'_>,
        ) -> Option<dali_core::__internal::Work> {
            Some(super::per_pixel::defer(step, sample))
        }

        const KEEPS_TYPE: bool = true;

        const ON_GPU: dali_core::__internal::OnGpu = dali_core::__internal::OnGpu::Runs;

        fn launch(
            &self,
            queue: &mut dali_core::__internal::Queue,
            batch: dali_core::__internal::GpuBatch<'_, Self::Details>,
        ) -> dali_core::Result<()> {
            dali_kernels::color::launch_steps(
                queue,
                &batch.details,
                &batch.inputs[0],
                &batch.outputs[0],
            )
        }
    };
}
pub(super) use per_pixel_methods;
