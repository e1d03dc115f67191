//! The kernels against their CPU twins.

use dali_test_utils::compare_cpu_with_gpu;

use super::warps::RandomWarp;
use super::*;

#[test]
fn warps_have_the_cpu_s_bits() {
    for mut case in cases(30) {
        let layout = case.pick(&["HW", "HWC", "HWC", "HWC", "FCHW", "DHWC"]);
        let dtype = case.pick(&[DType::U8, DType::U8, DType::U8, DType::I32]);
        let input = case.images(layout, dtype, 20);
        let operator = RandomWarp::new(&mut case, &input).operator;
        compare_cpu_with_gpu(operator, &[input]).max_error(0).assert();
    }
}
