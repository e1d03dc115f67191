//! Objects of masks. Python's tests hold the draws, and SSD's operators, to DALI's results.

use std::collections::BTreeSet;

use super::*;
use crate::registry::SAMPLES;

pub fn uses(seed: u64) -> Vec<Use> {
    let ragged = || random_batch(seed).samples(SAMPLES);
    let repeated = |batch: Batch| Batch::new(vec![batch[0].clone(); SAMPLES]).unwrap();
    let masks = &ragged().shape([1..=9, 1..=9]).values(0..=2).make::<u8>();
    let images = &ragged().shape([5..=9, 5..=9, 3..=3]).layout("HWC").make::<u8>();
    let boxes = &repeated(sample(&[2, 4], "", &[0.1f32, 0.1, 0.4, 0.5, 0.5, 0.2, 1.0, 0.9]));
    let ids = &repeated(sample(&[2], "", &[1, 0]));
    let polygons = &repeated(sample(&[2, 3], "", &[0, 0, 1, 1, 1, 2]));
    vec![
        Use::new(RandomObjectBbox::new().output_class(true), &[masks]),
        Use::new(RandomMaskPixel::new().foreground(true), &[masks]),
        Use::new(SelectMasks::new(), &[ids, polygons, boxes]),
        Use::new(BoxEncoder::new().anchors([0, 0, 1, 1]).offset(true), &[boxes, ids]),
        Use::new(BboxPaste::new().ratio(3), &[boxes]),
        Use::new(BboxRotate::new().angle(50).input_shape([9, 7]), &[boxes]),
        Use::new(SsdRandomCrop::new(), &[images, boxes, ids]),
    ]
}

/// Each object's first and last indices, by spreading from each element.
fn flooded(mask: &ArrayD<u8>) -> BTreeSet<Vec<i32>> {
    use dali_ops::ndarray::Dimension;
    let places = Vec::from_iter(mask.indexed_iter().map(|(at, _)| at.slice().to_vec()));
    let bounds = |start: &Vec<usize>| {
        let (mut found, mut next) = (vec![start.clone()], 0);
        while let Some(own) = found.get(next).cloned() {
            let touches = |other: &&Vec<usize>| {
                other.iter().zip(&own).map(|(a, b)| a.abs_diff(*b)).sum::<usize>() == 1
            };
            for other in
                places.iter().filter(touches).filter(|other| mask[&other[..]] == mask[&own[..]])
            {
                found.extend((!found.contains(other)).then(|| other.clone()));
            }
            next += 1;
        }
        let along = |axis: usize| found.iter().map(move |at| at[axis] as i32);
        let axes = || 0..mask.ndim();
        axes()
            .flat_map(|axis| along(axis).min())
            .chain(axes().flat_map(|axis| Some(along(axis).max()? + 1)))
            .collect()
    };
    places.iter().filter(|at| mask[&at[..]] != 0).map(bounds).collect()
}

#[test]
fn the_objects_that_are_drawn_are_those_that_a_flood_finds() {
    for mut case in cases(40) {
        let rank = case.pick(&[1, 2, 2, 3, 4]);
        let shape = case.list(rank, |random| random.random_range(1..=[0, 20, 8, 4, 3][rank]));
        let mut mask = ArrayD::from_shape_simple_fn(shape, || case.pick(&[0, 1, 1, 2]));
        *mask.first_mut().unwrap() = 1;
        let masks = Batch::new(vec![Tensor::from_array(&mask).unwrap(); 600]).unwrap();
        let draw = RandomObjectBbox::new().ignore_class(true).format(RegionFormat::Box);
        let [drawn] = draw.with_outputs().run_with(&mut Generator::new(case.seed), &masks).unwrap();
        assert_eq!(
            BTreeSet::from_iter(drawn.iter().map(|it| it.as_slice().unwrap().to_vec())),
            flooded(&mask)
        );
    }
}

#[test]
fn an_object_keeps_all_its_polygons_and_bad_tables_are_named() {
    let vertices = sample(&[4, 1], "", &[10u8, 11, 12, 13]);
    let select = |ids: &[i32], table: &[i32]| {
        SelectMasks::new().run([
            &sample(&[ids.len()], "", ids),
            &sample(&[table.len() / 3, 3], "", table),
            &vertices,
        ])
    };
    let [polygons, kept] = select(&[5], &[5, 0, 1, 6, 1, 2, 5, 2, 4]).unwrap();
    assert_eq!(
        (polygons[0].as_slice::<i32>().unwrap(), kept[0].bytes().unwrap()),
        (&[5, 0, 1, 5, 1, 3][..], &[10, 12, 13][..])
    );
    assert_mentions(select(&[7], &[5, 0, 1]), &["object 7 has no polygon"]);
    assert_mentions(select(&[5], &[5, 2, 9]), &["vertices 2 to 9"]);
}

#[test]
fn labels_follow_the_boxes_that_a_turn_leaves() {
    let boxes = sample(&[2, 4], "", &[0.0f32, 0.0, 0.1, 0.1, 0.4, 0.4, 0.6, 0.6]);
    let turn = BboxRotate::new().angle(45).input_shape([9, 9]).keep_size(true);
    let [boxes, labels] = turn.with_outputs().run([&boxes, &sample(&[2], "", &[3, 4])]).unwrap();
    assert_eq!((boxes[0].shape(), labels[0].as_slice::<i32>().unwrap()), (&[1, 4][..], &[4][..]));
}
