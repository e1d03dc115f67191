#[cfg(feature = "gpu-tests")]
mod gpu;
mod scene;

use scene::{ALL, Scene, random_step};

use super::*;
use crate::registry::{OnGpu, SAMPLES};

pub fn uses(seed: u64) -> Vec<Use> {
    let inputs = Scene::batches(seed, SAMPLES, 24);
    let inputs: Vec<&Batch> = inputs.iter().collect();
    let step = pixels(&ALL).size([14, 18]).random_area([0.3, 1.0]).horizontal_flip(0.5);
    vec![
        Use::new(step.clone().angle([-40, 40]).save_matrix(true), &inputs),
        Use::new(step.scale([0.5, 1.5]).fill_value([1, 2, 3]), &inputs).on_gpu(OnGpu::Close),
        Use::new(JointTransform::new().shear_x([-9, 9]), &inputs[..1]),
    ]
}

fn pixels(targets: &[Target]) -> JointTransform {
    JointTransform::new()
        .targets(targets)
        .box_format(BoxFormat::Ltrb)
        .coordinates(Coordinates::Pixels)
}

fn run(step: JointTransform, seed: u64, inputs: &[Batch]) -> Result<Vec<Batch>> {
    step.with_all_outputs().run_with(&mut Generator::new(seed), inputs)
}

/// The left, top, right and bottom of the pixels that are set.
fn drawn_bounds(mask: dali_ops::ndarray::ArrayViewD<'_, f64>) -> Option<[f64; 4]> {
    let set = mask.indexed_iter().filter(|&(_, &value)| value != 0.0);
    let cells = set.map(|(at, _)| [at[1], at[0], at[1] + 1, at[0] + 1].map(|edge| edge as f64));
    cells.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])])
}

#[test]
fn boxes_and_points_stay_on_what_was_drawn_through_random_chains() {
    let (mut kept, mut dropped, mut seen, mut hidden) = (0, 0, 0, 0);
    for mut case in cases(80) {
        let mut scene = Scene::batches(case.seed, 1, 96);
        // Once a box has turned it is no longer tight, and a later step only keeps it around its mask.
        let (mut has_turned, mut is_tight) = (false, true);
        for step in 0..case.pick(&[1, 1, 2, 3]) {
            let turns = case.flip();
            (is_tight, has_turned) = (!has_turned, has_turned || turns);
            // With nothing dropped, the masks show which boxes should have been.
            let step_on = |targets: &[Target], inputs: &[Batch]| {
                run(random_step(turns).targets(targets), case.seed * 9 + step, inputs).unwrap()
            };
            let all_masks = reference::to_array(&step_on(&ALL[2..3], &scene[2..3])[0][0]);
            let before = scene[4][0].as_slice::<i64>().unwrap().to_vec();
            scene = step_on(&ALL, &scene);
            let after = scene[4][0].as_slice::<i64>().unwrap();
            let masks = reference::to_array(&scene[2][0]);
            for (label, mask) in before.iter().zip(all_masks.outer_iter()) {
                match after.iter().position(|left| left == label) {
                    Some(place) => assert_eq!(masks.index_axis(Axis(0), place), mask),
                    None if step == 0 => assert_eq!(mask.sum(), 0.0),
                    None => assert!(mask.sum() < 100.0),
                }
            }
            dropped += before.len() - after.len();
        }
        let [image, mask, instances, boxes, labels, points] =
            [0, 1, 2, 3, 4, 5].map(|it| reference::to_array(&scene[it][0]));
        for (place, &label) in labels.iter().enumerate() {
            let instance = instances.index_axis(Axis(0), place);
            // A corner may pass between the centres of pixels.
            if let Some(drawn) = drawn_bounds(instance.view()).filter(|_| instance.sum() > 60.0) {
                for (edge, outward) in [-1.0, -1.0, 1.0, 1.0].into_iter().enumerate() {
                    let margin = (boxes[[place, edge]] - drawn[edge]) * outward;
                    assert!(margin > -2.5 && (margin < 4.0 || !is_tight), "{drawn:?} in {boxes}");
                }
                kept += 1;
            }
            let [x, y, visibility] = [0, 1, 2].map(|part| points[[place, 0, part]]);
            if visibility == 0.0 {
                hidden += 1;
            } else if x.min(y) > 4.0 && x.max(y) < 76.0 && instance[[y as usize, x as usize]] == 1.0
            {
                assert_eq!(mask[[y as usize, x as usize]], label);
                assert!((image[[y as usize, x as usize, 0]] - 40.0 * label).abs() <= 20.0 * label);
                seen += 1;
            } else {
                assert!(x.min(y) >= -1e-3 && x.max(y) <= 80.001);
                assert!(
                    x.min(y) <= 4.0 || x.max(y) >= 76.0 || !is_tight,
                    "{x} {y} is off its mask"
                );
            }
        }
    }
    assert!(
        kept > 60 && dropped > 20 && seen > 40 && hidden > 10,
        "{kept} {dropped} {seen} {hidden}"
    );
}

