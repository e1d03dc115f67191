//! The operators on windows.

use dali_test_utils::reference::color::{policy_primitive, reduce_windows};

use super::*;

const LAYOUTS: [&str; 6] = ["HW", "HWC", "HWC", "CHW", "FHWC", "DHWC"];

/// `values` on the spatial axes, and `other` on the rest.
fn on_every_axis(layout: &str, values: &[usize], other: usize) -> Vec<usize> {
    let mut all = vec![other; layout.len()];
    spatial_axes(layout).into_iter().zip(values).for_each(|(axis, &value)| all[axis] = value);
    all
}

fn twice(sample: Tensor) -> Batch {
    Batch::new([sample.clone(), sample]).unwrap()
}

#[test]
fn filters_correlate_with_every_border() {
    for mut case in cases(50) {
        let (layout, dtype, (border, name)) =
            (case.pick(&LAYOUTS), case.numeric_type(), case.pick(&BORDERS));
        let (input, output) = (case.images(layout, dtype, 22), case.pick(&[dtype, DType::F32]));
        let window =
            case.list(spatial_axes(layout).len(), |random| random.random_range(1..=4usize));
        let anchor: Vec<usize> =
            window.iter().map(|&extent| case.random.random_range(..extent)).collect();
        let weights =
            case.list(window.iter().product(), |random| random.random_range(-0.2..0.3f32));
        let fill = Cast::new().dtype(dtype).run(twice(Tensor::scalar(77))).unwrap();
        let filter = Filter::new().anchor(&anchor).border(border).dtype(output);
        let actual =
            filter.run([&input, &twice(Tensor::new(&window, &weights).unwrap()), &fill]).unwrap();
        let (window, anchor) =
            (on_every_axis(layout, &window, 1), on_every_axis(layout, &anchor, 0));
        let sum = |taps: Vec<f64>| {
            taps.iter().zip(&weights).map(|(tap, &weight)| tap * f64::from(weight)).sum()
        };
        let exact =
            reference::map(&input, |x| reduce_windows(&x, [&window, &anchor], (name, 77.0), sum));
        check_rounded(&actual, exact, output, 1e-3).assert();
    }
}

#[test]
fn frames_may_have_their_own_weights_and_fill() {
    let clip = sample(&[2, 1, 3], "FHW", &[1u8, 2, 3, 4, 5, 6]);
    let weights = sample(&[2, 1, 2], "F**", &[1f32, 0.0, 2.0, 0.0]);
    let filter = Filter::new().border(FilterBorder::Constant);
    let shifted = filter.run([&clip, &weights, &sample(&[2], "F", &[7u8, 9])]).unwrap();
    assert_eq!(shifted[0].bytes().unwrap(), [7, 1, 2, 18, 8, 10]);
    assert_eq!(
        filter.mode(FilterMode::Valid).run([&clip, &weights]).unwrap()[0].bytes().unwrap(),
        [1, 2, 8, 10]
    );
}

#[test]
fn medians_are_exact_for_every_type() {
    for mut case in cases(40) {
        let (layout, dtype) = (case.pick(&LAYOUTS[..5]), case.numeric_type());
        let input = case.images(layout, DType::I8, 22);
        let input = Brightness::new().brightness(2).dtype(DType::F32).run(&input).unwrap();
        let input = Normalize::new().mean(30).stddev(1).dtype(dtype).run(&input).unwrap();
        let sizes = case.pick(&[[3, 3], [3, 3], [5, 3], [1, 7], [9, 1]]);
        let (window, anchor) = (
            on_every_axis(layout, &sizes, 1),
            on_every_axis(layout, &sizes.map(|size| size / 2), 0),
        );
        let middle = |mut taps: Vec<f64>| {
            taps.sort_by(f64::total_cmp);
            taps[taps.len() / 2]
        };
        let exact = reference::map(&input, |x| {
            reduce_windows(&x, [&window, &anchor], ("clamp", 0.0), middle)
        });
        check_batch(&MedianBlur::new().window_size(sizes).run(&input).unwrap(), &exact)
            .dtype(dtype)
            .assert();
    }
}

#[test]
fn sharpness_keeps_the_outermost_pixels() {
    for (seed, factor) in (0..).zip([0.0, 0.4, 1.0, 1.9]) {
        let input = pictures(seed, 3, DType::U8);
        let exact = reference::map(&input, |x| policy_primitive(&x, "sharpness", factor - 1.0));
        check_batch(&Sharpness::new().factor(factor).run(&input).unwrap(), &exact)
            .dtype(DType::U8)
            .max_error(1)
            .mean_error(0.05)
            .assert();
    }
}

#[test]
fn mistakes_are_named() {
    let (image, weights) = (zeros(&[2, 4, 3], "HWC"), sample(&[3, 1], "", &[1f32; 3]));
    assert_mentions(Filter::new().run([&image, &zeros(&[3, 3], "")]), &["weights", "float32"]);
    assert_mentions(
        Filter::new().run([&image, &sample(&[1], "", &[1f32])]),
        &["weights", "2 axes"],
    );
    assert_mentions(Filter::new().anchor(1).run([&image, &weights]), &["`anchor`"]);
    assert_mentions(Filter::new().mode(FilterMode::Valid).run([&image, &weights]), &["`mode`"]);
    assert_mentions(
        Filter::new().run([&image, &weights, &zeros(&[2], "")]),
        &["fill value", "scalar"],
    );
    assert_mentions(build(MedianBlur::new().window_size(4)), &["`window_size`", "odd"]);
    assert_mentions(
        MedianBlur::new().window_size(1001).run(&image),
        &["`window_size`", "`max_window`"],
    );
}
