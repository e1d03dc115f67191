//! The policies that draw changes for each image. Each output must be one that the definition allows.

use dali_test_utils::reference::color::policy_primitive;
use dali_test_utils::reference::to_array;

use super::*;

const SHAPE: [usize; 3] = [18, 20, 3];
const SIGNED: [&str; 9] = [
    "shear_x",
    "shear_y",
    "translate_x",
    "translate_y",
    "rotate",
    "brightness",
    "color",
    "contrast",
    "sharpness",
];

fn pillow() -> Vec<Tensor> {
    let image = |bytes| sample(&SHAPE, "HWC", bytes)[0].clone();
    include_bytes!("pillow.pixels").chunks(SHAPE.iter().product()).map(image).collect()
}

fn bytes(array: &ArrayD<f64>) -> Vec<u8> {
    array.iter().map(|&level| level as u8).collect()
}

/// How often each outcome is the nearest. It may have `outliers` elements that are off by more than 1.
#[track_caller]
fn tally(
    policy: impl IntoOp<Outputs = Node>,
    draws: usize,
    outcomes: &[Vec<u8>],
    outliers: usize,
) -> Vec<usize> {
    let outputs =
        policy.into_op().run_with(&mut Generator::new(1), copies(&pillow()[0], draws)).unwrap();
    let (mut counts, mut known) = (vec![0; outcomes.len()], std::collections::HashMap::new());
    for output in outputs.iter().map(|output| output.bytes().unwrap()) {
        let misses = |outcome: &Vec<u8>| {
            outcome.iter().zip(output).filter(|(a, b)| a.abs_diff(**b) > 1).count()
        };
        let (missed, place) = *known
            .entry(output)
            .or_insert_with(|| outcomes.iter().map(misses).zip(0..).min().unwrap());
        assert!(missed <= outliers, "{missed} elements differ from the nearest outcome, {place}");
        counts[place] += 1;
    }
    counts
}

#[track_caller]
fn assert_share(count: usize, draws: usize, probability: f64) {
    let expected = draws as f64 * probability;
    assert!(
        (count as f64 - expected).abs() <= 4.0 * expected.sqrt() + 1.0,
        "{count} of {draws}, not {expected}"
    );
}

#[test]
fn rand_augment_draws_pillow_s_primitives_evenly() {
    let outcomes: Vec<Vec<u8>> =
        pillow().iter().map(|image| image.bytes().unwrap().to_vec()).collect();
    // Two pixels of a rotation are within 1e-5 of a tie, which Pillow decides in fixed point.
    let counts = tally(RandAugment::new().num_ops(1).magnitude(23), 2800, &outcomes, 6);
    for (place, count) in counts.into_iter().enumerate() {
        assert_share(count, 2800, if place < 5 { 1.0 / 14.0 } else { 1.0 / 28.0 });
    }
}

#[test]
fn rand_augment_applies_its_draws_in_turn() {
    let once = RandAugment::new().num_ops(1).magnitude(23);
    let every = |image: &Tensor| once.run_with(&mut Generator::new(2), copies(image, 250)).unwrap();
    let distinct = |batch: Batch| {
        batch
            .iter()
            .map(|image| image.bytes().unwrap().to_vec())
            .collect::<std::collections::BTreeSet<_>>()
    };
    let firsts = distinct(every(&pillow()[0]));
    let seconds: Vec<_> =
        firsts.iter().flat_map(|first| distinct(every(&sample(&SHAPE, "HWC", first)[0]))).collect();
    let counts = tally(RandAugment::new().magnitude(23), 100, &seconds, 0);
    assert!(counts.iter().filter(|&&count| count > 0).count() > 60);
}

