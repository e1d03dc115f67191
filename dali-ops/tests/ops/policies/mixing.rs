//! MixUp and CutMix.

use dali_test_utils::reference::to_array;

use super::*;

fn own_share(soft: &Batch) -> f64 {
    soft[0].to_f64_vec().unwrap()[0]
}

fn assert_labels_are_mixed(soft: &Batch) {
    let share = own_share(soft);
    let label = |own: usize| {
        (0..4).map(move |class| {
            if class == own { share } else { f64::from(class == (own + 3) % 4) * (1.0 - share) }
        })
    };
    let expected: Vec<_> =
        (0..4).map(|own| ArrayD::from_shape_vec(vec![4], label(own).collect()).unwrap()).collect();
    check_batch(soft, &expected).dtype(DType::F32).max_error(1e-6).assert();
}

#[test]
fn mixup_blends_each_sample_with_the_one_before() {
    let labels = Batch::from_scalars([0, 1, 2, 3]).unwrap();
    for mut case in cases(12) {
        let dtype = case.pick(&[DType::U8, DType::F32, DType::F16, DType::I32]);
        let images =
            random_batch(case.seed).shape([20..=20, 19..=19, 3..=3]).values(0..=200).make_as(dtype);
        let [mixed, soft] = MixUp::new()
            .num_classes(4)
            .run_with(&mut Generator::new(case.seed), [&images, &labels])
            .unwrap();
        assert_labels_are_mixed(&soft);
        let blend = |own: usize| {
            own_share(&soft) * to_array(&images[own])
                + (1.0 - own_share(&soft)) * to_array(&images[(own + 3) % 4])
        };
        check_rounded(&mixed, (0..4).map(blend).collect(), dtype, 1e-3).assert();
        let hot = OneHot::new()
            .num_classes(4)
            .dtype(case.pick(&[DType::F32, DType::U8]))
            .run(&labels)
            .unwrap();
        assert_eq!(
            MixUp::new().run_with(&mut Generator::new(case.seed), [&images, &hot]).unwrap(),
            [mixed, soft]
        );
    }
}

#[test]
fn cutmix_labels_follow_the_area() {
    let labels = Batch::from_scalars([0, 1, 2, 3]).unwrap();
    for mut case in cases(30) {
        let (layout, shape) = case.pick(&[("HWC", [9, 14, 2]), ("CHW", [2, 9, 14])]);
        let images =
            Batch::new((0..4i16).map(|own| sample(&shape, layout, &[own; 252])[0].clone()))
                .unwrap();
        let [mixed, soft] = CutMix::new()
            .num_classes(4)
            .run_with(&mut Generator::new(case.seed), [&images, &labels])
            .unwrap();
        assert_labels_are_mixed(&soft);
        for (own, image) in mixed.iter().map(to_array).enumerate() {
            let taken: Vec<_> =
                image.indexed_iter().filter(|(_, value)| **value != own as f64).collect();
            assert!(taken.iter().all(|(_, value)| **value == ((own + 3) % 4) as f64));
            assert!((taken.len() as f64 / 252.0 + own_share(&soft) - 1.0).abs() < 1e-6);
            let spanned = taken
                .last()
                .map(|(last, _)| (0..3).map(|axis| last[axis] + 1 - taken[0].0[axis]).product());
            assert_eq!(spanned.unwrap_or(0), taken.len());
        }
    }
}

#[test]
fn shares_follow_the_beta_distribution() {
    let pair = Batch::from_scalars([1f32, 0.0]).unwrap();
    for alpha in [1e-4, 0.2, 1.0, 8.0] {
        let (mixup, mut generator) = (MixUp::new().alpha(alpha), Generator::new(5));
        let draw = |_| own_share(&mixup.run_with(&mut generator, [&pair, &pair]).unwrap()[1]) - 0.5;
        let draws: Vec<f64> = (0..2000).map(draw).collect();
        let moment = |power| draws.iter().map(|draw| draw.powi(power)).sum::<f64>() / 2000.0;
        assert!(
            moment(1).abs() < 0.04 && (moment(2) * (8.0 * alpha + 4.0) - 1.0).abs() < 0.1,
            "{alpha}"
        );
    }
}

#[test]
fn cutmix_may_switch_to_mixup() {
    let images =
        Batch::new([0f32, 1.0].map(|level| Tensor::new(&[2, 2], &[level; 4]).unwrap())).unwrap();
    let (either, mut generator) =
        (CutMix::new().num_classes(2).mixup_probability(0.3), Generator::new(1));
    let labels = Batch::from_scalars([0, 1]).unwrap();
    let is_blended = |_: &i32| {
        either.run_with(&mut generator, [&images, &labels]).unwrap()[0][0]
            .as_slice::<f32>()
            .unwrap()[0]
            .fract()
            != 0.0
    };
    assert!((120..180).contains(&(0..500).filter(is_blended).count()));
}

#[test]
fn padding_keeps_its_mark() {
    let graph = Graph::new();
    let sample =
        graph.source(ExternalSource::from_samples([0f32, 1.0].map(Tensor::scalar).to_vec()));
    let mixed = graph.apply(MixUp::new(), [sample.clone(), sample]);
    let mut pipeline =
        graph.pipeline(mixed).batch_size(3).last_batch(LastBatch::Pad).build().unwrap();
    for output in pipeline.run().unwrap().unwrap() {
        assert_eq!(
            output.iter().map(|sample| sample.origin().is_padding()).collect::<Vec<_>>(),
            [false, false, true]
        );
    }
}

#[test]
fn mistakes_are_named() {
    let (images, labels) =
        (copies(&zeros(&[2, 2], "HW")[0], 2), Batch::from_scalars([0, 5]).unwrap());
    let run = |mixup: MixUp, inputs: [&Batch; 2]| mixup.run_with(&mut Generator::new(0), inputs);
    assert_mentions(run(MixUp::new(), [&images, &labels]), &["`num_classes` is required"]);
    assert_mentions(
        run(MixUp::new().num_classes(3), [&images, &labels]),
        &["mixup", "sample 1", "label 5"],
    );
    assert_mentions(
        run(MixUp::new().num_classes(3), [&images, &images]),
        &["`num_classes` is 3", "[2, 2]"],
    );
    let ragged = Batch::new([images[0].clone(), zeros(&[2, 3], "HW")[0].clone()]).unwrap();
    assert_mentions(
        run(MixUp::new().num_classes(6), [&ragged, &labels]),
        &["one shape", "sample 1"],
    );
}
