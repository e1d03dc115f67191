//! Running one operator on the CPU and on the GPU, and comparing the results.

use dali_core::{Batch, DType, Device, Eager, Node, Op};

use crate::samples::values_of;
use crate::{Comparison, Mismatch, check_batch};

/// Starts a check that `operator` gives on the GPU what it gives on the CPU.
///
/// On the GPU it runs eagerly and in a pipeline whose buffers are filled with junk first, and those
/// two must give the same bits. Arguments must be constants. No GPU is a mismatch.
pub fn compare_cpu_with_gpu(operator: impl Eager, inputs: &[Batch]) -> DeviceComparison {
    DeviceComparison {
        operator: operator.with_all_outputs(),
        inputs: inputs.to_vec(),
        max_error: None,
    }
}

/// A comparison of an operator on both devices. See [`compare_cpu_with_gpu`].
#[must_use = "nothing is checked until `assert` or `result` is called"]
pub struct DeviceComparison {
    operator: Op<Vec<Node>>,
    inputs: Vec<Batch>,
    max_error: Option<f64>,
}

impl DeviceComparison {
    /// Allows each element to be off by this much. Default: 1 for integers and, for floats, this
    /// share of the output's largest value: 1e-3 for `float16` and 1e-5 for the others.
    pub fn max_error(mut self, error: impl Into<f64>) -> Self {
        self.max_error = Some(error.into());
        self
    }

    /// Panics with the first mismatch or error.
    #[track_caller]
    pub fn assert(self) {
        if let Err(mismatch) = self.result() {
            panic!("{mismatch}");
        }
    }

    /// The first mismatch or error, if there is one.
    pub fn result(self) -> Result<(), Mismatch> {
        let name = self.operator.name();
        if self.inputs.is_empty() {
            return Err(Mismatch(format!("{name} is given no inputs, so it has no work on a GPU")));
        }
        let device = self.inputs.iter().find_map(Batch::device).map_or_else(Device::current, Ok)?;
        let on = |place: &dyn Fn(&Batch) -> dali_core::Result<Batch>| {
            let inputs = self.inputs.iter().map(place).collect::<dali_core::Result<Vec<_>>>();
            inputs.map(|inputs| Comparison::new(self.operator.clone(), &inputs))
        };
        let (cpu, gpu) = (on(&Batch::cpu)?, on(&|input| input.to_device(device))?);
        let (expected, eager, piped) =
            (cpu.run_eagerly()?, gpu.run_eagerly()?, gpu.run(gpu.wire())?);
        for (place, expected) in expected.iter().enumerate() {
            let error = self.max_error.unwrap_or_else(|| default_error(expected));
            let verdict = check_batch(&piped[place], expected)
                .max_error(error)
                .layout(&expected.layout())
                .result();
            verdict.map_err(|cause| {
                Mismatch(format!("{name}, output {place}, GPU against CPU: {cause}"))
            })?;
            if eager[place] != piped[place] {
                return Err(Mismatch(format!(
                    "{name}, output {place}: on the GPU, the eager call and a pipeline differ"
                )));
            }
        }
        Ok(())
    }
}

fn default_error(expected: &Batch) -> f64 {
    let finite = expected.iter().flat_map(values_of).filter(|value| value.is_finite());
    let largest = || finite.map(f64::abs).fold(0.0, f64::max);
    match expected.dtype() {
        DType::Bool => 0.0,
        DType::F16 => 1e-3 * largest(),
        DType::F32 | DType::F64 => 1e-5 * largest(),
        _ => 1.0,
    }
}