#[test]
fn trivial_augment_draws_from_the_wide_ranges() {
    let (image, mut outcomes) = (to_array(&pillow()[0]), Vec::new());
    let mut add = |name, amount| outcomes.push(bytes(&policy_primitive(&image, name, amount)));
    ["identity", "auto_contrast", "equalize"].into_iter().for_each(|name| add(name, 0.0));
    for (share, bits) in [(0.0, 8.0), (1.0 / 3.0, 6.0), (2.0 / 3.0, 4.0), (1.0, 2.0)] {
        add("posterize", bits);
        add("solarize", 255.0 - (255.0f64 * share).round());
        for (name, full) in
            SIGNED.into_iter().zip([0.99, 0.99, 32.0, 32.0, 135.0, 0.99, 0.99, 0.99, 0.99])
        {
            add(name, full * share);
            add(name, -full * share);
        }
    }
    let counts = tally(TrivialAugment::new().num_magnitude_bins(4), 2800, &outcomes, 120);
    let mut expected = vec![0.0; outcomes.len()];
    for (place, outcome) in outcomes.iter().enumerate() {
        let draws_in_112 = if place < 3 {
            8.0
        } else if (place - 3) % 20 < 2 {
            2.0
        } else {
            1.0
        };
        expected[outcomes.iter().position(|first| first == outcome).unwrap()] +=
            draws_in_112 / 112.0;
    }
    counts.into_iter().zip(expected).for_each(|(count, share)| assert_share(count, 2800, share));
}

/// What a step of AutoAugment may make of an image, and how likely that is.
fn after_step((image, share): &(ArrayD<f64>, f64), step: &[&str]) -> Vec<(ArrayD<f64>, f64)> {
    let (name, probability, level) =
        (step[0], step[1].parse::<f64>().unwrap(), step[2].parse::<f64>().unwrap() / 9.0);
    let amount = match name {
        "shear_x" | "shear_y" => 0.3 * level,
        "translate_x" => 150.0 / 331.0 * SHAPE[1] as f64 * level,
        "translate_y" => 150.0 / 331.0 * SHAPE[0] as f64 * level,
        "rotate" => 30.0 * level,
        "posterize" => (8.0 - 4.0 * level).round(),
        "solarize" => 255.0 * (1.0 - level) - 1e-9,
        _ => 0.9 * level,
    };
    let signs = if SIGNED.contains(&name) { &[1.0, -1.0][..] } else { &[1.0] };
    let changed = signs.iter().map(|sign| {
        (policy_primitive(image, name, sign * amount), share * probability / signs.len() as f64)
    });
    changed.chain([(image.clone(), share * (1.0 - probability))]).collect()
}

#[test]
fn auto_augment_follows_the_published_tables() {
    let policies = [
        (AutoAugmentPolicy::ImageNet, "imagenet"),
        (AutoAugmentPolicy::Cifar10, "cifar10"),
        (AutoAugmentPolicy::Svhn, "svhn"),
    ];
    for (policy, name) in policies {
        let mut shares = std::collections::BTreeMap::<Vec<u8>, f64>::new();
        for line in include_str!("auto_augment.txt").lines().filter(|line| line.starts_with(name)) {
            let words: Vec<&str> = line.split(' ').skip(1).collect();
            let start = vec![(to_array(&pillow()[0]), 1.0 / 25.0)];
            let ends = words.chunks(3).fold(start, |images, step| {
                images.iter().flat_map(|image| after_step(image, step)).collect()
            });
            ends.iter()
                .for_each(|(image, share)| *shares.entry(bytes(image)).or_default() += share);
        }
        // A shear may break a tie between two pixels either way, for a whole row.
        let (outcomes, shares): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
        let counts = tally(AutoAugment::new().policy(policy), 3000, &outcomes, 300);
        counts.into_iter().zip(shares).for_each(|(count, share)| assert_share(count, 3000, share));
    }
}