#[test]
fn every_box_format_and_unit_gives_the_same_box() {
    let image = zeros(&[10, 20], "HW");
    let step =
        pixels(&[Target::Mask, Target::Boxes]).size([20, 10]).horizontal_flip(1).translate_y(0.25);
    for (format, before, after) in [
        (BoxFormat::Ltrb, [2.0, 4.0, 10.0, 10.0], [5.0, 13.0, 9.0, 20.0]),
        (BoxFormat::Xywh, [2.0, 4.0, 8.0, 6.0], [5.0, 13.0, 4.0, 7.0]),
        (BoxFormat::Cxcywh, [6.0, 7.0, 8.0, 6.0], [7.0, 16.5, 4.0, 7.0]),
    ] {
        for (unit, from, to) in [
            (Coordinates::Pixels, [1.0; 2], [1.0; 2]),
            (Coordinates::Relative, [20.0, 10.0], [10.0, 20.0]),
        ] {
            let boxes = |values: [f32; 4], unit: [f32; 2]| {
                sample(&[1, 4], "", &[0, 1, 2, 3].map(|it| values[it] / unit[it % 2]))
            };
            let moved = run(
                step.clone().box_format(format).coordinates(unit),
                0,
                &[image.clone(), boxes(before, from)],
            );
            check_batch(&moved.unwrap()[1], &boxes(after, to)).max_error(1e-5).assert();
        }
    }
}

#[test]
fn thresholds_drop_what_is_barely_left() {
    let boxes = sample(&[3, 4], "", &[0i32, 0, 8, 8, 4, 0, 10, 8, 6, 0, 8, 8]);
    let inputs = [zeros(&[10, 10], "HW"), boxes, sample(&[3], "", &[1u8, 2, 3])];
    let step = pixels(&[Target::Image, Target::Boxes, Target::Labels]).translate_x(-0.5);
    let labels = |step| run(step, 0, &inputs).unwrap()[2][0].as_slice::<u8>().unwrap().to_vec();
    assert_eq!(labels(step.clone()), [1, 2, 3]);
    assert_eq!(labels(step.clone().min_visibility(0.5)), [2, 3]);
    assert_eq!(labels(step.clone().min_visibility(1)), [3]);
    assert_eq!(labels(step.clone().min_box_size(3)), [1, 2]);
    assert_eq!(labels(step.translate_x(-1)), [0u8; 0]);
}

#[test]
fn a_mirror_swaps_left_and_right_keypoints() {
    let inputs = [zeros(&[10, 10], "HW"), sample(&[3, 2], "", &[5f32, 1.0, 4.0, 2.0, 7.0, 3.0])];
    let step =
        pixels(&[Target::Mask, Target::Keypoints]).mirrored_keypoints([0, 2, 1]).horizontal_flip(1);
    assert_eq!(
        run(step.clone(), 0, &inputs).unwrap()[1],
        sample(&[3, 2], "", &[5f32, 1.0, 3.0, 3.0, 6.0, 2.0])
    );
    assert_eq!(
        run(step.vertical_flip(1), 0, &inputs).unwrap()[1],
        sample(&[3, 2], "", &[5f32, 9.0, 6.0, 8.0, 3.0, 7.0])
    );
}

