//! Operators on bounding boxes, and the COCO reader.

mod coco;
mod crop;
pub mod objects;

use reference::boxes::*;

use super::*;

/// Boxes as starts and then ends, each at least a tenth of the image long.
fn random_boxes(case: &mut Case, count: usize, axes: usize) -> Vec<Vec<f64>> {
    let mut draw = || {
        let starts = case.list(axes, |random| random.random_range(0.0..0.8f32));
        let ends = starts.iter().map(|start| case.random.random_range(start + 0.1..1.0));
        starts.iter().copied().chain(ends).map(f64::from).collect()
    };
    (0..count).map(|_| draw()).collect()
}

fn rows(boxes: &[Vec<f64>], width: usize) -> Tensor {
    let values = Vec::from_iter(boxes.iter().flatten().map(|&value| value as f32));
    Tensor::new(&[boxes.len(), width], &values).unwrap()
}

pub fn uses(seed: u64) -> Vec<Use> {
    let mut case = cases(seed + 1).last().unwrap();
    let boxes = (0..registry::SAMPLES).map(|count| rows(&random_boxes(&mut case, count, 2), 4));
    let boxes = &Batch::new(boxes).unwrap();
    let crop = RandomBboxCrop::new().scaling([0.3, 1.0]).thresholds([0.0, 0.3]);
    vec![
        Use::new(BbFlip::new().ltrb(true).vertical(true), &[boxes]),
        Use::new(coco::reader().pixelwise_masks(true).image_ids(true), &[]),
        Use::new(crop.clone(), &[boxes]),
        Use::new(crop.output_bbox_indices(true), &[boxes, boxes]),
    ]
}

#[test]
fn boxes_flip_in_either_format() {
    for mut case in cases(30) {
        let (count, ltrb, flips) = (case.pick(&[0, 1, 7]), case.flip(), [case.flip(), case.flip()]);
        let boxes = random_boxes(&mut case, count, 2);
        let [input, expected] = [[false; 2], flips].map(|flips| {
            let boxes = boxes.iter().map(|corners| flipped(corners, &flips));
            Batch::from(rows(
                &Vec::from_iter(boxes.map(|it| if ltrb { it } else { with_extents(&it) })),
                4,
            ))
        });
        let flip = BbFlip::new().ltrb(ltrb).horizontal(flips[0]).vertical(flips[1]);
        check_batch(&flip.run(&input).unwrap(), &expected).max_error(2e-7).assert();
    }
}

#[test]
fn a_flip_clamps_rounding_errors_and_nothing_else() {
    let flip =
        |ltrb, values: &[f32]| BbFlip::new().ltrb(ltrb).run(sample(&[values.len()], "", values));
    let flipped = flip(true, &[0.25, -0.000001, 1.000001, 1.5]).unwrap();
    assert_eq!(flipped, sample(&[4], "", &[0.0f32, 0.0, 0.75, 1.5]));
    let flipped = flip(false, &[0.5, 0.5, 0.5, 0.500001]).unwrap();
    assert_eq!(flipped, sample(&[4], "", &[0.0f32, 0.5, 0.5, 0.5]));
    assert_mentions(flip(true, &[0.0; 6]), &["4 values"]);
    assert_mentions(BbFlip::new().run(zeros(&[1, 4], "")), &["float32"]);
}
