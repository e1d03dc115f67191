//! The paths of the kernels that the registry's uses do not take.

use dali_test_utils::compare_cpu_with_gpu;

use super::*;

#[track_caller]
fn assert_same(operator: impl Eager, inputs: &[Batch]) {
    compare_cpu_with_gpu(operator, inputs).max_error(0).assert();
}

#[test]
fn maps_of_pixels_have_the_cpu_s_bits() {
    let [bytes, gray, wide] = [(3, DType::U8), (1, DType::U8), (3, DType::I32)]
        .map(|(channels, dtype)| [pictures(1, channels, dtype)]);
    assert_same(conversion(ColorSpace::Rgb, ColorSpace::Bgr), &bytes);
    assert_same(conversion(ColorSpace::YCbCr, ColorSpace::Rgb), &bytes);
    assert_same(conversion(ColorSpace::Gray, ColorSpace::Rgb), &gray);
    assert_same(conversion(ColorSpace::Gray, ColorSpace::YCbCr), &gray);
    assert_same(ColorTwist::new().hue(20).dtype(DType::F16), &bytes);
    assert_same(ColorTwist::new().hue(20), &wide);
    assert_same(Contrast::new().contrast(0.3).contrast_center(7).dtype(DType::I8), &wide);
    let keys = random_batch(2).values(-300..=400).make::<i16>();
    assert_same(
        LookupTable::new().keys([0, 300]).values([5, 6]).default_value(1).dtype(DType::I64),
        &[keys],
    );
}

#[test]
fn curves_have_the_cpu_s_bits() {
    let large =
        random_batch(1).samples(1).shape([130..=130, 131..=131]).values(9..=99).make::<u8>();
    let clips =
        random_batch(2).samples(2).shape([2..=2, 1..=9, 1..=9, 2..=2]).layout("FHWC").make::<u8>();
    for input in [[large], [clips]] {
        assert_same(Equalize::new(), &input);
        assert_same(AutoContrast::new(), &input);
    }
}

#[test]
fn windows_have_the_cpu_s_bits() {
    for (mut case, (border, _)) in cases(5).zip(BORDERS) {
        let volumes = case.images("DHWC", DType::U8, 4);
        let weights = random_batch(case.seed)
            .samples(2)
            .shape([1..=3, 1..=3, 5..=6])
            .values(-0.1..=0.2)
            .make::<f32>();
        assert_same(
            Filter::new().border(border),
            &[volumes, weights, Batch::from_scalars([5u8, 200]).unwrap()],
        );
    }
    let clip = sample(&[2, 2, 1, 2], "FCHW", &[1u8, 2, 3, 4, 5, 6, 7, 8]);
    let per_frame =
        [clip, sample(&[2, 1, 2], "F**", &[1f32, 0.0, 2.0, 1.0]), sample(&[2], "F", &[7u8, 9])];
    assert_same(Filter::new().border(FilterBorder::Constant), &per_frame);
    assert_same(Filter::new().mode(FilterMode::Valid), &per_frame);
    for dtype in [DType::F32, DType::I16] {
        let signed =
            random_batch(3).samples(2).shape([1..=6, 1..=6]).values(-99..=99).make_as(dtype);
        assert_same(MedianBlur::new(), &[signed]);
    }
}

#[test]
fn statistics_are_within_rounding_of_the_cpu() {
    let input =
        [random_batch(4).samples(2).shape([2..=3, 2..=4, 3..=3, 20..=30, 2..=2]).make::<u8>()];
    for axes in [&[0, 2, 4][..], &[1, 3], &[3], &[0, 1, 2, 3, 4]] {
        compare_cpu_with_gpu(Normalize::new().axes(axes).epsilon(0.1), &input).assert();
    }
    compare_cpu_with_gpu(Normalize::new().axes([0, 1, 3]).batch(true).mean(100), &input).assert();
    compare_cpu_with_gpu(Normalize::new().stddev([3, 4]), &input).assert();
    assert_same(Normalize::new().mean([100, 7]).stddev(3), &input);
}
