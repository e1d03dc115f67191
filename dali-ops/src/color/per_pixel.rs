//! What the operators on single pixels share. Neighbours fuse: the last runs the steps of all.

use dali_core::__internal::{Deferred, Execution, Facts, Fusion, Work};
use dali_core::{DType, GpuBatch, Layout, Plan, Queue, Result, Sample, Tensor, TensorMut};
use dali_kernels::Cpu;
use dali_kernels::color::{PixelMap, Step, run_chain};
use smallvec::SmallVec;

const PER_PIXEL: Fusion =
    Fusion { remark: "each pixel goes through all steps at once", is_on_gpu_too: false };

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

/// Runs a step, after those that were left to it.
pub struct PerPixel;

impl Execution for PerPixel {
    type Details = Step;

    const FACTS: Facts =
        Facts { offers: Some(PER_PIXEL), accepts: Some(PER_PIXEL), ..Facts::KEEPS_TYPE };

    fn execute(step: Step, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let Pending { input, steps } = Pending::after(sample.input(0), step);
        run_chain(
            &Cpu::new(sample.limits())?,
            &steps,
            (&input).try_into()?,
            (&mut outputs[0]).into(),
        )
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Step>) -> Result<()> {
        dali_kernels::color::launch_steps(
            queue,
            &batch.details,
            &batch.inputs[0],
            &batch.outputs[0],
        )
    }

    fn defer(step: &Step, sample: &Sample<'_>, _: DType) -> Option<Work> {
        Some(Box::new(Pending::after(sample.input(0), step.clone())))
    }
}
