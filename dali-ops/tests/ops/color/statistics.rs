//! The operators that measure a sample first.

use dali_ops::ndarray::concatenate;
use dali_test_utils::reference::color::{equalized, map_in_groups, stretched};

use super::*;

fn standardized(data: &ArrayD<f64>, axes: &[usize], ddof: f64, epsilon: f64) -> ArrayD<f64> {
    let averaged = |data: ArrayD<f64>| {
        axes.iter()
            .fold(data, |data, &axis| data.mean_axis(Axis(axis)).unwrap().insert_axis(Axis(axis)))
    };
    let count = axes.iter().map(|&axis| data.shape()[axis] as f64).product::<f64>();
    let centred = data - averaged(data.clone());
    let correction = if count > ddof { count / (count - ddof) } else { 0.0 };
    let variance = averaged(centred.pow2()) * correction + epsilon;
    centred * variance.mapv(|variance| if variance == 0.0 { 0.0 } else { variance.sqrt().recip() })
}

#[test]
fn levels_are_spread_in_each_channel_of_each_frame() {
    for mut case in cases(24) {
        let layout = case.pick(&["HW", "HWC", "HWC", "CHW", "FHWC", "FCHW"]);
        let (input, axes) = (case.images(layout, DType::U8, 24), spatial_axes(layout));
        let exact = reference::map(&input, |x| map_in_groups(&x, &axes, equalized));
        check_rounded(&Equalize::new().run(&input).unwrap(), exact, DType::U8, 1e-4).assert();
        let exact = reference::map(&input, |x| map_in_groups(&x, &axes, stretched).floor());
        check_batch(&AutoContrast::new().run(&input).unwrap(), &exact).dtype(DType::U8).assert();
    }
    assert_mentions(Equalize::new().run(pictures(0, 3, DType::F32)), &["uint8"]);
}

#[test]
fn repeating_an_image_does_not_change_its_curve() {
    let small =
        random_batch(4).samples(1).shape([5..=5, 7..=7, 3..=3]).values(30..=200).make::<u8>();
    // More than a 16-bit counter holds.
    let repeated =
        |image: &Batch| sample(&[5 << 13, 7, 3], "HWC", &image[0].bytes().unwrap().repeat(1 << 13));
    assert!(
        Equalize::new().run(repeated(&small)).unwrap()
            == repeated(&Equalize::new().run(&small).unwrap())
    );
    let mut dark = vec![3u8; 900_000];
    dark[..2].copy_from_slice(&[1, 9]);
    let spread = Equalize::new().run(sample(&[900, 1000], "HW", &dark)).unwrap();
    assert_eq!(spread[0].bytes().unwrap()[..3], [0, 255, 255]);
}

#[test]
fn any_axes_are_standardized() {
    for mut case in cases(80) {
        let (layout, dtype) =
            (case.pick(&["W", "HW", "HWC", "FHWC", "FDHWC"]), case.numeric_type());
        let input = case.images(layout, dtype, 20);
        let forced = case.random.random_range(..layout.len());
        let axes: Vec<usize> =
            (0..layout.len()).filter(|&axis| axis == forced || case.flip()).collect();
        let (ddof, epsilon, output) =
            (case.pick(&[0, 1]), case.pick(&[0.0, 0.5]), case.pick(&[DType::F32, DType::U8]));
        let normalize =
            Normalize::new().ddof(ddof).epsilon(epsilon).scale(40).shift(100).dtype(output);
        let names: String = axes.iter().map(|&axis| &layout[axis..=axis]).collect();
        let normalize =
            if case.flip() { normalize.axes(&axes) } else { normalize.axis_names(names) };
        let exact = reference::map(&input, |x| {
            100.0 + 40.0 * standardized(&x, &axes, ddof.into(), epsilon)
        });
        check_rounded(&normalize.run(&input).unwrap(), exact, output, 0.02).assert();
    }
}

#[test]
fn a_batch_is_standardized_as_one_sample() {
    let input = random_batch(3).shape([1..=9, 6..=6, 3..=3]).layout("HWC").make::<u8>();
    let joined = |batch: &Batch| {
        let arrays = reference::map(batch, |x| x);
        concatenate(Axis(0), &arrays.iter().map(|array| array.view()).collect::<Vec<_>>()).unwrap()
    };
    let output = Normalize::new().batch(true).axis_names("HW").ddof(1).run(&input).unwrap();
    let error = joined(&output) - standardized(&joined(&input), &[0, 1], 1.0, 0.0);
    assert!(error.iter().all(|error| error.abs() < 1e-5));
    assert!(
        assert_mentions(Normalize::new().batch(true).axes(1).run(&input), &["must agree"]).sample()
            > Some(0)
    );
}

#[test]
fn given_statistics_broadcast_and_choose_the_axes() {
    let input = sample(&[2, 3], "", &[1f32, 2.0, 3.0, 5.0, 5.0, 5.0]);
    let check = |normalize: Normalize, expected: [f32; 6]| {
        check_batch(&normalize.run(&input).unwrap(), &sample(&[2, 3], "", &expected))
            .max_error(1e-5)
            .assert();
    };
    check(Normalize::new().mean(0).stddev(3).epsilon(16), [0.2, 0.4, 0.6, 1.0, 1.0, 1.0]);
    check(
        Normalize::new().stddev(sample(&[2, 1], "", &[2f32, 0.0])),
        [-0.5, 0.0, 0.5, 0.0, 0.0, 0.0],
    );
    check(Normalize::new().mean([1, 2, 3]), [0.0, 0.0, 0.0, 2f32.sqrt(), 2f32.sqrt(), 2f32.sqrt()]);
    check(
        Normalize::new().mean([1, 2, 3]).stddev(sample(&[2, 1], "", &[1f32, 2.0])),
        [0.0, 0.0, 0.0, 2.0, 1.5, 1.0],
    );
    assert_mentions(Normalize::new().mean([1, 2]).run(&input), &["`mean`", "broadcast"]);
    assert_mentions(
        Normalize::new().mean([1, 2, 3]).axes(-1).run(&input),
        &["`mean`", "broadcast"],
    );
    assert_mentions(Normalize::new().axes(2).run(&input), &["`axes`"]);
    assert_mentions(build(Normalize::new().stddev(0)), &["`stddev`"]);
    assert_mentions(Normalize::new().batch(true).mean(&input).run(&input), &["`batch`"]);
}

#[test]
fn statistics_with_a_frame_axis_broadcast_like_any_others() {
    let clip = sample(&[2, 2], "FC", &[1f32, 2.0, 7.0, -2.0]);
    let output =
        Normalize::new().axes(0).mean(sample(&[1, 2], "FC", &[0f32; 2])).run(&clip).unwrap();
    check_batch(&output, &sample(&[2, 2], "FC", &[0.2f32, 1.0, 1.4, -1.0]))
        .max_error(1e-6)
        .assert();
}
