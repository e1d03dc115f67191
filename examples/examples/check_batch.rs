//! Checking an operator against a reference, and what a failure says.

use dali_ops::prelude::*;
use dali_test_utils::{check_batch, compare_eager_with_pipeline, random_batch, reference};

fn main() -> Result<()> {
    let images = random_batch(7).shape([20..=40, 20..=40, 3..=3]).layout("HWC").make::<u8>();
    let blur = GaussianBlur::new().sigma(1.5).window_size(9);
    let soft = blur.run(&images)?;

    let expected = reference::map(&images, |image| {
        reference::gaussian_filter(&image, &[0, 1], &[1.5; 2], &[4; 2])
    });
    check_batch(&soft, &expected).dtype(DType::U8).layout("HWC").max_error(1).assert();
    compare_eager_with_pipeline(blur, std::slice::from_ref(&images)).assert();

    if let Err(mismatch) = check_batch(&soft, &images).max_error(1).result() {
        println!("against the unblurred images: {mismatch}");
    }
    Ok(())
}
