use dali_ops::Op;
use dali_test_utils::reference::Filter;
use dali_test_utils::reference::geometry::{Outside, warp};

use super::*;

/// A random warp, with all that the reference needs.
pub struct RandomWarp {
    pub operator: Op<Node>,
    rows: Vec<Vec<f32>>,
    size: Vec<usize>,
    filter: Filter,
    outside: Outside,
    dtype: DType,
}

impl RandomWarp {
    pub fn new(case: &mut Case, input: &Batch) -> Self {
        let dims = spatial_axes(&input.layout()).len();
        let size = case.list(dims, |random| random.random_range(1..if dims == 2 { 24 } else { 6 }));
        let (interp, filter) = case.pick(&[
            (Interp::Nearest, Filter::Nearest),
            (Interp::Linear, Filter::Linear),
            (Interp::Linear, Filter::Linear),
            (Interp::Cubic, Filter::Cubic),
        ]);
        // Sixteenths are exact in single precision, so ties fall as they do in the reference.
        let mut row = |_| {
            let mut row = case.list(dims + 1, |random| random.random_range(-20..=20) as f32 / 16.0);
            row[dims] *= 8.0;
            row
        };
        let mut rows: Vec<Vec<f32>> = (0..dims).map(&mut row).collect();
        if dims == 3 || filter == Filter::Nearest || case.flip() {
            let dtype = case.pick(&[input.dtype(), input.dtype(), DType::F32]);
            let affine = WarpAffine::new()
                .matrix(rows.concat())
                .size(&size)
                .interp_type(interp)
                .dtype(dtype);
            let (affine, outside) = match case.flip() {
                true => (affine.fill_value(42), Outside::Constant(42.0)),
                false => (affine, Outside::Clamp),
            };
            rows.push((0..=dims).map(|column| f32::from(column == dims)).collect());
            return Self { operator: affine.into_op(), rows, size, filter, outside, dtype };
        }
        rows[0][0] += 3.0;
        rows.push(vec![0.013, -0.021, 1.5]);
        let (border, outside) = case.pick(&[
            (WarpBorder::Constant, Outside::Constant(42.0)),
            (WarpBorder::Replicate, Outside::Clamp),
            (WarpBorder::Reflect, Outside::Reflect),
            (WarpBorder::Reflect101, Outside::Reflect101),
            (WarpBorder::Wrap, Outside::Wrap),
        ]);
        let perspective =
            WarpPerspective::new().matrix(rows.concat()).size(&size).interp_type(interp);
        let operator = perspective.border_mode(border).fill_value(42).into_op();
        Self { operator, rows, size, filter, outside, dtype: input.dtype() }
    }

    fn source(&self, point: &[f64]) -> Vec<f64> {
        let terms = || point.iter().rev().chain(&[1.0]);
        let apply = |row: &Vec<f32>| row.iter().zip(terms()).map(|(&a, b)| f64::from(a) * b).sum();
        let mapped: Vec<f64> = self.rows.iter().map(apply).collect();
        mapped[..point.len()].iter().rev().map(|part| part / mapped[point.len()]).collect()
    }
}

#[test]
fn warps_match_the_reference() {
    for mut case in cases(150) {
        let layout = case.pick(&["HW", "HWC", "HWC", "HWC", "CHW", "FHWC", "DHWC"]);
        let dtype = case.numeric_type();
        let input = case.images(layout, dtype, 20);
        let it = RandomWarp::new(&mut case, &input);
        let exact = reference::map(&input, |array| {
            warp(&array, &spatial_axes(layout), &it.size, it.filter, it.outside, |point| {
                it.source(point)
            })
        });
        check_rounded(&it.operator.run(&input).unwrap(), exact, it.dtype, 5e-3)
            .layout(layout)
            .assert();
    }
}

#[test]
fn the_vector_path_has_the_bits_of_the_general_one() {
    for mut case in cases(20) {
        let channels = case.pick(&[1, 2, 3, 4]);
        let input =
            random_batch(case.seed).samples(1).shape([30..=90, 250..=300, channels..=channels]);
        let (input, angle) = (input.make::<u8>(), case.random.random_range(-180.0..180.0f32));
        let rotate = Rotate::new().angle(angle).keep_size(case.flip());
        let rotate = if case.flip() { rotate.fill_value(9) } else { rotate };
        let reals = rotate.clone().dtype(DType::F32).run(&input).unwrap();
        assert!(rotate.run(&input).unwrap() == Cast::new().dtype(DType::U8).run(&reals).unwrap());
    }
}

#[test]
fn long_rows_in_single_precision_match_those_in_double() {
    for mut case in cases(24) {
        let (layout, depth) = case.pick(&[("HWC", None), ("HWC", None), ("DHWC", Some(6))]);
        let channels = case.pick(&[1, 3, 5]);
        let shape =
            depth.map(|it| it..=it).into_iter().chain([20..=30, 70..=150, channels..=channels]);
        let input = random_batch(case.seed)
            .samples(1)
            .shape(shape)
            .layout(layout)
            .values(0..=127)
            .make::<f32>();
        let (interp, angle) =
            (case.pick(&[Interp::Linear, Interp::Cubic]), case.random.random_range(-9.0..9.0f32));
        let warp = match case.flip() && depth.is_none() {
            true => WarpPerspective::new()
                .matrix([1.1, 0.1, -4.0, 0.05, 0.9, -2.0, 0.001, 0.0, 1.0])
                .interp_type(interp)
                .into_op(),
            false => Rotate::new().angle(angle).axis([0.3, 0.2, 1.0]).fill_value(9).into_op(),
        };
        let exact = warp.run(Cast::new().dtype(DType::F64).run(&input).unwrap()).unwrap();
        check_batch(&warp.run(&input).unwrap(), &reference::map(&exact, |it| it))
            .dtype(DType::F32)
            .max_error(1e-3)
            .assert();
    }
}

