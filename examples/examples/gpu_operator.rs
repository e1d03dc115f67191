//! An operator of your own for both devices, checked on each against a reference, and on one
//! against the other.
//!
//! With no GPU: `scripts/with-cuda-sim cargo run --example gpu_operator`.

use dali_ops::prelude::*;
use dali_ops::{
    Arg, GpuBatch, GpuOperator, Kernel, Operator, Plan, Queue, Rule, Sample, TensorMut, declare,
};
use dali_test_utils::{check_batch, compare_cpu_with_gpu, random_batch, reference};

declare! {
    /// Scales negative values.
    pub struct LeakyRelu: Operator("example.leaky_relu", inputs: 1..=1) -> Node {
        /// The factor of negative values.
        slope: Arg<f32> = 0.01 => Rule::NON_NEGATIVE,
    }
}

impl Operator for LeakyRelu {
    type Details = f32;

    // Both devices share this, so what the kernel relies on is checked here.
    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<f32>> {
        let input = sample.input(0);
        if input.dtype() != DType::F32 {
            return Err(Error::input(format!("the input is {}, but must be f32", input.dtype())));
        }
        Ok(Plan::new(self.slope.get(sample)?).output(DType::F32, input.shape(), input.layout()))
    }

    fn execute(&self, slope: f32, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let input = sample.input(0).as_slice::<f32>()?;
        for (to, &from) in outputs[0].as_mut_slice::<f32>()?.iter_mut().zip(input) {
            *to = if from < 0.0 { from * slope } else { from };
        }
        Ok(())
    }
}

const SOURCE: &str = "
struct Sample { const float *from; float *to; u64 len, slope_bits; };

BATCH_KERNEL(leaky_relu, Sample) {
  const u64 i = (u64)block * THREADS + threadIdx.x;
  if (i >= sample.len) return;
  const float value = sample.from[i];
  sample.to[i] = value < 0 ? value * __uint_as_float(sample.slope_bits) : value;
}";

impl GpuOperator for LeakyRelu {
    #[allow(unsafe_code)]
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, f32>) -> Result<()> {
        let samples = batch.details.iter().enumerate().map(|(index, slope)| {
            let (from, to) = (&batch.inputs[0][index], &batch.outputs[0][index]);
            let sample = [from.address(), to.address(), from.len() as u64, slope.to_bits().into()];
            (sample, from.len().div_ceil(Kernel::THREADS))
        });
        // SAFETY: `plan` gave both ends `len` floats, and the kernel touches no others.
        unsafe { queue.launch(Kernel::new("leaky_relu", &[SOURCE]), 0, samples) }
    }
}

fn main() -> Result<()> {
    let signals = random_batch(7).shape([0..=40, 1..=30]).values(-9.0..=9.0).make::<f32>();
    let leaky = LeakyRelu::new().slope(0.25);

    let expected = reference::map(&signals, |signal| signal.mapv(|value| value.max(value / 4.0)));
    check_batch(&leaky.run(&signals)?, &expected).dtype(DType::F32).assert();
    check_batch(&leaky.run(&signals.gpu()?)?, &expected).dtype(DType::F32).assert();

    compare_cpu_with_gpu(leaky, &[signals]).assert();
    println!("the reference, the CPU and {:?} agree", Device::new(0)?);
    Ok(())
}
