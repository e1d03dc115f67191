//! The operators on single pixels, and their fusion.

use dali_test_utils::reference::color::{convert_colors, turn_chroma};

use super::*;
use crate::fusion::fused;

const TYPES: [DType; 7] =
    [DType::U8, DType::U8, DType::U8, DType::F32, DType::I16, DType::I32, DType::F64];

#[test]
fn brightness_and_contrast_follow_their_formula() {
    for mut case in cases(40) {
        let (dtype, channels) = (case.pick(&TYPES), case.pick(&[1, 3, 4]));
        let (input, output) =
            (pictures(case.seed, channels, dtype), case.pick(&[dtype, DType::U8, DType::F32]));
        let [brightness, contrast, shift] =
            [(); 3].map(|()| case.random.random_range(-8..16) as f64 / 7.0);
        let white = match output {
            DType::U8 => 255.0,
            DType::I16 => 32767.0,
            DType::I32 => 2147483647.0,
            _ => 1.0,
        };
        let shift = shift * 20.0 / white;
        let operator = BrightnessContrast::new()
            .brightness(brightness)
            .contrast(contrast)
            .contrast_center(100);
        let exact = reference::map(&input, |x| {
            shift * white + brightness * (100.0 + contrast * (x - 100.0))
        });
        check_rounded(
            &operator.brightness_shift(shift).dtype(output).run(&input).unwrap(),
            exact,
            output,
            1e-3,
        )
        .assert();
    }
    for (dtype, middle) in [(DType::U8, 128.0), (DType::I16, 16384.0), (DType::F32, 0.5)] {
        let flat = Contrast::new().contrast(0).run(pictures(0, 3, dtype)).unwrap();
        assert!(flat[0].to_f64_vec().unwrap().iter().all(|&level| level == middle));
    }
    let glaring = Brightness::new().brightness(1e30).run(sample(&[2], "", &[0u8, 1])).unwrap();
    assert_eq!(glaring[0].as_slice::<u8>().unwrap(), [0, 255]);
}

#[test]
fn twists_turn_the_chroma() {
    for mut case in cases(40) {
        let dtype = case.pick(&TYPES);
        let (input, output) =
            (pictures(case.seed, 3, dtype), case.pick(&[dtype, dtype, DType::F32]));
        let (hue, saturation) =
            (case.random.random_range(-400..400), case.pick(&[0.0, 0.5, 1.0, 1.75, 6.0, 50.0]));
        let (contrast, brightness) = (case.pick(&[0.25, 1.0, 1.5]), case.pick(&[0.75, 1.0, 1.25]));
        let middle = if dtype.is_float() { 0.5 } else { 128.0 };
        let exact = reference::map(&input, |x| {
            brightness * (middle + contrast * (turn_chroma(&x, hue.into(), saturation) - middle))
        });
        let twist = ColorTwist::new()
            .hue(hue)
            .saturation(saturation)
            .contrast(contrast)
            .brightness(brightness);
        let slack = if output == DType::U8 { 0.1 } else { 1e-4 * middle };
        check_rounded(&twist.dtype(output).run(&input).unwrap(), exact, output, slack).assert();
    }
}

#[test]
fn the_short_forms_are_twists() {
    let (input, twist) = (pictures(1, 3, DType::U8), ColorTwist::new);
    assert_eq!(twist().run(&input).unwrap(), input);
    assert_eq!(Hue::new().hue(33).run(&input).unwrap(), twist().hue(33).run(&input).unwrap());
    assert_eq!(
        Saturation::new().saturation(2).run(&input).unwrap(),
        twist().saturation(2).run(&input).unwrap()
    );
    assert_eq!(
        Hsv::new().hue(9).value(0.7).run(&input).unwrap(),
        twist().hue(9).brightness(0.7).run(&input).unwrap()
    );
    let swap = |images: &Batch| conversion(ColorSpace::Rgb, ColorSpace::Bgr).run(images).unwrap();
    let turned = twist().hue(70).image_type(ColorSpace::Bgr).run(swap(&input)).unwrap();
    assert_eq!(swap(&turned), twist().hue(70).run(&input).unwrap());
}

#[test]
fn every_pair_of_colour_spaces_converts() {
    for (seed, (from, from_name)) in (0..).zip(SPACES) {
        for (to, to_name) in SPACES {
            for (dtype, scale, slack) in [(DType::U8, 1.0, 0.03), (DType::F32, 255.0, 1e-5)] {
                let input = pictures(seed, if from == ColorSpace::Gray { 1 } else { 3 }, dtype);
                let exact = reference::map(&input, |x| {
                    convert_colors(&(x * scale), from_name, to_name) / scale
                });
                check_rounded(&conversion(from, to).run(&input).unwrap(), exact, dtype, slack)
                    .assert();
            }
        }
    }
}

