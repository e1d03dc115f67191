use super::*;

const CENTRAL: [f32; 4] = [0.4, 0.4, 0.6, 0.6];

fn always() -> RandomBboxCrop {
    RandomBboxCrop::new().allow_no_crop(false)
}

/// The outputs for `count` samples with the same boxes.
fn repeat(crop: RandomBboxCrop, boxes: &[f32], count: usize) -> Result<[Batch; 3]> {
    let boxes = Tensor::new(&[boxes.len() / 4, 4], boxes)?;
    crop.run_with(&mut Generator::new(1), &Batch::new(vec![boxes; count])?)
}

fn window(anchor: &Tensor, shape: &Tensor) -> Vec<f64> {
    let [anchor, shape] = [anchor, shape].map(|tensor| tensor.to_f64_vec().unwrap());
    [anchor.clone(), anchor.iter().zip(shape).map(|(start, extent)| start + extent).collect()]
        .concat()
}

#[test]
fn windows_meet_the_conditions_and_boxes_and_labels_follow() {
    for mut case in cases(150) {
        let (axes, count) = (case.pick(&[2, 2, 3]), case.pick(&[0, 1, 2, 6]));
        let boxes = random_boxes(&mut case, count, axes);
        let (all, least_share) =
            (count < 3 && case.flip(), case.pick(&[None, Some(0.0), Some(0.6)]));
        let metric = if all || case.flip() { OverlapMetric::Overlap } else { OverlapMetric::Iou };
        let threshold = if metric == OverlapMetric::Iou { 0.005 } else { 0.5 };
        let has_extents = case.flip();
        let layout = [["xyXY", "xyzXYZ"], ["HWyx", "DHWzyx"]][usize::from(has_extents)][axes - 2];
        let stored = |boxes: Vec<Vec<f64>>| {
            let store = |it: Vec<f64>| match has_extents {
                true => with_extents(&it).into_iter().rev().collect(),
                false => it,
            };
            Batch::from(rows(&Vec::from_iter(boxes.into_iter().map(store)), 2 * axes))
        };
        let crop = always().scaling([0.3, 1.0]).aspect_ratio([0.5, 2.0]).bbox_layout(layout);
        let crop = crop.thresholds(threshold).threshold_type(metric).all_boxes_above_threshold(all);
        let crop =
            least_share.into_iter().fold(crop, |crop, share: f64| crop.bbox_prune_threshold(share));
        let labels = |indices: &[usize]| {
            sample(
                &[indices.len(), 1],
                "",
                &Vec::from_iter(indices.iter().map(|&it| 10 * it as i64)),
            )
        };
        let inputs = [&stored(boxes.clone()), &labels(&Vec::from_iter(0..count))];
        let crop = crop.output_bbox_indices(true).with_outputs();
        let [anchor, shape, moved, kept_labels, indices] =
            crop.run_with(&mut Generator::new(case.seed), inputs).unwrap();

        let (window, shape) = (window(&anchor[0], &shape[0]), shape[0].as_slice::<f32>().unwrap());
        assert!(window.iter().all(|value| (0.0..1.000001).contains(value)));
        assert!(shape.iter().all(|a| *a >= 0.3 && shape.iter().all(|b| a / b < 2.00001)));
        let share = |corners: &[f64]| area(&clipped(corners, &window)) / area(corners);
        let mut overlaps = boxes.iter().map(|it| match metric {
            OverlapMetric::Iou => iou(it, &window) >= threshold,
            _ => share(it) >= threshold,
        });
        assert!(if all || count == 0 { overlaps.all(|it| it) } else { overlaps.any(|it| it) });
        let kept = Vec::from_iter((0..count).filter(|&index| match least_share {
            None => is_centred_in(&boxes[index], &window),
            Some(least) => share(&boxes[index]) >= least.max(1e-12),
        }));
        assert_eq!(kept.is_empty(), count == 0);
        assert_eq!(kept_labels, labels(&kept));
        assert!(
            indices[0].as_slice::<i32>().unwrap().iter().map(|&it| it as usize).eq(kept.clone())
        );
        let expected = stored(kept.iter().map(|&index| cropped(&boxes[index], &window)).collect());
        check_batch(&moved, &expected).max_error(1e-6).assert();
    }
}

