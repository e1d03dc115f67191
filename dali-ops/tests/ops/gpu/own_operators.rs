//! Operators that a user writes for the GPU.
#![allow(unsafe_code)]

use dali_ops::{
    Arg, GpuBatch, GpuOperator, Kernel, Operator, Plan, Queue, Sample, TensorMut, declare,
};
use dali_test_utils::compare_cpu_with_gpu;

use super::*;

/// Kernels of one name. Their descriptor's 12 bytes are no multiple of its table's alignment.
const SOURCES: [&[&str]; 4] = [
    &[DESCRIPTOR, "BATCH_KERNEL(fill, Sample) { STORE(sample.value); }"],
    &[DESCRIPTOR, "BATCH_KERNEL(fill, Sample) { STORE(-sample.value); }"],
    &[DESCRIPTOR, "BATCH_KERNEL(fill, Sample) { STORE(misspelt); }"],
    &["BATCH_KERNEL(fill, u64) {}"],
];
const DESCRIPTOR: &str = "
struct Sample { u32 low, high; i32 value; };
#define STORE(it) if (threadIdx.x == 0) *global<i32>((u64)sample.high << 32 | sample.low) = it
";

declare! {
    /// Gives a number.
    struct Fill: Operator("test.fill", inputs: 0..=1) -> Node {
        /// The number.
        value: Arg<i64> = 0,
        /// Which of `SOURCES` runs.
        source: i64 = 0,
    }
}

impl Operator for Fill {
    type Details = i32;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<i32>> {
        Ok(Plan::new(self.value.get(sample)? as i32).output(DType::I32, &[], Default::default()))
    }

    fn execute(&self, value: i32, _: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        outputs[0].as_mut_slice()?[0] = value;
        Ok(())
    }
}

impl GpuOperator for Fill {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, i32>) -> Result<()> {
        let samples = batch.details.iter().zip(&batch.outputs[0]).map(|(&value, to)| {
            ([to.address() as u32, (to.address() >> 32) as u32, value as u32], 1)
        });
        // SAFETY: each sample's one element is written, and nothing else.
        unsafe { queue.launch(Kernel::new("fill", SOURCES[self.source as usize]), 0, samples) }
    }
}

fn filled(source: i64) -> Result<Vec<i32>> {
    let values = Batch::from_scalars([3, 5, 7])?;
    Fill::new().value(&values).source(source).run(&values.gpu()?)?.cpu()?.to_scalars()
}

#[test]
fn kernels_of_one_name_stay_apart() {
    assert_eq!([filled(0).unwrap(), filled(1).unwrap()], [[3, 5, 7], [-3, -5, -7]]);
}

#[test]
fn a_comparison_finds_a_kernel_that_differs_from_the_cpu() {
    let inputs = [Batch::from_scalars([0; 3]).unwrap()];
    compare_cpu_with_gpu(Fill::new().value(4), &inputs).assert();
    let wrong = || compare_cpu_with_gpu(Fill::new().value(4).source(1), &inputs).assert();
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(wrong)).is_err());
}

#[test]
fn mistakes_are_errors_that_name_the_operator() {
    for (source, cause) in [(2, "misspelt"), (3, "the descriptor differs"), (4, "out of bounds")] {
        let message = filled(source).unwrap_err().to_string();
        assert!(message.contains("test.fill") && message.contains(cause), "{message}");
    }
    assert_eq!(filled(0).unwrap(), [3, 5, 7]);
}

#[test]
fn an_operator_with_no_input_runs_from_a_pipeline_file() {
    let text = r#"{"version": 1, "batch_size": 2, "outputs": ["filled"], "nodes": [
        {"op": "test.fill", "device": "gpu", "outputs": ["filled"], "args": {"value": 6, "source": 1}}
    ]}"#;
    let file = PipelineFile::from_json(text).unwrap();
    let mut pipeline = file.wire(&registry().with::<Fill>()).unwrap().build().unwrap();
    let filled = pipeline.run().unwrap().unwrap().remove(0);
    assert_eq!(filled.cpu().unwrap().to_scalars::<i32>().unwrap(), [-6, -6]);
}
