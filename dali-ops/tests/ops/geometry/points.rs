use super::*;

fn generate(transform: impl dali_ops::Eager<Outputs = Node>) -> Batch {
    transform.generate(&mut Generator::new(0), 1).unwrap()
}

#[track_caller]
fn assert_moves(matrix: &Batch, from: &[f32], to: &[f32]) {
    let moved = CoordTransform::new().MT(matrix).run(sample(&[from.len()], "", from)).unwrap();
    check_batch(&moved, &sample(&[to.len()], "", to)).max_error(1e-5).assert();
}

#[test]
fn each_transform_moves_a_point_as_it_says() {
    assert_moves(
        &generate(RotationTransform::new().angle(90).center([1, 1])),
        &[3.0, 1.0],
        &[1.0, 3.0],
    );
    let third = RotationTransform::new().angle(120).axis([1, 1, 1]);
    assert_moves(&generate(third), &[1.0, 2.0, 3.0], &[3.0, 1.0, 2.0]);
    assert_moves(
        &generate(ScaleTransform::new().scale(2).ndim(2).center([1, 2])),
        &[2.0, 0.0],
        &[3.0, -2.0],
    );
    assert_moves(&generate(ShearTransform::new().angles([45, 0])), &[1.0, 2.0], &[3.0, 2.0]);
    let shear = ShearTransform::new().shear([1, 2, 3, 4, 5, 6]);
    assert_moves(&generate(shear), &[0.0, 1.0, 10.0], &[21.0, 41.0, 16.0]);
    let crop = CropTransform::new().from_start([4, 0]).from_end([2, 2]).to_end(10);
    assert_moves(&generate(crop.clone()), &[4.0, 1.0], &[0.0, 5.0]);
    assert_moves(&generate(crop.absolute(true)), &[4.0, 1.0], &[10.0, 5.0]);
}

#[test]
fn transforms_chain_in_either_order_and_frame_by_frame() {
    let shift = generate(TranslationTransform::new().offset([1, 0]));
    let double = ScaleTransform::new().scale([2, 2]);
    assert_moves(&double.run(&shift).unwrap(), &[1.0, 1.0], &[4.0, 2.0]);
    assert_moves(
        &double.clone().reverse_order(true).run(&shift).unwrap(),
        &[1.0, 1.0],
        &[3.0, 2.0],
    );
    let combined =
        CombineTransforms::new().run([&shift, &generate(double.clone()), &shift]).unwrap();
    assert_moves(&combined, &[1.0, 1.0], &[5.0, 2.0]);

    let shifts =
        generate(TranslationTransform::new().offset(sample(&[2, 2], "F*", &[1f32, 0.0, 0.0, 3.0])));
    let moved = CoordTransform::new().MT(double.run(&shifts).unwrap()).run(sample(
        &[2, 2],
        "F*",
        &[1u8; 4],
    ));
    assert_eq!(moved.unwrap(), sample(&[2, 2], "F*", &[4f32, 2.0, 2.0, 8.0]));
}

#[test]
fn vectors_of_any_type_match_the_matrix_product() {
    for mut case in cases(40) {
        let dtype = case.numeric_type();
        let input = case.images("HWC", dtype, 30);
        let (rows, columns) = (case.pick(&[2, 3, 4]), input[0].shape()[2]);
        let matrix = case.list(rows * (columns + 1), |random| random.random_range(-1.0..1.0f32));
        let exact = reference::map(&input, |array| {
            ArrayD::from_shape_fn(&[array.shape()[0], array.shape()[1], rows][..], |at| {
                let row = &matrix[at[2] * (columns + 1)..];
                let terms = (0..columns)
                    .map(|column| f64::from(row[column]) * array[[at[0], at[1], column]]);
                terms.sum::<f64>() + f64::from(row[columns])
            })
        });
        let output = case.pick(&[dtype, DType::F32]);
        let moved = CoordTransform::new().MT(&matrix).dtype(output).run(&input).unwrap();
        check_rounded(&moved, exact, output, 1e-3).layout("HWC").assert();
    }
}

#[test]
fn coord_flip_follows_its_layout_and_keeps_a_nan_to_itself() {
    let points = sample(&[2, 2], "", &[1.0, 2.0, f64::NAN, 4.0]);
    let flipped = CoordFlip::new().layout("yx").center_x(5).run(&points).unwrap();
    let flipped = flipped[0].as_slice::<f64>().unwrap();
    assert_eq!([flipped[0], flipped[1], flipped[3]], [1.0, 8.0, 6.0]);
}

#[test]
fn mismatched_dimensions_are_refused() {
    let (points, plane) = (zeros(&[5, 3], ""), generate(RotationTransform::new().angle(1)));
    assert_mentions(CoordTransform::new().MT(&plane).run(&points), &["`MT`", "rows of 4"]);
    assert_mentions(CoordTransform::new().T([1, 2]).run(&points), &["`T` has 2"]);
    assert_mentions(build(CoordTransform::new().MT(1).T(1)), &["`MT` and `T`"]);
    assert_mentions(CoordFlip::new().layout("xy").run(&points), &["`layout`"]);
    assert_mentions(
        TranslationTransform::new().offset([1, 2, 3]).run(&plane),
        &["2 dimensions", "one of 3"],
    );
    assert_mentions(CropTransform::new().from_end(0).run(&plane), &["`from_start` and `from_end`"]);
    assert_mentions(ShearTransform::new().shear([1, 2, 3]).run(&plane), &["`shear` has 3"]);
    assert_mentions(ScaleTransform::new().scale(2).run(&points), &["affine matrix"]);
}
