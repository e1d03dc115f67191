//! An operator on the GPU, checked against a reference and against its CPU twin.
//!
//! With no GPU: `scripts/with-cuda-sim cargo run --example gpu`.

use dali_ops::prelude::*;
use dali_test_utils::{check_batch, compare_cpu_with_gpu, random_batch, reference};

fn main() -> Result<()> {
    let images = random_batch(7).shape([20..=40, 20..=40, 3..=3]).layout("HWC").make::<u8>();
    let blur = GaussianBlur::new().sigma(1.5).window_size(9);

    // An operator runs where its input is, and `check_batch` takes the result from there.
    let soft = blur.run(&images.gpu()?)?;
    let expected = reference::map(&images, |image| {
        reference::gaussian_filter(&image, &[0, 1], &[1.5; 2], &[4; 2])
    });
    check_batch(&soft, &expected).dtype(DType::U8).max_error(1).assert();

    compare_cpu_with_gpu(blur, &[images]).assert();
    println!("the CPU and {:?} agree", Device::new(0)?);
    Ok(())
}
