//! Blurs and resizes of bytes to bytes, which are computed in fixed point.

use reference::Filter;

use super::*;

const FILTERS: [(Interp, Filter); 4] = [
    (Interp::Linear, Filter::Linear),
    (Interp::Cubic, Filter::Cubic),
    (Interp::Lanczos3, Filter::Lanczos3),
    (Interp::Gaussian, Filter::Gaussian),
];

/// Noise, or the black and white that gives the largest errors.
fn image(case: &mut Case) -> Batch {
    let channels = case.pick(&[1, 3, 3, 4]);
    let shape = random_batch(case.seed)
        .samples(1)
        .shape([70..=110, 70..=170, channels..=channels])
        .layout("HWC");
    if case.flip() {
        shape.make::<u8>()
    } else {
        (shape.values(0..=1).make::<u8>() * 255u8).unwrap()
    }
}

/// Checks a filter against `exact` and on flat images, and gives the sum and the number of its errors.
fn check(
    operator: impl Eager<Outputs = Node>,
    input: &Batch,
    exact: ArrayD<f64>,
    level: u8,
) -> [f64; 2] {
    let (output, exact) = (operator.run(input).unwrap(), exact.mapv(|it| it.clamp(0.0, 255.0)));
    let errors = reference::to_array(&output[0]) - &exact;
    check_batch(&output, &vec![exact]).dtype(DType::U8).max_error(0.75).assert();
    for level in [0, level, 255] {
        let flat =
            operator.run(sample(input[0].shape(), "HWC", &vec![level; input[0].len()])).unwrap();
        assert!(flat[0].bytes().unwrap().iter().all(|&it| it == level), "level {level}");
    }
    [errors.sum(), errors.len() as f64]
}

fn assert_unbiased(errors: impl Iterator<Item = [f64; 2]>) {
    let [sum, count] = errors.fold([0.0; 2], |[sum, count], it| [sum + it[0], count + it[1]]);
    assert!((sum / count).abs() < 0.02, "the mean error is {}", sum / count);
}

#[test]
fn a_resize_is_near_the_reference_unbiased_and_keeps_flat_images() {
    assert_unbiased(cases(40).map(|mut case| {
        let (input, (interp, filter)) = (image(&mut case), case.pick(&FILTERS));
        let size = case.list(2, |random| random.random_range(9..150usize));
        let along = |array: ArrayD<f64>, axis: usize| {
            let region = [0.0, array.shape()[axis] as f64];
            reference::resample_axis(&array, axis, region, size[axis], filter, true)
        };
        let exact = (0..2).fold(reference::to_array(&input[0]), along);
        check(Resize::new().size(&size).interp_type(interp), &input, exact, case.random.random())
    }));
}

#[test]
fn so_is_a_blur() {
    assert_unbiased(cases(30).map(|mut case| {
        let input = image(&mut case);
        let radii = [case.seed as usize % 26, case.random.random_range(0..7)];
        let sigmas =
            radii.map(|radius| f64::from(case.random.random_range(0.3..1.0 + radius as f32)));
        let exact =
            reference::gaussian_filter(&reference::to_array(&input[0]), &[0, 1], &sigmas, &radii);
        let blur =
            GaussianBlur::new().sigma(sigmas).window_size(radii.map(|radius| 2 * radius + 1));
        check(blur, &input, exact, case.random.random())
    }));
}
