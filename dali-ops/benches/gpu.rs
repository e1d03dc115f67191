//! Times each GPU kernel with events, beside the driver's copy of as many bytes within the GPU.
//!
//! `--small` shrinks the batches, for the simulator.

use std::time::Duration;

use dali_core::__internal::{time_copy, time_launches};
use dali_ops::Op;
use dali_ops::prelude::*;
use dali_test_utils::random_batch;

const TARGET_SHARE: f64 = 0.7;

struct Workload {
    name: &'static str,
    operator: Op<Vec<Node>>,
    inputs: Vec<Batch>,
}

/// `scripts/bundle/time_torch.py` has most of them, with the same shapes and names.
fn workloads(samples: usize, side: usize) -> Result<Vec<Workload>> {
    // Samples repeat on the host only: the upload makes each its own memory.
    let upload = |one: Batch| Batch::new(vec![one[0].clone(); samples])?.gpu();
    let images = random_batch(0).samples(1).shape([side..=side, side..=side, 3..=3]).layout("HWC");
    let (bytes, floats) = (&upload(images.make::<u8>())?, &upload(images.make::<f32>())?);
    let masks =
        &upload(images.shape([side..=side, side..=side]).layout("HW").values(0..=7).make::<u8>())?;
    fn workload(name: &'static str, operator: impl IntoOp, inputs: &[&Batch]) -> Workload {
        Workload {
            name,
            operator: operator.with_all_outputs(),
            inputs: inputs.iter().copied().cloned().collect(),
        }
    }
    let whole = RandomResizedCrop::new().random_area(1).random_aspect_ratio(1);
    Ok(vec![
        workload("blur-7-uint8", GaussianBlur::new().window_size(7), &[bytes]),
        workload("blur-7-float32", GaussianBlur::new().window_size(7), &[floats]),
        workload("laplacian-3-float32", Laplacian::new(), &[floats]),
        workload("resize-down-uint8", Resize::new().size(side * 7 / 16), &[bytes]),
        workload("resize-down-float32", Resize::new().size(side * 7 / 16), &[floats]),
        workload("resize-up-float32", Resize::new().size(side * 3 / 2), &[floats]),
        workload(
            "resize-nearest-float32",
            Resize::new().size(side * 3 / 2).interp_type(Interp::Nearest),
            &[floats],
        ),
        workload("random-resized-crop", whole.size(side * 7 / 16), &[bytes]),
        workload("normalize", CropMirrorNormalize::new().mean(120).std(60).mirror(true), &[bytes]),
        workload("flip", Flip::new(), &[bytes]),
        workload("rotate", Rotate::new().angle(10).keep_size(true), &[bytes]),
        workload("sharpness", Sharpness::new().factor(2), &[bytes]),
        workload("median-3", MedianBlur::new(), &[bytes]),
        workload("cast", Cast::new().dtype(DType::F32), &[bytes]),
        workload("cat-channels", Cat::new().axis(2), &[floats, floats]),
        workload("stack", Stack::new(), &[floats, floats]),
        workload("one-hot", OneHot::new().num_classes(8), &[masks]),
        workload(
            "permute-batch",
            PermuteBatch::new().indices((0..samples as i64).rev().collect::<Vec<_>>()),
            &[floats],
        ),
    ])
}

fn median(rounds: usize, mut time: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let mut times = (0..rounds).map(|_| time()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[rounds / 2].as_secs_f64())
}

fn main() -> Result<()> {
    let is_small = std::env::args().any(|argument| argument == "--small");
    let (samples, side, rounds) = if is_small { (2, 32, 1) } else { (64, 512, 21) };
    let device = Device::new(0)?;
    println!("{}: {samples} images of {side} by {side}, median of {rounds}", device.name());
    println!("{:24}{:>12}{:>10}{:>10}", "kernel", "microseconds", "GB/s", "of copy");
    for Workload { name, operator, inputs } in workloads(samples, side)? {
        let run = || operator.run_with(&mut Generator::new(0), &inputs[..]);
        let outputs = run()?;
        let bytes: usize = inputs
            .iter()
            .chain(&outputs)
            .flatten()
            .map(|sample| sample.len() * sample.dtype().size())
            .sum();
        let seconds = median(rounds, || time_launches(device, || run().map(drop)))?;
        // A copy reads half of these bytes and writes the other half.
        let share = median(rounds, || time_copy(device, bytes / 2))? / seconds;
        let verdict = if share < TARGET_SHARE { "  below the target of 70%" } else { "" };
        println!(
            "{name:24}{:12.1}{:10.1}{:9.0}%{verdict}",
            seconds * 1e6,
            bytes as f64 / seconds / 1e9,
            share * 100.0
        );
    }
    Ok(())
}