#[test]
fn no_crop_is_one_more_threshold() {
    let crop = RandomBboxCrop::new().scaling([0.9, 0.9]).thresholds([0.0, 0.0, 0.01]);
    let [_, shapes, _] = repeat(crop, &CENTRAL, 1000).unwrap();
    let is_whole = |shape: &Tensor| f64::from(shape.as_slice::<f32>().unwrap() == [1.0; 2]);
    let outcomes = Vec::from_iter(shapes.iter().map(is_whole));
    assert!(reference::statistics::chi_squared_score(&outcomes, &[0.75, 0.25]) < 5.0);
}

#[test]
fn a_fixed_shape_is_in_pixels_and_may_exceed_the_image() {
    let crop = RandomBboxCrop::new().crop_shape([12, 18]).input_shape([10, 20]).shape_layout("HW");
    let [anchors, shapes, boxes] = repeat(crop, &CENTRAL, 100).unwrap();
    let mut seen = std::collections::BTreeSet::new();
    for index in 0..100 {
        let window = window(&anchors[index], &shapes[index]);
        assert_eq!(with_extents(&window)[2..], [18.0, 12.0]);
        seen.insert((window[0] as i32, window[1] as i32));
        let expected = Batch::from(rows(&[cropped(&[8.0, 4.0, 12.0, 6.0], &window)], 4));
        check_batch(&Batch::from(boxes[index].clone()), &expected).max_error(1e-6).assert();
    }
    assert!(seen.into_iter().eq((0..=2).flat_map(|x| (-2..=0).map(move |y| (x, y)))));
}

#[test]
fn an_exact_ratio_holds_in_pixels_and_the_window_stays_inside() {
    let crop = always().scaling([0.3, 1.0]).aspect_ratio([1.5, 1.5]).input_shape([400, 100]);
    for shape in &repeat(crop, &CENTRAL, 50).unwrap()[1] {
        let shape = shape.as_slice::<f32>().unwrap();
        assert!((4.0 * shape[0] / shape[1] - 1.5).abs() < 1e-5 && shape[1] <= 1.0, "{shape:?}");
    }
    let volume = sample(&[1, 6], "", &[0.0f32, 0.0, 0.0, 1.0, 1.0, 1.0]);
    let crop = always().aspect_ratio([0.1, 9.0, 2.0, 2.0, 0.5, 0.5]);
    let [_, shape, _] = crop.run_with(&mut Generator::new(0), &volume).unwrap();
    assert_eq!(shape, sample(&[3], "", &[1.0f32, 0.25, 0.5]));
}

#[test]
fn an_impossible_search_ends() {
    let crop = always().scaling([0.5, 0.5]).thresholds(0.9);
    assert_mentions(repeat(crop.clone(), &CENTRAL, 1), &["`thresholds`", "`total_num_attempts`"]);
    let [anchor, shape, _] = repeat(crop.total_num_attempts(200), &CENTRAL, 1).unwrap();
    let best = iou(&CENTRAL.map(f64::from), &window(&anchor[0], &shape[0]));
    assert!((best - 0.16).abs() < 1e-6);
}

#[test]
fn rounded_coordinates_are_clamped_and_wrong_ones_refused() {
    let [.., boxes] = repeat(always(), &[-0.0001, 0.5, 1.000001, 1.0], 1).unwrap();
    assert_eq!(boxes, sample(&[1, 4], "", &[0.0f32, 0.5, 1.0, 1.0]));
    for wrong in [[0.0, 0.0, 1.06, 1.0], [0.5, 0.0, 0.4, 1.0], [f32::NAN, 0.0, 1.0, 1.0]] {
        assert_mentions(repeat(always(), &[CENTRAL, wrong].concat(), 1), &["box 1", "xyXY"]);
    }
    for (crop, name) in [
        (always().bbox_layout("xyXH"), "`bbox_layout`"),
        (always().bbox_layout("xyzWHD"), "`bbox_layout`"),
        (always().scaling([0.5, 0.2]), "`scaling`"),
        (always().aspect_ratio(2), "`aspect_ratio`"),
        (always().crop_shape([2, 2]), "`input_shape`"),
        (always().input_shape([2, 2, 3]), "`input_shape`"),
        (always().input_shape([2, 2]).shape_layout("WW"), "`shape_layout`"),
        (always().num_attempts(0), "`num_attempts`"),
    ] {
        assert_mentions(repeat(crop, &CENTRAL, 1), &[name]);
    }
    let inputs = [&sample(&[1, 4], "", &CENTRAL), &zeros(&[2], "")];
    assert_mentions(
        always().with_all_outputs().run_with(&mut Generator::new(0), inputs),
        &["labels"],
    );
}
