use dali_test_utils::compare_cpu_with_gpu;

use super::*;

#[test]
fn the_gpu_draws_the_cpu_s_noise() {
    let kinds =
        [(DType::F32, "HWC"), (DType::F64, "CHW"), (DType::F16, "HW"), (DType::I32, "FCHW")];
    for (mut case, (dtype, layout)) in cases(4).zip(kinds) {
        let input = case.images(layout, dtype, 50);
        for operator in [
            GaussianNoise::new().mean(-3).stddev(40).into_op(),
            ShotNoise::new().factor(6.3).into_op(),
            ShotNoise::new().factor(0).into_op(),
            SaltAndPepper::new().prob(0.4).into_op(),
            SaltAndPepper::new().per_channel(true).salt_val(3).into_op(),
        ] {
            compare_cpu_with_gpu(operator, std::slice::from_ref(&input)).max_error(0).assert();
        }
    }
}

#[test]
fn odd_values_and_long_samples_are_as_on_the_cpu() {
    let odd = [-3.0, 0.0, f32::NAN, f32::INFINITY, f32::MAX, 1e-20, 1e9].repeat(1500);
    let input = [sample(&[odd.len()], "", &odd)];
    compare_cpu_with_gpu(ShotNoise::new().factor(0.5), &input).max_error(0).assert();
    compare_cpu_with_gpu(GaussianNoise::new(), &input).max_error(0).assert();
}