#[test]
fn an_upright_image_is_resized_as_by_resize_and_framed_by_the_fill() {
    let image =
        random_batch(1).samples(1).shape([40..=40, 80..=80, 3..=3]).layout("HWC").make::<u8>();
    let letterbox = JointTransform::new().size(20).keep_aspect_ratio(true).fill_value([1, 2, 3]);
    let resized = Resize::new().size([10, 20]).run(&image).unwrap();
    let framed =
        Crop::new().crop([20, 20]).out_of_bounds_policy(OutOfBounds::Pad).fill_values([1, 2, 3]);
    check_batch(&run(letterbox, 0, &[image]).unwrap()[0], &framed.run(&resized).unwrap())
        .max_error(1)
        .assert();
    let mask = sample(&[1, 2], "HW", &[u64::MAX, 1]);
    let shift = pixels(&[Target::Mask]).translate_x(0.5).mask_fill_value(255);
    assert_eq!(run(shift, 0, &[mask]).unwrap()[0], sample(&[1, 2], "HW", &[255, u64::MAX]));
}

#[test]
fn a_saved_matrix_repeats_the_transform_and_angles_are_rotate_s() {
    let scene = Scene::batches(3, 4, 32);
    let first = run(random_step(true).save_matrix(true), 1, &scene).unwrap();
    let again = pixels(&ALL).size(80).matrix(&first[6]).with_all_outputs().run(&scene[..]).unwrap();
    for (again, first) in again.iter().zip(&first) {
        check_batch(again, first).max_error(1).mean_error(0.01).assert();
    }
    let turned = Rotate::new().angle(25).keep_size(true).fill_value(0).run(&scene[0]).unwrap();
    assert_eq!(run(JointTransform::new().angle(25), 0, &scene[..1]).unwrap()[0], turned);
}

#[test]
fn the_crop_reaches_into_the_decoder() {
    for step in [JointTransform::new().scale([0.7, 1.2]), JointTransform::new().angle(9)] {
        let step = step.size(12).random_area([0.1, 0.5]);
        let wire = |file: Node| file.apply(DecodeImage::new()).apply(step.clone());
        fusion::fused(&file("jpeg_baseline_420.jpg"), wire).unwrap();
    }
}

#[test]
fn nothing_is_assumed_and_mismatches_are_refused() {
    let with_boxes = || JointTransform::new().targets([Target::Image, Target::Boxes]);
    assert_mentions(build(with_boxes()), &["`box_format` is required"]);
    assert_mentions(
        build(with_boxes().box_format(BoxFormat::Xywh)),
        &["`coordinates` is required"],
    );
    assert_mentions(build(pixels(&[Target::Boxes])), &["an image or a mask"]);
    assert_mentions(build(pixels(&[Target::Image, Target::Labels])), &["labels only with boxes"]);
    assert_mentions(build(JointTransform::new().angle([5, -5])), &["`angle`"]);
    assert_mentions(
        build(JointTransform::new().matrix([1, 0, 0, 0, 1, 0]).scale(2)),
        &["`matrix` and `scale`"],
    );
    assert_mentions(
        build(JointTransform::new().mirrored_keypoints([1, 1])),
        &["`mirrored_keypoints`"],
    );

    let (image, boxes) = (zeros(&[9, 9, 3], "HWC"), sample(&[1, 4], "", &[5f32, 5.0, 2.0, 2.0]));
    let pair = |kind, input: &Batch| {
        run(pixels(&[Target::Image, kind]), 0, &[image.clone(), input.clone()])
    };
    assert_mentions(pair(Target::Boxes, &boxes), &["input 1", "box 0", "`box_format`"]);
    assert_mentions(pair(Target::Mask, &zeros(&[9, 8], "HW")), &["input 1", "[9, 8]"]);
    assert_mentions(pair(Target::Keypoints, &boxes), &["2 or 3 values"]);
    assert_mentions(run(pixels(&ALL), 0, std::slice::from_ref(&image)), &["`targets` lists 6"]);
    let labelled =
        pixels(&[Target::Image, Target::Boxes, Target::Labels]).box_format(BoxFormat::Xywh);
    assert_mentions(
        run(labelled, 0, &[image.clone(), boxes, zeros(&[2], "")]),
        &["input 2", "each of 1 boxes"],
    );
    for scale in [1e-30, 1e30] {
        assert_eq!(
            run(JointTransform::new().scale(scale), 0, std::slice::from_ref(&image)).unwrap()[0],
            image
        );
    }
}