#[test]
fn frames_share_a_draw_and_grey_is_a_colour() {
    let gray = random_batch(1)
        .samples(1)
        .shape([20..=20, 21..=21, 1..=1])
        .layout("HWC")
        .values(9..=200)
        .make::<u8>();
    let repeat =
        ColorSpaceConversion::new().image_type(ColorSpace::Gray).output_type(ColorSpace::Rgb);
    let run = |input: &Batch| {
        TrivialAugment::new().run_with(&mut Generator::new(3), copies(&input[0], 60)).unwrap()
    };
    let alone = run(&gray);
    check_batch(&run(&repeat.run(&gray).unwrap()), &repeat.run(&alone).unwrap()).assert();
    let clips = run(&sample(&[2, 20, 21, 1], "FHWC", &gray[0].bytes().unwrap().repeat(2)));
    assert!(
        clips
            .iter()
            .zip(&alone)
            .all(|(clip, image)| clip.bytes().unwrap() == image.bytes().unwrap().repeat(2))
    );
}

#[test]
fn erasing_paints_one_rectangle_of_the_drawn_size() {
    for (layout, shape) in [("HWC", [40, 60, 3]), ("CHW", [3, 40, 60])] {
        let erase = RandomErasing::new()
            .probability(0.7)
            .scale([0.1, 0.2])
            .ratio([0.5, 2.0])
            .fill_value([1, 2, 3]);
        let outputs =
            erase.run_with(&mut Generator::new(1), copies(&zeros(&shape, layout)[0], 200)).unwrap();
        let [rows, columns, channels] = ['H', 'W', 'C'].map(|name| layout.find(name).unwrap());
        let mut erased = 0;
        for output in outputs.iter().map(to_array).filter(|output| output.sum() > 0.0) {
            let painted: Vec<_> =
                output.indexed_iter().filter(|(_, value)| **value != 0.0).collect();
            assert!(painted.iter().all(|(at, value)| **value == 1.0 + at[channels] as f64));
            let [height, width] = [rows, columns]
                .map(|axis| (painted[painted.len() - 1].0[axis] + 1 - painted[0].0[axis]) as f64);
            assert_eq!(painted.len() as f64, 3.0 * height * width);
            assert!(
                (0.09..0.22).contains(&(height * width / 2400.0))
                    && (0.45..2.2).contains(&(height / width))
            );
            erased += 1;
        }
        assert_share(erased, 200, 0.7);
    }
}

#[test]
fn noise_is_standard_normal() {
    let erase = RandomErasing::new().probability(1).scale([0.81, 0.81]).ratio([1, 1]).noise(true);
    let outputs = erase
        .run_with(&mut Generator::new(1), copies(&sample(&[200, 200], "HW", &[9f32; 40000])[0], 2))
        .unwrap();
    let noise = |place: usize| {
        outputs[place]
            .to_f64_vec()
            .unwrap()
            .into_iter()
            .filter(|&value| value != 9.0)
            .collect::<Vec<_>>()
    };
    let (first, second) = (noise(0), noise(1));
    let moment = |power| first.iter().map(|value| value.powi(power)).sum::<f64>() / 32400.0;
    assert!(
        moment(1).abs() < 0.02 && (moment(2) - 1.0).abs() < 0.03 && (moment(4) - 3.0).abs() < 0.2
    );
    assert!(first.iter().zip(second).map(|(a, b)| a * b).sum::<f64>().abs() < 0.02 * 32400.0);
}

#[test]
fn mistakes_are_named() {
    let run = |input: Batch| RandAugment::new().run_with(&mut Generator::new(0), &input);
    assert_mentions(run(zeros(&[3, 4, 4], "CHW")), &["channels", "CHW"]);
    assert_mentions(run(zeros(&[4, 4, 4], "HWC")), &["1 or 3 channels"]);
    assert_mentions(run(sample(&[1, 1], "HW", &[0f32])), &["uint8"]);
    assert_mentions(build(RandAugment::new().magnitude(31)), &["`magnitude`", "31"]);
    assert_mentions(build(TrivialAugment::new().interp_type(Interp::Lanczos3)), &["`interp_type`"]);
    assert_mentions(build(RandomErasing::new().scale([0.5, 0.1])), &["`scale`"]);
    assert_mentions(build(RandomErasing::new().noise(true).fill_value(1)), &["`noise`"]);
}