#[test]
fn quarter_turns_only_move_pixels_and_others_grow_the_canvas() {
    let image = random_batch(1).shape([3..=9, 3..=9, 2..=2]).layout("HWC").make::<f32>();
    let turned = reference::map(&image, |mut array| {
        array.swap_axes(0, 1);
        array.invert_axis(Axis(0));
        array
    });
    check_batch(&Rotate::new().angle(-270).fill_value(f32::NAN).run(&image).unwrap(), &turned)
        .dtype(DType::F32)
        .max_error(0)
        .assert();
    // 20 cos 30 + 41 sin 30 is 37.8, and 41 cos 30 + 20 sin 30 is 45.5, which must stay odd.
    assert_eq!(Rotate::new().angle(30).run(zeros(&[20, 41], "HW")).unwrap()[0].shape(), [38, 47]);
    let diagonal =
        |angle| Rotate::new().angle(angle).run(zeros(&[16, 5], "HW")).unwrap()[0].shape()[0];
    assert_eq!([45, 135, 225, 315].map(diagonal), [15, 16, 16, 15]);
    let volume = sample(&[1, 1, 2], "DHW", &[1u8, 2]);
    let about_z = Rotate::new().angle(90).axis([0, 0, 5]).run(&volume).unwrap();
    assert_eq!(about_z, sample(&[1, 2, 1], "DHW", &[1u8, 2]));
}

#[test]
fn a_matrix_can_be_forward_an_input_or_centred() {
    let image = random_batch(2).samples(1).shape([9..=9, 9..=9]).make::<f32>();
    let (back, forward) = ([0.0f32, 0.5, -1.0, 2.0, 0.0, 4.0], [0.0, 0.5, -2.0, 2.0, 0.0, 2.0]);
    let expected = WarpAffine::new().matrix(back).run(&image).unwrap();
    assert_eq!(WarpAffine::new().matrix(forward).inverse_map(false).run(&image).unwrap(), expected);
    assert_eq!(WarpAffine::new().run([&image, &sample(&[2, 3], "", &back)]).unwrap(), expected);
    let double = WarpPerspective::new().matrix([2, 0, 0, 0, 2, 0, 0, 0, 1]).inverse_map(false);
    let doubled = double.pixel_origin(PixelOrigin::Center).size([1, 3]).run(sample(
        &[1, 2],
        "HW",
        &[10u8, 20],
    ));
    assert_eq!(doubled.unwrap(), sample(&[1, 3], "HW", &[10u8, 15, 20]));
}

#[test]
fn nearest_keeps_every_bit_and_wild_matrices_stay_in_bounds() {
    let wide = sample(&[1, 2], "HW", &[u64::MAX - 1, 3]);
    let turned = Rotate::new().angle(180).interp_type(Interp::Nearest).run(&wide).unwrap();
    assert_eq!(turned, sample(&[1, 2], "HW", &[3, u64::MAX - 1]));
    let flat = sample(&[9, 9, 3], "HWC", &[5u8; 243]);
    for huge in [3e38, -3e38, 1e9] {
        let matrix = [huge, -huge, huge, 1.0, huge, 0.0];
        assert_eq!(WarpAffine::new().matrix(matrix).run(&flat).unwrap(), flat);
    }
    let horizon = WarpPerspective::new().matrix([1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, -4.5]);
    assert_eq!(horizon.border_mode(WarpBorder::Replicate).run(&flat).unwrap(), flat);
}

#[test]
fn bad_warps_are_refused() {
    let (image, empty) = (zeros(&[4, 4, 3], "HWC"), zeros(&[0, 48, 3], "HWC"));
    let singular = WarpAffine::new().matrix([1, 3, 0, 3, 9, 1]).inverse_map(false);
    assert_mentions(singular.run(&image), &["`matrix` has no inverse"]);
    assert_mentions(WarpAffine::new().matrix([1, 0, 0]).run(&image), &["`matrix`", "2 rows of 3"]);
    assert_mentions(WarpAffine::new().run(&image), &["`matrix`"]);
    assert_mentions(build(Rotate::new()), &["`angle` is required"]);
    let rotate = || Rotate::new().angle(10);
    assert_mentions(build(rotate().interp_type(Interp::Gaussian)), &["`interp_type`"]);
    assert_mentions(rotate().fill_value([1, 2]).run(&image), &["`fill_value` has 2"]);
    assert_mentions(rotate().size(1e30).run(&image), &["max_sample_bytes"]);
    assert_mentions(rotate().axis([0, 0, 0]).run(zeros(&[2, 2, 2], "DHW")), &["`axis`"]);
    assert_mentions(rotate().size(2).run(&empty), &["empty", "`fill_value`"]);
    assert_eq!(rotate().run(&empty).unwrap(), empty);
    assert_eq!(rotate().size(2).fill_value(0).run(&empty).unwrap(), zeros(&[2, 2, 3], "HWC"));
}

#[test]
fn frames_turned_by_their_own_angles_share_the_largest_canvas() {
    let clip = random_batch(5)
        .samples(1)
        .shape([3..=3, 20..=20, 41..=41, 1..=1])
        .layout("FHWC")
        .make::<u8>();
    let angles = [0f32, 30.0, 90.0];
    let turned = Rotate::new().angle(sample(&[3], "F", &angles)).run(&clip).unwrap();
    let each = Rotate::new().angle(Batch::from_scalars(angles).unwrap()).size([42, 47]);
    assert_eq!(frames(&turned), each.run(frames(&clip)).unwrap());
}