#[test]
fn bytes_are_inverted_and_masked_exactly() {
    let input = pictures(2, 3, DType::U8);
    let check = |output: Result<Batch>, map: &dyn Fn(f64) -> f64| {
        check_batch(&output.unwrap(), &reference::map(&input, |x| x.mapv(map)))
            .dtype(DType::U8)
            .assert();
    };
    check(Invert::new().run(&input), &|x| 255.0 - x);
    check(Solarize::new().run(&input), &|x| if x < 128.0 { x } else { 255.0 - x });
    for threshold in [-3.0, 0.0, 99.5, 255.0, 256.0] {
        check(Solarize::new().threshold(threshold).run(&input), &|x| {
            if x < threshold { x } else { 255.0 - x }
        });
    }
    for bits in 0..=8 {
        check(Posterize::new().bits(bits).run(&input), &|x| x - x % f64::from(256 >> bits));
    }
    let floats = Solarize::new().run(sample(&[2], "", &[0.25f32, 0.875])).unwrap();
    assert_eq!(floats[0].as_slice::<f32>().unwrap(), [0.25, 0.125]);
}

#[test]
fn tables_look_up_every_integer_type() {
    for mut case in cases(40) {
        let dtype = case.pick(&[
            DType::U8,
            DType::U8,
            DType::U8,
            DType::I8,
            DType::U16,
            DType::I32,
            DType::I64,
        ]);
        let output = case.pick(&[DType::U8, DType::U8, DType::F32, DType::I16, DType::F64]);
        let input = random_batch(case.seed).shape([1..=1500]).values(-50..=400).make_as(dtype);
        let keys = case.list(300, |random| random.random_range(0..350));
        let values = case.list(300, |random| random.random_range(-20..1200) as f64 / 4.0);
        let value = |x: f64| {
            keys.iter().rposition(|&key| f64::from(key) == x).map_or(7.0, |place| values[place])
        };
        let table = LookupTable::new().keys(&keys).values(&values).default_value(7).dtype(output);
        check_rounded(
            &table.run(&input).unwrap(),
            reference::map(&input, |x| x.mapv(value)),
            output,
            0.0,
        )
        .assert();
    }
}

#[test]
fn neighbours_fuse_with_the_same_bits() {
    for mut case in cases(30) {
        let dtype = case.pick(&[DType::U8, DType::U8, DType::F32]);
        let input = random_batch(case.seed)
            .samples(2)
            .shape([0..=50, 1..=90, 3..=3])
            .layout("HWC")
            .make_as(dtype);
        let steps = case.list(4, |random| random.random_range(0..6));
        let step = |image: Node, step: &i32| match step {
            0 => image.apply(Brightness::new().brightness(1.3).dtype(DType::F64)),
            1 => image.apply(Hsv::new().hue(50).value(0.9)).apply(Posterize::new().bits(6)),
            2 => image
                .apply(conversion(ColorSpace::Rgb, ColorSpace::Gray))
                .apply(Invert::new())
                .apply(conversion(ColorSpace::Gray, ColorSpace::Bgr)),
            3 => image.apply(Solarize::new()),
            4 => image
                .apply(Hsv::new())
                .apply(LookupTable::new().keys([0, 1]).values([9, 90]).default_value(40)),
            _ => image.apply(ColorTwist::new().contrast(1.2).dtype(DType::I16)),
        };
        fused(&input, |image| steps.iter().fold(image, step)).unwrap();
    }
    let gray = pictures(0, 1, DType::U8);
    let error =
        fused(&gray, |image| image.apply(Invert::new()).apply(Hue::new()).apply(Invert::new()));
    assert_eq!(assert_mentions(error, &["extent 3"]).operator(), Some("hue"));
}

#[test]
fn mistakes_are_named() {
    assert_mentions(Hue::new().run(zeros(&[3, 3, 3], "CHW")), &["last axis", "CHW"]);
    assert_mentions(build(Hue::new().image_type(ColorSpace::Gray)), &["`image_type`"]);
    assert_mentions(
        build(ColorSpaceConversion::new().image_type(ColorSpace::Rgb)),
        &["`output_type` is required"],
    );
    assert_mentions(build(Posterize::new().bits(9)), &["`bits`"]);
    assert_mentions(Posterize::new().run(pictures(0, 3, DType::F32)), &["uint8", "float32"]);
    assert_mentions(build(LookupTable::new().keys([1, 2]).values(1)), &["`keys`", "`values`"]);
    assert_mentions(build(LookupTable::new().keys(65536).values(1)), &["`keys`", "65535"]);
    assert_mentions(LookupTable::new().run(pictures(0, 3, DType::F32)), &["integers"]);
}
