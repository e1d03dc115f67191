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

#[test]
fn slices_and_flips_have_the_cpu_s_bits() {
    for mut case in cases(30) {
        let layout = case.pick(&["HW", "HWC", "HWC", "CHW", "FDHWC"]);
        let dtype = case.pick(&[DType::U8, DType::U8, DType::F32, DType::I64]);
        let input = case.images(layout, dtype, 40);
        let slice = super::windows::random_slice(&mut case, &input).0.fill_values(5);
        let flip = Flip::new().horizontal(case.flip()).vertical(case.flip());
        for operator in [slice.into_op(), flip.into_op()] {
            compare_cpu_with_gpu(operator, std::slice::from_ref(&input)).max_error(0).assert();
        }
    }
    let deep = random_batch(1).samples(2).shape(vec![3..=3; 6]).make::<u8>();
    let inner = Slice::new().axes([0, 1, 2, 3, 4, 5]).start([1; 6]);
    compare_cpu_with_gpu(inner, &[deep]).max_error(0).assert();
}

#[test]
fn inputs_that_planning_reads_may_be_anywhere() {
    let image = random_batch(1).samples(1).shape([9..=9, 9..=9, 3..=3]).layout("HWC").make::<u8>();
    let (start, shape) = (sample(&[2], "", &[1i32, 2]), sample(&[2], "", &[0.5f32, 0.4]));
    compare_cpu_with_gpu(Slice::new(), &[image.clone(), start, shape]).max_error(0).assert();
    let matrix = sample(&[2, 3], "", &[0.8f32, 0.1, 0.0, 0.2, 1.1, -1.0]);
    compare_cpu_with_gpu(WarpAffine::new(), &[image, matrix]).max_error(0).assert();
}

#[test]
fn frames_take_their_own_arguments() {
    let clip =
        random_batch(5).samples(1).shape([2..=2, 6..=6, 9..=9, 3..=3]).layout("FHWC").make::<u8>();
    let rotate = Rotate::new().angle(sample(&[2], "F", &[10f32, 80.0]));
    assert_eq!(rotate.run(clip.gpu().unwrap()).unwrap().cpu().unwrap(), rotate.run(&clip).unwrap());
}
