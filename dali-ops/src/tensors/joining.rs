//! What `cat` and `stack` share.

use dali_core::__internal::Execution;
use dali_core::{Error, GpuBatch, Layout, Queue, Result, Sample, Tensor, TensorMut};
use dali_kernels::Isa;
use smallvec::SmallVec;

/// The layout of the inputs that have one. It is an error if their layouts or types differ.
pub(super) fn common_layout(inputs: &[&Tensor]) -> Result<Layout> {
    let named = inputs.iter().position(|input| !input.layout().is_empty()).unwrap_or(0);
    let (dtype, layout) = (inputs[0].dtype(), inputs[named].layout());
    for (place, input) in inputs.iter().enumerate() {
        if input.dtype() != dtype {
            return Err(Error::input(format!(
                "input {place} is {}, but input 0 is {dtype}; cast one of them",
                input.dtype()
            )));
        }
        if !input.layout().is_empty() && input.layout() != layout {
            return Err(Error::input(format!(
                "input {place} has layout {}, but input {named} has {layout}",
                input.layout()
            )));
        }
    }
    Ok(layout)
}

/// Checks that the inputs have one shape, apart from their extents on the `free` axis.
pub(super) fn check_shapes(inputs: &[&Tensor], free: Option<usize>) -> Result<()> {
    let first = inputs[0].shape();
    let fits = |shape: &[usize]| {
        shape.len() == first.len()
            && (0..first.len()).all(|axis| Some(axis) == free || shape[axis] == first[axis])
    };
    let Some(odd) = inputs.iter().position(|input| !fits(input.shape())) else { return Ok(()) };
    let rule = free
        .map_or("they must be equal".into(), |axis| format!("they may differ only on axis {axis}"));
    Err(Error::input(format!(
        "input {odd} has shape {:?} and input 0 has {first:?}, but {rule}",
        inputs[odd].shape()
    )))
}

/// Joins the inputs. The plan is the product of the extents before the axis.
pub struct Joining;

impl Execution for Joining {
    type Details = usize;

    fn execute(rounds: usize, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let inputs: SmallVec<[&[u8]; 4]> =
            sample.inputs().iter().map(|input| input.bytes()).collect::<Result<_>>()?;
        dali_kernels::tensors::join::join(
            Isa::selected()?,
            &inputs,
            rounds,
            outputs[0].bytes_mut(),
        );
        Ok(())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, usize>) -> Result<()> {
        dali_kernels::tensors::join::launch(queue, &batch.details, batch.inputs, &batch.outputs[0])
    }
}
